package jetstream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/internal/sleep"
)

// What a reader may say about a message.
var (
	sayDone       = []byte("+ACK")
	sayInProgress = []byte("+WPI")
	sayTakeBack   = []byte("-NAK")
)

// keepHold stops the server from sending again what only waits for a checkpoint,
// and sends the acknowledgements that an outage held up.
func (s *source) keepHold(ctx context.Context, conn *nats.Conn, every time.Duration) {
	for {
		s.acknowledge(ctx)
		s.keepNotes(ctx, false)
		now := time.Now()
		for _, reply := range s.touch(now.Add(-every), now) {
			_ = conn.Publish(reply, sayInProgress) // a failed connection ends ctx
		}
		if sleep.For(ctx, min(every, time.Second)) != nil {
			return
		}
	}
}

// touch returns the replies of the messages last touched by a time.
func (s *source) touch(before, now time.Time) (replies []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.held {
		if m.reply != "" && !m.touched.After(before) {
			replies = append(replies, m.reply)
			m.touched = now
		}
	}
	return replies
}

// acknowledge sends what is owed, and reports whether the server has it. What that does not confirm stays owed.
func (s *source) acknowledge(ctx context.Context) (confirmed bool) {
	s.acknowledging.Lock()
	defer s.acknowledging.Unlock()
	s.mu.Lock()
	l, replies, created := s.link, s.owed, s.ledger.Created
	if l == nil || len(replies) == 0 {
		s.mu.Unlock()
		return l != nil
	}
	s.owed = nil
	s.mu.Unlock()
	if say(ctx, l.conn, replies, sayDone) == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledger.Created == created {
		s.owed = append(replies, s.owed...)
	}
	return false
}

// giveBack lets other shards have the uncommitted messages now, not after ack_wait.
func (s *source) giveBack() {
	s.mu.Lock()
	// A pull that is still open would take some of them straight back. It ends within pullWait.
	_ = s.mu.Await(context.Background(), func() bool { return s.inOrder || !s.pulling })
	l, inOrder := s.link, s.inOrder
	s.mu.Unlock()
	now := time.Now()
	if replies := s.touch(now, now); l != nil && !inOrder && len(replies) > 0 {
		_ = say(context.Background(), l.conn, replies, sayTakeBack) // else they come back later
	}
}

// say tells the server one thing about several messages, and waits until it has dealt with the last.
func say(ctx context.Context, conn *nats.Conn, replies []string, what []byte) error {
	last := len(replies) - 1
	for _, reply := range replies[:last] {
		if err := conn.Publish(reply, what); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	_, err := conn.RequestWithContext(ctx, replies[last], what)
	return err
}
