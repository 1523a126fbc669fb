package jetstream

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector/remote"
)

// What a reader may say about a message.
var (
	sayDone       = []byte("+ACK")
	sayInProgress = []byte("+WPI")
	sayTakeBack   = []byte("-NAK")
)

var errGap = errors.New("messages went astray, or another reader is using the consumer")

// consume pulls messages over one connection.
func (s *source) consume(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	consumer, err := s.attach(ctx, js)
	if err != nil {
		return err
	}
	s.setConn(conn)
	defer s.setConn(nil)
	s.peer.Up()
	s.peer.Log().Info("reading", "consumer", s.consumer)

	var keeper sync.WaitGroup
	defer keeper.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config := consumer.CachedInfo().Config
	keeper.Go(func() { s.keepHold(ctx, conn, config.AckWait/4) })
	p := puller{
		source: s, consumer: consumer, size: firstPull,
		most: min(cmp.Or(config.MaxRequestBatch, maxPull), maxPull), wait: min(cmp.Or(config.MaxRequestExpires, pullWait), pullWait),
	}
	for {
		if err := p.pull(ctx); err != nil {
			return err
		}
	}
}

func (s *source) setConn(conn *nats.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
}

type puller struct {
	*source
	consumer   jetstream.Consumer
	size, most int
	wait       time.Duration
	deliveries uint64 // since the consumer was rewound
}

func (p *puller) pull(ctx context.Context) error {
	p.mu.Lock()
	err := p.mu.Await(ctx, func() bool { return p.unreadBytes < pullBytes && p.err == nil })
	p.pulling = err == nil
	p.mu.Unlock()
	if err != nil {
		return err
	}
	defer p.endPull()
	batch, err := p.consumer.Fetch(min(p.size, p.most), jetstream.FetchMaxWait(p.wait))
	if err != nil {
		return err
	}
	for count, bytes := 0, 0; ; count++ {
		var m jetstream.Msg
		select {
		case m = <-batch.Messages():
		case <-ctx.Done():
			return ctx.Err()
		}
		if m == nil {
			if count > 0 {
				p.size = max(min(pullBytes/(bytes/count), 4*p.size, p.most), 1)
			}
			return batch.Error()
		}
		if err := p.receive(m); err != nil {
			return err
		}
		bytes += weight(m.Data())
	}
}

func (s *source) endPull() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulling = false
	s.mu.Notify()
}

func (p *puller) receive(m jetstream.Msg) error {
	meta, err := m.Metadata()
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deliveries++; p.inOrder && meta.Sequence.Consumer != p.deliveries {
		return errGap
	}
	sequence := meta.Sequence.Stream
	p.onServer = meta.NumPending
	switch {
	case p.inHand[sequence]:
	case sequence <= p.committed:
		p.owed = append(p.owed, m.Reply())
	default:
		p.held = append(p.held, &message{sequence, m.Data(), m.Reply(), time.Now(), p.inOrder})
		p.inHand[sequence], p.unreadBytes = true, p.unreadBytes+weight(m.Data())
		if p.inOrder {
			p.received = sequence
		}
		p.mu.Notify()
	}
	return nil
}

// keepHold stops the server from sending again what only waits for a checkpoint,
// and sends the acknowledgements that an outage held up.
func (s *source) keepHold(ctx context.Context, conn *nats.Conn, every time.Duration) {
	for {
		s.acknowledge(ctx)
		now := time.Now()
		for _, reply := range s.touch(now.Add(-every), now) {
			_ = conn.Publish(reply, sayInProgress) // a failed connection ends ctx
		}
		if remote.Sleep(ctx, min(every, time.Second)) != nil {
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
			replies, m.touched = append(replies, m.reply), now
		}
	}
	return replies
}

// acknowledge sends what is owed. What the server does not confirm stays owed.
func (s *source) acknowledge(ctx context.Context) {
	s.mu.Lock()
	conn, replies, created := s.conn, s.owed, s.created
	if conn == nil || len(replies) == 0 {
		s.mu.Unlock()
		return
	}
	s.owed = nil
	s.mu.Unlock()
	if say(ctx, conn, replies, sayDone) == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.created == created {
		s.owed = append(replies, s.owed...)
	}
}

// giveBack lets other shards have the uncommitted messages now, not after ack_wait.
func (s *source) giveBack() {
	s.mu.Lock()
	// A pull that is still open would take some of them straight back. It ends within pullWait.
	_ = s.mu.Await(context.Background(), func() bool { return s.inOrder || !s.pulling })
	conn, inOrder := s.conn, s.inOrder
	s.mu.Unlock()
	now := time.Now()
	if replies := s.touch(now, now); conn != nil && !inOrder && len(replies) > 0 {
		_ = say(context.Background(), conn, replies, sayTakeBack) // else they come back later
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
