package sandbox

import (
	"context"
	"time"

	"github.com/weir/weir/host/internal/cpuclock"
)

// meter measures one piece of work, such as a batch, on a locked thread.
type meter struct {
	ctx     context.Context
	yield   func(time.Duration)
	origin  time.Duration // the thread's clock when no work had been done
	yielded time.Duration // the work done at the last yield
	checked time.Time
	asked   uint
}

func (m *meter) begin(ctx context.Context, yield func(time.Duration)) {
	*m = meter{ctx: ctx, yield: yield, origin: cpuclock.Thread(), checked: time.Now()}
}

// used is the CPU time since begin, apart from what yield itself took.
func (m *meter) used() time.Duration { return cpuclock.Thread() - m.origin }

// due reports whether enough time has passed for check to be worth its cost.
// It also counts, since the wall clock stands still under testing/synctest.
func (m *meter) due() bool {
	m.asked++
	return m.asked%checkAnyway == 0 || time.Since(m.checked) >= checkEvery
}

// check yields if it is time to. It returns the CPU used, and the context's error.
func (m *meter) check() (time.Duration, error) {
	used := m.used()
	if m.yield != nil && used-m.yielded >= yieldEvery {
		m.yield(used - m.yielded)
		m.origin, m.yielded = cpuclock.Thread()-used, used
	}
	m.checked = time.Now()
	return used, m.ctx.Err()
}

// watch times the record in hand during one call.
type watch struct {
	limit   time.Duration
	records uint32 // in this call
	cursor  uint32 // the furthest seen
	since   time.Duration
	started bool
}

// expired reports whether the limit has passed since the cursor last advanced.
// It may advance once for each record and once for a hook, so a guest that
// writes nonsense there cannot put off the end for ever.
func (w *watch) expired(used time.Duration, cursor uint32) bool {
	if hook := w.records + 1; cursor > hook || cursor == 0 && w.cursor > 0 {
		cursor = hook
	}
	if !w.started || cursor > w.cursor {
		w.started, w.cursor, w.since = true, cursor, used
	}
	return used-w.since > w.limit
}
