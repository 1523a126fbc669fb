package ingress

import (
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

func TestAPauseNeverFillsThePipe(t *testing.T) {
	const longest, ms = 20 * time.Millisecond, time.Millisecond
	for bytes, want := range map[int]time.Duration{0: longest, 100: longest, 2 * gatherBytes: 5 * ms, 64 * gatherBytes: 0} {
		now := time.Now()
		g := gatherer{readAt: now.Add(-10 * ms)}
		if got := g.next(now, bytes, longest); got != want {
			t.Errorf("after %d bytes in 10 ms the pause is %v, want %v", bytes, got, want)
		}
	}
}

func TestTimeInThePipeCountsAsLatency(t *testing.T) {
	const ms = time.Millisecond
	g := gatherer{paused: 20 * ms, resumedAt: time.Now()}
	var waiting, fresh connector.Chunk
	g.date(g.resumedAt.Add(ms), &waiting)
	g.date(g.resumedAt.Add(80*ms), &fresh)
	if age := g.resumedAt.Sub(waiting.Arrived); age != 10*ms || !fresh.Arrived.IsZero() {
		t.Errorf("records that waited are %v old, and later ones arrived at %v", age, fresh.Arrived)
	}
}
