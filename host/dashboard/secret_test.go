package dashboard_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/testwait"
)

func TestRecordsAndLogsNeedTheMadeSecret(t *testing.T) {
	t.Parallel()
	const private = "card 4111"
	c := startCluster(t, map[string]io.Reader{"one": strings.NewReader("{}\n" + private + "\n")})
	c.deploy(`{name: a, source: {stream: one}, sink: {stream: one}}`)
	server := c.serve(c.Hosts[0])
	secret := strings.TrimPrefix(server.Link(), server.URL()+"?")
	if other := c.serve(c.Hosts[1]); strings.HasSuffix(other.Link(), secret) {
		t.Fatalf("two servers have the same %q", secret)
	}
	for _, path := range []string{"api/status?", "api/view?app=a&"} {
		testwait.Until(t, "the record in "+path, func() bool {
			_, body := get(t, server.URL()+path+secret)
			return strings.Contains(body, private)
		})
		for _, wrong := range []string{"", "secret=", secret + "x"} {
			if code, body := get(t, server.URL()+path+wrong); code != http.StatusOK || strings.Contains(body, private) || !strings.Contains(body, `"rejected":1`) {
				t.Errorf("%s%s gives %d: %s", path, wrong, code, body)
			}
		}
	}
	for path, want := range map[string]int{"": 200, "metrics": 200, "api/services": 200, "api/logs?app=a": 401, "api/logs?app=a&" + secret: 200} {
		if code, body := get(t, server.URL()+path); code != want {
			t.Errorf("/%s gives %d: %s", path, code, body)
		}
	}
}
