package kafka

import (
	"context"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/connector/allow"
)

func TestAPasswordDoesNotFollowALocalBrokerElsewhereInClear(t *testing.T) {
	t.Parallel()
	ended, cancel := context.WithCancel(t.Context()) // so that nothing is dialled, whatever the guard does
	cancel()
	stored := Cluster{Brokers: []string{"127.0.0.1:1"}, SASL: "plain"}
	parsed := stored
	parsed.Resolve("")
	for _, c := range []Cluster{stored, parsed} {
		if _, err := c.dial(ended, allow.FS{}, "no network", "192.0.2.1:1"); strings.Contains(err.Error(), "in clear") != c.Guarded || !parsed.Guarded {
			t.Errorf("guarded is %v, and got %v", c.Guarded, err)
		}
	}
}
