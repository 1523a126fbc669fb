package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector/remote"
)

// attach finds or makes the consumer, rewinds it for its only reader, and settles where reading goes on.
func (s *source) attach(ctx context.Context, js jetstream.JetStream) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	stream, err := js.Stream(ctx, s.options.Stream)
	if err != nil {
		return nil, err
	}
	a := attachment{source: s, stream: stream, inOrder: s.canRewind(js.Conn().ConnectedServerVersion())}
	a.recognize()
	for _, step := range []func(context.Context) error{a.find, a.check, a.rewind, a.settle} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("consumer %s: %w", s.consumer, err)
		}
	}
	l := &link{conn: js.Conn(), stream: stream, consumer: a.found, born: a.found.CachedInfo().Created, began: a.from}
	if s.env.Shard == 0 {
		if err := a.adopt(ctx, l); err != nil {
			return nil, err
		}
	}
	s.underWay = true
	s.peer.Log().Info("reading", "consumer", s.consumer, "sequence", max(a.from.Sequence, a.from.Shared.Floor)+1, "from", a.why)
	return l, nil
}

// attachment is the work of one attach.
type attachment struct {
	*source
	stream  jetstream.Stream
	inOrder bool

	// from is the committed progress, which is zero until it is known, and why says how it is known.
	from progress
	why  string

	found jetstream.Consumer
	made  bool
	// floor is the sequence after which the consumer delivers.
	floor uint64
}

// recognize forgets positions in a stream that has since been replaced, and counts what was left unread in it.
func (a *attachment) recognize() {
	a.mu.Lock()
	defer a.mu.Unlock()
	info := a.stream.CachedInfo()
	created := info.Created.UnixNano()
	a.why = "the checkpoint"
	if a.ledger.Created != 0 && a.ledger.Created != created || a.ledger.Sequence > info.State.LastSeq {
		a.peer.Log().Warn("the stream was replaced; whatever was not read of the old one is lost", "at_least", a.ledger.Backlog)
		a.why = "a new stream of the same name"
		a.ledger = ledger{lost: a.ledger.lost + a.ledger.Backlog}
		a.committed = progress{}
		a.origin = origin{a.options.Start, 1}
		a.owed = nil
		clear(a.inHand)
		for _, m := range a.held {
			m.reply = ""
			m.outdated = true
		}
		a.replaced = true
	}
	a.from = a.committed
}

// rewind makes the consumer of an only reader deliver again, in order, from the first message
// that is not both acknowledged and committed. It never moves the consumer forwards.
func (a *attachment) rewind(ctx context.Context) error {
	if a.made {
		return nil
	}
	info := a.found.CachedInfo()
	a.floor = info.AckFloor.Stream
	if info.Delivered.Consumer == 0 {
		a.floor = max(a.floor, info.Delivered.Stream)
	}
	if !a.inOrder {
		return nil
	}
	if committed := a.from.Sequence; committed > 0 && committed < a.floor {
		if _, err := a.stream.ResetConsumerToSequence(ctx, a.consumer, committed+1); !errors.Is(err, jetstream.ErrConsumerInvalidReset) {
			return err
		}
	}
	_, err := a.stream.ResetConsumer(ctx, a.consumer)
	return err
}

// settle opens the ledger at the place from which gaps count, and has Read tell of it.
func (a *attachment) settle(context.Context) error {
	stream, consumer := a.stream.CachedInfo(), a.found.CachedInfo()
	rest := notesOf(consumer.Config).Rest
	a.mu.Lock()
	defer a.mu.Unlock()
	isKnown := a.from.Created != 0 && a.inOrder == (a.from.Shared == share{})
	if !isKnown && !a.made {
		a.why = "the consumer's position"
	}
	if a.floor == 0 && !a.made { // it has acknowledged nothing, and may have been made at any time
		a.floor = gone(stream.State)
	}
	switch born := consumer.Created.UnixNano(); {
	case isKnown && (a.inOrder || a.from.Shared.Created == born):
	case !a.inOrder && rest.Shared.Created == born:
		a.open(rest)
	case !a.inOrder && a.made:
		a.open(progress{Shared: share{born, a.floor, int64(a.floor)}})
	case !a.inOrder:
		a.open(progress{Shared: share{born, a.floor, int64(max(consumer.Delivered.Stream, a.floor)) - int64(consumer.Delivered.Consumer)}})
	case a.made || rest.Created == 0 || rest.Shared != share{}:
		a.open(progress{Sequence: a.floor})
		a.ledger.mayHaveOldHoles = true
	case rest.Sequence == a.floor || max(a.floor, rest.Sequence) <= gone(stream.State):
		a.open(rest)
	default: // the consumer has moved for another reason than a deletion
		a.open(progress{Sequence: max(a.floor, gone(stream.State))})
		a.ledger.mayHaveOldHoles = true
	}
	a.replaced = false
	a.ledger.mayHaveOldHoles = a.ledger.mayHaveOldHoles || !a.inOrder
	a.ledger.gaps = gapsOf(stream.Config, consumer.Config)
	a.origin = cmp.Or(a.origin, a.originOf(consumer))
	if a.made && a.origin.Sequence == 0 && a.from.Sequence+a.from.Shared.Floor == a.floor {
		a.origin.Sequence = a.floor + 1
	}
	a.hold(new(message))
	return nil
}

// open starts the ledger afresh. The caller holds the lock.
func (a *attachment) open(at progress) {
	at.Created = a.stream.CachedInfo().Created.UnixNano()
	a.from = at
	a.committed = at
	a.ledger.progress = at
}

// canRewind gives up on order for good if the server is older than 2.14, which brought rewinding.
func (s *source) canRewind(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // an odd version counts as old
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inOrder && (major < 2 || major == 2 && minor < 14) {
		s.peer.Log().Info("after a break, a server older than 2.14 repeats messages out of order", "version", version)
		s.inOrder = false
	}
	return s.inOrder
}
