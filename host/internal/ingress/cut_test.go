package ingress

import (
	"testing"
	"time"

	"github.com/weir/weir/host/internal/cpushare"
)

func TestOnlyALightFlowSpendsMoreOnHops(t *testing.T) {
	for perRecord, prompt := range map[float64]bool{1e-9: true, 1: false} {
		var in Ingress
		in.Pool, in.router.hops, in.ledger.costs.perRecord = cpushare.NewPool(0.1, []float64{1}), 3, perRecord
		in.intake.rate.add(time.Now(), 1000)
		if got, thrifty := in.hopLinger(), in.hopInterval(hopBudget); (got < thrifty/2) != prompt || got < promptLinger {
			t.Errorf("at %v s a record it lingers %v, against %v within the usual budget", perRecord, got, thrifty)
		}
	}
}
