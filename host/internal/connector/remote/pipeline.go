package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weir/weir/host/internal/connector"
)

// Pipeline sends an outbox's records in order, many ahead of their
// acknowledgements. It outlives connections, and on each new one first sends
// again whatever was not acknowledged.
type Pipeline struct {
	Outbox *Outbox
	Peer   *Peer

	mu      sync.Mutex
	unacked []outgoing
	acked   int64 // counts records, so it is the number of unacked[0]
}

type outgoing struct {
	origin uint32
	record []byte
}

// ErrTooLarge is a peer's answer to a record that it will never take.
var ErrTooLarge = errors.New("the message is too large")

// Send transmits the record with a number that is the same on every attempt.
// It returns a function that waits for the acknowledgement.
type Send func(ctx context.Context, number int64, record []byte) (acknowledged func() error, err error)

// Run uses one connection, with at most window records in flight, until something fails or ctx ends.
func (p *Pipeline) Run(ctx context.Context, window int, send Send) error {
	ctx, cancel := context.WithCancelCause(ctx)
	inFlight, next := make(chan func() error, window), p.acked
	if len(p.unacked) == 0 {
		p.Peer.Up()
	}
	var collector sync.WaitGroup
	collector.Go(func() { cancel(p.collect(inFlight)) })
	cancel(p.transmit(ctx, next, inFlight, send))
	close(inFlight)
	collector.Wait()
	return context.Cause(ctx)
}

func (p *Pipeline) transmit(ctx context.Context, next int64, inFlight chan<- func() error, send Send) error {
	for ; ; next++ {
		record, err := p.record(ctx, next)
		if err != nil {
			return err
		}
		acknowledged, err := send(ctx, next, record)
		if err != nil {
			return err
		}
		select {
		case inFlight <- acknowledged:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// record returns the one with a number, taking more from the outbox if need be.
func (p *Pipeline) record(ctx context.Context, number int64) ([]byte, error) {
	const takeAtOnce = 32 // few, so that several pipelines share the work
	p.mu.Lock()
	defer p.mu.Unlock()
	if number == p.acked+int64(len(p.unacked)) {
		p.mu.Unlock()
		taken, err := p.Outbox.Take(ctx, takeAtOnce, connector.ChunkBytes)
		p.mu.Lock()
		if err != nil {
			return nil, err
		}
		for origin, record := range taken.All() {
			p.unacked = append(p.unacked, outgoing{origin, record})
		}
	}
	return p.unacked[number-p.acked].record, nil
}

func (p *Pipeline) collect(inFlight <-chan func() error) error {
	for acknowledged := range inFlight {
		if err := p.settleOldest(acknowledged()); err != nil {
			return err
		}
		p.Peer.Up()
	}
	return nil
}

func (p *Pipeline) settleOldest(answer error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	oldest := p.unacked[0]
	if answer == nil {
		p.Outbox.Delivered(oldest.record)
	} else if !errors.Is(answer, ErrTooLarge) || !p.Outbox.Refuse(oldest.origin, oldest.record) {
		return answer
	}
	p.unacked[0] = outgoing{}
	p.unacked = p.unacked[1:]
	p.acked++
	return nil
}

// RefuseLargest is for use between runs, when a peer has hung up over a record's size without saying whose.
// It reports whether it set one aside. Later records then get other numbers.
func (p *Pipeline) RefuseLargest() bool {
	if len(p.unacked) == 0 {
		return false
	}
	largest := slices.MaxFunc(p.unacked, func(a, b outgoing) int { return cmp.Compare(len(a.record), len(b.record)) })
	i := slices.IndexFunc(p.unacked, func(o outgoing) bool { return len(o.record) == len(largest.record) })
	if !p.Outbox.Refuse(largest.origin, largest.record) {
		return false
	}
	p.unacked = slices.Delete(p.unacked, i, i+1)
	return true
}
