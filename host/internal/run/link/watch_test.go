package link

import (
	"fmt"
	"testing"
	"time"
)

// pingsOf counts those of ten seconds to the hosts that answer. One does not.
func pingsOf(hosts int, busy bool) (all int, silence time.Duration) {
	peers := map[string]*peer{}
	for i := range hosts {
		peers[fmt.Sprint(i)] = &peer{watch: watch{group: i / pingGroup}}
	}
	for tick := range 10 * idleTicks {
		for _, p := range peers {
			p.watch.want(busy)
		}
		every := paceFor(census(peers))
		for name, p := range peers {
			if p.watch.due(tick, every) && name != "0" {
				all++
				p.watch.answered(p.watch.pong)
			}
		}
	}
	health, _ := peers["0"].watch.want(busy)
	return all, health.Silence
}

func TestPingsDoNotGrowWithTheCluster(t *testing.T) {
	t.Parallel()
	for busy, each := range map[bool]int{true: 100, false: 10} {
		if all, _ := pingsOf(pingGroup, busy); all != each*(pingGroup-1) {
			t.Errorf("busy %v: a small cluster gets %d pings", busy, all)
		}
		if all, silence := pingsOf(5*pingGroup, busy); all > each*pingGroup || all < each*(pingGroup-1) || silence != 99*pingInterval {
			t.Errorf("busy %v: a large cluster gets %d pings, and a host is silent for %v", busy, all, silence)
		}
	}
}
