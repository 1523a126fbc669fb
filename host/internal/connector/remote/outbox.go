package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	// While wary, Write waits for the peer's verdict on any record larger than proven, the largest delivered.
	wary      bool
	proven    int
	refused   []connector.Refused
	err       error
	delivered int64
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

// BeWary is for a peer that may have a lower limit than it states. Its senders may then call Refuse.
func (o *Outbox) BeWary() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.wary = true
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
	unproven := false
	kept := make(abi.Records, 0, len(records))
	for origin, record := range records.All() {
		if len(record) <= o.largest {
			kept = kept.Append(origin, record)
			unproven = unproven || len(record) > o.proven
			continue
		}
		reason := fmt.Sprintf("the record is %d bytes; the broker takes at most %d", len(record), o.largest)
		refused = append(refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
	}
	if len(kept) > 0 {
		o.waiting = append(o.waiting, kept)
		o.held += len(kept)
		o.mu.Notify()
	}
	if !o.wary || !unproven {
		return refused, nil
	}
	err := o.await(ctx, func() bool { return o.held == 0 })
	refused = append(refused, o.refused...)
	o.refused = nil
	slices.SortStableFunc(refused, func(a, b connector.Refused) int { return cmp.Compare(a.Origin, b.Origin) })
	return refused, err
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
		o.waiting[0] = rest
		if len(rest) == 0 {
			o.waiting[0] = nil
			o.waiting = o.waiting[1:]
		}
	}
	return taken, nil
}

// Delivered reports that the peer has a taken record.
func (o *Outbox) Delivered(record []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.proven = max(o.proven, len(record))
	o.delivered++
	o.release(record)
}

// Progress implements [connector.Progresser].
func (o *Outbox) Progress() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.delivered
}

// Refuse sets aside a taken record that the peer found too large. It reports false if one as large
// was delivered before, for then the record's Write has returned.
func (o *Outbox) Refuse(origin uint32, record []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.wary || len(record) <= o.proven {
		return false
	}
	reason := fmt.Sprintf("the record is %d bytes, which the broker refused as too large", len(record))
	o.refused = append(o.refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
	o.release(record)
	return true
}

func (o *Outbox) release(record []byte) {
	wasFull := o.held >= OutboxBytes
	o.held -= abi.RecordOverhead + len(record)
	if o.held == 0 || wasFull {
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
