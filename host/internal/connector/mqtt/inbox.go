package mqtt

import (
	"context"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/host/internal/connector/remote"
)

// delivery is a message and the connection on which to acknowledge it.
type delivery struct {
	*paho.Publish
	from    *link
	arrived time.Time
}

// weight is about the memory that a delivery takes.
func (d delivery) weight() int64 { return int64(len(d.Payload) + len(d.Topic) + 256) }

// inbox holds messages between the connection and the spool. A nil inbox takes none.
type inbox struct {
	mu      remote.Monitor
	waiting []delivery
	bytes   int64
	shut    bool
}

// put ignores a message once the inbox is shut. Not being acknowledged, it stays with the broker.
func (b *inbox) put(d delivery) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.shut {
		b.waiting = append(b.waiting, d)
		b.bytes += d.weight()
		b.mu.Notify()
	}
}

func (b *inbox) awaitRoom(ctx context.Context) error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mu.Await(ctx, func() bool { return b.bytes < inboxBytes })
}

// take waits for messages and returns up to size bytes of them, or one that is larger.
// It returns none once the inbox is shut and empty.
func (b *inbox) take(ctx context.Context, size int64) (taken []delivery, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.mu.Await(ctx, func() bool { return len(b.waiting) > 0 || b.shut }); err != nil {
		return nil, err
	}
	for len(b.waiting) > 0 && (taken == nil || b.waiting[0].weight() <= size) {
		d := b.waiting[0]
		b.waiting[0] = delivery{}
		b.waiting = b.waiting[1:]
		taken = append(taken, d)
		size -= d.weight()
		b.bytes -= d.weight()
	}
	b.mu.Notify()
	return taken, nil
}

func (b *inbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shut = true
	b.mu.Notify()
}
