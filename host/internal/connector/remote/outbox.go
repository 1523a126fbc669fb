package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// OutboxBytes bounds what a sink holds undelivered. Beyond it Write waits.
const OutboxBytes = 16 << 20

var errClosed = errors.New("the sink is closed")

// Outbox holds a sink's records from Write until the peer has them, so that
// writing never waits for a round trip. Senders take records, keep them through
// any number of attempts, and report them as delivered. It implements
// [connector.Sink] for a peer whose acknowledgements are durable.
type Outbox struct {
	stop    context.CancelFunc
	senders sync.WaitGroup

	mu      Monitor
	waiting []abi.Records
	held    int // bytes waiting or taken
	largest int // the largest record that the peer takes; negative until it is known
	err     error
}

// NewOutbox starts senders, which run until Close. The first error that one returns fails the sink.
func NewOutbox(senders int, send func(context.Context, *Outbox) error) *Outbox {
	ctx, stop := context.WithCancel(context.Background())
	o := &Outbox{stop: stop, largest: -1}
	for range senders {
		o.senders.Go(func() { o.fail(send(ctx, o)) })
	}
	return o
}

func (o *Outbox) fail(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		o.err = err
	}
	o.mu.Notify()
}

// SetLargest gives the size of the largest record that the peer takes. The first Write waits for it.
func (o *Outbox) SetLargest(size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.largest = max(size, 0)
	o.mu.Notify()
}

// Write implements [connector.Sink].
func (o *Outbox) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(records) == 0 {
		return nil, o.err
	}
	if err := o.await(ctx, func() bool { return o.largest >= 0 && o.held < OutboxBytes }); err != nil {
		return nil, err
	}
	var refused []connector.Refused
	kept := make(abi.Records, 0, len(records))
	for origin, record := range records.All() {
		if len(record) <= o.largest {
			kept = kept.Append(origin, record)
			continue
		}
		reason := fmt.Sprintf("the record is %d bytes; the broker takes at most %d", len(record), o.largest)
		refused = append(refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
	}
	if len(kept) > 0 {
		o.waiting, o.held = append(o.waiting, kept), o.held+len(kept)
		o.mu.Notify()
	}
	return refused, nil
}

func (o *Outbox) await(ctx context.Context, ready func() bool) error {
	if err := o.mu.Await(ctx, func() bool { return o.err != nil || ready() }); err != nil {
		return err
	}
	return o.err
}

// Take waits for records and returns the oldest: at most count, and at most size bytes unless only one.
func (o *Outbox) Take(ctx context.Context, count, size int) (taken abi.Records, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.await(ctx, func() bool { return len(o.waiting) > 0 }); err != nil {
		return nil, err
	}
	for ; count > 0 && len(o.waiting) > 0; count-- {
		origin, record, rest := o.waiting[0].Next()
		if len(taken) > 0 && len(taken)+abi.RecordOverhead+len(record) > size {
			break
		}
		taken = taken.Append(origin, record)
		if o.waiting[0] = rest; len(rest) == 0 {
			o.waiting[0], o.waiting = nil, o.waiting[1:]
		}
	}
	return taken, nil
}

// Delivered reports that the peer has a taken record.
func (o *Outbox) Delivered(record []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	wasFull := o.held >= OutboxBytes
	if o.held -= abi.RecordOverhead + len(record); o.held == 0 || wasFull {
		o.mu.Notify()
	}
}

// Flush implements [connector.Sink].
func (o *Outbox) Flush(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.await(ctx, func() bool { return o.held == 0 })
}

// Sync implements [connector.Sink]. There is no mark, since nothing delivered can be taken back.
func (o *Outbox) Sync(ctx context.Context) (connector.Mark, error) { return nil, o.Flush(ctx) }

// Close stops the senders without waiting for delivery.
func (o *Outbox) Close() error {
	o.fail(errClosed)
	o.stop()
	o.senders.Wait()
	return nil
}
