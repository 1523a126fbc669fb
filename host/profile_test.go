package host_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/host/status"
)

func TestAProfileRunsOnEachHostThatOffersTheService(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(config *host.Config) {
		if config.Name == "h3" {
			config.Services = []string{"filter"}
		}
	})
	c.awaitReport("h1", "three hosts", func(r status.Report) bool {
		return len(r.Hosts) == 3 && !slices.ContainsFunc(r.Hosts, func(h status.Host) bool { return !h.Alive })
	})
	c.append("a.csv", "n\n1\n2\n")
	c.append("b.csv", "n\n3\n")
	c.must(os.WriteFile(c.path("counter.wasm"), counter(), 0o600))
	c.append("reader.wasm", string(sideReader(0)))
	client, err := host.Dial(t.Context(), c.addrs["h1"], c.token)
	c.must(err)
	defer client.Close()
	_, err = client.Register(t.Context(), "named", c.path("counter.wasm"))
	c.must(err)
	_, err = c.via("h2").Services(t.Context()) // which waits for h2 to know the name
	c.must(err)

	profile := func(service kit.Service, file string) ([]kit.Cost, error) {
		return client.Profile(t.Context(), service, kit.Input{File: c.path(file)}, kit.ProfileOptions{Duration: time.Millisecond})
	}
	for name, service := range map[string]kit.Service{
		"spin": {Name: "spin", Config: []byte(`{"rounds":1}`)}, "counter": {Name: c.path("counter.wasm")}, "named": {Name: "named"},
		"reader": {Name: c.path("reader.wasm"), Files: map[string]string{"side": c.path("b.csv")}},
	} {
		rows, err := profile(service, "*.csv")
		c.must(err)
		if len(rows) != 2 || rows[0].Host != "h1" || rows[1].Host != "h2" || rows[1].Name != name || rows[1].Records != 3 || rows[1].CPU <= 0 {
			t.Errorf("%s: got %+v", name, rows)
		}
	}
	if _, err := profile(kit.Service{Name: "nameless"}, "a.csv"); err == nil || !strings.Contains(err.Error(), "neither a built-in nor a registered") {
		t.Errorf("an unknown service: %v", err)
	}
	c.must(os.Truncate(c.path("a.csv"), 33<<20))
	if _, err := profile(kit.Service{Name: "named"}, "a.csv"); err == nil || !strings.Contains(err.Error(), "give a part of it") {
		t.Errorf("too large a sample: %v", err)
	}
}
