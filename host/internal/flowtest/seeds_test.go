package flowtest

import (
	"flag"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds to simulate")
	firstSeed = flag.Uint64("seed", 0, "the first seed")
	story     = flag.Bool("story", false, "print every step; use it with -seeds 1")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // A simulation makes much garbage and keeps little.
	m.Run()
}

func TestSeeds(t *testing.T) {
	t.Parallel()
	var told io.Writer
	if *story {
		told = os.Stdout
	}
	outcomes, began := make([]Outcome, *seeds), time.Now()
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; i < *seeds; i = taken.Add(1) - 1 {
				outcomes[i] = Run(*firstSeed+i, told)
			}
		})
	}
	workers.Wait()

	reached, failures := map[string]int{}, 0
	var simulated time.Duration
	for i, outcome := range outcomes {
		simulated += outcome.Elapsed
		for what, count := range outcome.Reached {
			reached[what] += count
		}
		if outcome.Err != nil {
			failures++
		}
		if outcome.Err != nil && failures <= 5 {
			t.Errorf("seed %d: %v", *firstSeed+uint64(i), outcome.Err)
		}
	}
	t.Logf("%d of %d seeds failed; %v were simulated, at %.0f times real time",
		failures, *seeds, simulated.Round(time.Second), simulated.Seconds()/time.Since(began).Seconds())
	for _, what := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%9d %s", reached[what], what)
	}
	if *seeds >= 300 {
		wantReached(t, reached)
	}
}

// wantReached keeps the simulations from going soft unnoticed.
func wantReached(t *testing.T, reached map[string]int) {
	t.Helper()
	wanted := []string{
		"a start skipped records", "a checkpoint was given up", "a checkpoint met a full disk", "the sources were opened again",
		"a message was lost", "parts were joined", "a flow shed", "a flow missed", "a flow recovered", "a flow refused",
		"slots were moved", "keyed state was restored", "a holder was missed", "an order was answered again",
		"a standby took over", "an ingress handed over", "an ingress lost its disk", "an ingress was replaced while it ran", "an ingress learnt that it was deposed",
		"an ingress without its checkpoint gave way", "the catalog took a request late",
	}
	for _, f := range faults {
		wanted = append(wanted, f.name)
	}
	for _, what := range wanted {
		if reached[what] == 0 {
			t.Errorf("no seed reached this: %s", what)
		}
	}
}

func TestASeedGivesOneTrace(t *testing.T) {
	t.Parallel()
	traces := map[uint64]bool{}
	for seed := range *seeds / 10 {
		first, second := Run(*firstSeed+seed, nil), Run(*firstSeed+seed, nil)
		if first.Trace != second.Trace || traces[first.Trace] {
			t.Errorf("seed %d gave the traces %x and %x", *firstSeed+seed, first.Trace, second.Trace)
		}
		traces[first.Trace] = true
	}
}
