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

var errGap = errors.New("messages went astray, or another reader is using the consumer")

// consume pulls messages over one connection.
func (s *source) consume(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	l, err := s.attach(ctx, js)
	if err != nil {
		return err
	}
	config := l.consumer.CachedInfo().Config
	p := puller{
		source: s, on: l, size: firstPull, repeatsThrough: s.ledger.Sequence,
		most: min(cmp.Or(config.MaxRequestBatch, maxPull), maxPull), wait: min(cmp.Or(config.MaxRequestExpires, pullWait), pullWait),
	}
	s.setLink(l)
	defer s.setLink(nil)
	s.peer.Up()

	var keeper sync.WaitGroup
	defer keeper.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keeper.Go(func() { s.keepHold(ctx, conn, config.AckWait/4) })
	for {
		if err := p.audit(ctx); err != nil {
			return err
		}
		if err := p.pullFor(ctx, auditEvery); err != nil {
			return err
		}
	}
}

func (s *source) setLink(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link = l
}

type puller struct {
	*source
	on         *link
	size, most int
	wait       time.Duration
	// deliveries counts since the consumer was rewound. Those up to the sequence repeatsThrough had come before.
	deliveries, repeatsThrough uint64
	keptUp                     bool // it pulled all the time since the last audit
	toldOfOwn                  bool
}

// pullFor pulls whenever there is room, until a time has passed and the last pull has ended.
func (p *puller) pullFor(ctx context.Context, span time.Duration) error {
	turn, cancel := context.WithTimeout(ctx, span)
	defer cancel()
	for turn.Err() == nil {
		p.keptUp = p.beginPull(turn)
		if !p.keptUp {
			break
		}
		if err := p.pull(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *source) beginPull(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulling = s.mu.Await(ctx, func() bool { return s.unreadBytes < pullBytes && s.err == nil }) == nil
	return s.pulling
}

func (s *source) endPull() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulling = false
	s.mu.Notify()
}

func (p *puller) pull(ctx context.Context) error {
	defer p.endPull()
	batch, err := p.on.consumer.Fetch(min(p.size, p.most), jetstream.FetchMaxWait(p.wait))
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
		bytes += len(m.Data()) + messageOverhead
	}
}

func (p *puller) receive(m jetstream.Msg) error {
	meta, err := m.Metadata()
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deliveries++
	sequence := meta.Sequence.Stream
	switch {
	case p.inOrder && meta.Sequence.Consumer != p.deliveries:
		return errGap
	case p.inHand[sequence]:
		return nil
	case sequence <= p.committed.Sequence:
		p.owed = append(p.owed, m.Reply())
		return nil
	case p.inOrder:
		p.ledger.approach(sequence, meta.NumPending)
		if p.ledger.lost > 0 {
			p.hold(new(message)) // so that the count has a mark of its own
		}
		p.ledger.receive(sequence, meta.NumPending)
	default:
		p.onServer = int64(meta.NumPending)
	}
	held := &message{sequence: sequence, reply: m.Reply(), touched: time.Now()}
	if self := p.env.Self; self == "" || m.Headers().Get(remote.SelfHeader) != self {
		held.content = &content{m.Data(), m.Subject(), meta.Timestamp, m.Headers()}
	} else if !p.toldOfOwn {
		p.toldOfOwn = true
		p.peer.Log().Info("passing over the application's own messages", "subject", m.Subject())
	}
	p.inHand[sequence] = true
	p.hold(held)
	return nil
}

// audit compares the ledger with the server's state, between pulls. It finds gaps that no message follows.
func (p *puller) audit(ctx context.Context) error {
	v, err := p.on.look(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	was, delivered := p.ledger.progress, v.consumer.Delivered
	var doubtful int64
	switch {
	case !p.inOrder:
		p.ledger.Shared.Floor = max(was.Shared.Floor, v.consumer.AckFloor.Stream)
		if p.env.Shard == 0 {
			doubtful = p.ledger.auditShared(v)
		}
	case delivered.Consumer > p.deliveries:
		return errGap
	case v.consumer.NumPending == 0 || max(delivered.Stream, gone(v.before)) >= p.repeatsThrough:
		p.repeatsThrough = 0
		doubtful = p.ledger.auditInOrder(v)
	}
	if doubtful > 0 && !p.keptUp {
		p.doubt(doubtful)
	}
	if p.ledger.progress != was || p.ledger.lost > 0 {
		p.hold(new(message))
	}
	return nil
}

// doubt counts a gap that may have held the source's messages as one lost at least, since the result is not known to be whole.
func (p *puller) doubt(messages int64) {
	p.ledger.lost = max(p.ledger.lost, 1)
	if !p.warned {
		p.warned = true
		p.peer.Log().Warn("the stream deleted messages that the source had not reached, and does not say whether they were of its subjects; "+
			"each such gap counts as one lost record, and a stream of only those subjects gives an exact count", "messages", messages)
	}
}

func (l *link) look(ctx context.Context) (v view, err error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	stream, err := l.stream.Info(ctx)
	if err != nil {
		return v, err
	}
	v.before = stream.State
	v.consumer, err = l.consumer.Info(ctx)
	if err != nil {
		return v, err
	}
	if !v.consumer.Created.Equal(l.born) {
		return v, errors.New("the consumer was made anew")
	}
	if v.consumer.NumPending > 0 {
		stream, err = l.stream.Info(ctx)
		if err != nil {
			return v, err
		}
	}
	v.after = stream.State
	return v, nil
}
