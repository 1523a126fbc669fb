package host_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// The promise under faults, on real hosts. The simulator in internal/flowtest tries far more seeds.
func TestRandomApplicationsUnderRandomFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			const hosts, rounds, each = 3, 3, 300
			random := rand.New(rand.NewPCG(seed, 3))
			c := newCluster(t, hosts, func(config *host.Config) { config.MaxBatch = 40 })
			c.awaitThreeVoters()
			in := readings(random, 2*rounds*each)
			g := &generator{Rand: random, name: "app", hosts: hosts, want: map[string]string{}, stops: true}
			ingress := g.host()
			text := fmt.Sprintf("{name: app, source: {file: in.jsonl, follow: true, host: %s}, %s}", ingress, g.branch(in, false, 0))
			t.Log(text)
			c.append("in.jsonl", "")
			c.deploy("h1", text)

			fed := 0
			feed := func() {
				c.append("in.jsonl", lines(in[fed:fed+each]))
				fed += each
			}
			for range rounds {
				feed()
				c.disturb(g.host(), random.IntN(3), feed)
				c.await(ingress, "app", "everything delivered", func(a status.App) bool { return a.Read == int64(fed) && a.Held == 0 && !a.Starting })
			}
			c.must(c.via(ingress).Stop(t.Context(), "app"))

			app, written := c.awaitEnd(ingress, "app"), 0
			for file, want := range g.want {
				wantSame(t, file, c.read(file), want)
				written += strings.Count(want, "\n")
			}
			if app.State != status.Done || app.Read != int64(len(in)) || app.Written != int64(written) {
				t.Errorf("want %d read and %d written, got %+v", len(in), written, app)
			}
		})
	}
}

// disturb gives a host one of three kinds of fault, calls meanwhile, and mends the fault.
func (c *cluster) disturb(name string, kind int, meanwhile func()) {
	c.Helper()
	switch kind {
	case 0:
		c.crash(name)
		meanwhile()
		c.start(name)
	case 1:
		_, err := c.via(name).Drain(c.Context(), name)
		c.must(err)
		meanwhile()
		c.must(c.via(name).Undrain(c.Context(), name))
	case 2:
		cut := c.network.Counters().Cut
		c.network.Partition(c.addrs[name])
		meanwhile()
		c.awaitReport(name, "packets cut", func(status.Report) bool { return c.network.Counters().Cut > cut+30 })
		c.network.Heal()
	}
}
