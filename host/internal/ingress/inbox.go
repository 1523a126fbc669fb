package ingress

import (
	"sync"

	"github.com/weir/weir/host/internal/flow/message"
)

// inbox has a lock of its own, because sending a batch to this same host can
// produce a message for the ingress before the send returns. It holds at most
// a few messages for each batch in flight.
type inbox struct {
	wake    chan struct{}
	mu      sync.Mutex
	letters []letter
}

type letter struct {
	from    string
	message message.Message
}

func (b *inbox) put(l letter) {
	b.mu.Lock()
	b.letters = append(b.letters, l)
	b.mu.Unlock()
	b.poke()
}

func (b *inbox) poke() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *inbox) take() []letter {
	b.mu.Lock()
	defer b.mu.Unlock()
	letters := b.letters
	b.letters = nil
	return letters
}
