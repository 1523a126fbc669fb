package remote

import (
	"context"
	"sync"
)

// Monitor is a mutex whose holder can wait for a condition or for a context.
// The zero value is ready for use.
type Monitor struct {
	sync.Mutex
	changed chan struct{}
}

// Await returns once ready holds, or with an error once ctx ends.
// The caller holds the lock, which is released while waiting.
func (m *Monitor) Await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		m.Lock()
	}
	return nil
}

// Notify makes every waiter check again. The caller holds the lock.
func (m *Monitor) Notify() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}
