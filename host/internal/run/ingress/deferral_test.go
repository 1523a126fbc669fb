package ingress

import (
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

const ms = time.Millisecond

func TestAPauseNeverFillsThePipe(t *testing.T) {
	const longest = 20 * ms
	for bytes, want := range map[int]time.Duration{0: longest, 100: longest, 2 * deferredBytes: 5 * ms, 64 * deferredBytes: 0} {
		now := time.Now()
		d := deferral{readAt: now.Add(-10 * ms)}
		d.note(now, &connector.Chunk{Piped: true, Records: make([]byte, bytes)}, ms)
		if got := d.pause(longest, 1); got != want {
			t.Errorf("after %d bytes in 10 ms the pause is %v, want %v", bytes, got, want)
		}
	}
}

func TestTimeInThePipeCountsAsLatency(t *testing.T) {
	d := deferral{paused: 20 * ms, resumedAt: time.Now()}
	var waiting, fresh connector.Chunk
	d.note(d.resumedAt.Add(ms), &waiting, 0)
	d.note(d.resumedAt.Add(80*ms), &fresh, 0)
	if age := d.resumedAt.Sub(waiting.Arrived); age != 10*ms || !fresh.Arrived.IsZero() {
		t.Errorf("records that waited are %v old, and later ones arrived at %v", age, fresh.Arrived)
	}
}
