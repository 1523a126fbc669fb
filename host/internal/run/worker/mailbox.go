package worker

import "sync"

// bell wakes one goroutine. Ringing it never blocks.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// mailbox is a queue whose senders never wait. What they send is bounded by other means.
type mailbox[T any] struct {
	bell  bell
	mu    sync.Mutex
	items []T
}

func (m *mailbox[T]) post(item T) {
	m.mu.Lock()
	m.items = append(m.items, item)
	m.mu.Unlock()
	m.bell.ring()
}

func (m *mailbox[T]) takeAll() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items
}
