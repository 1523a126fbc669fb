package slots

import (
	"slices"

	"github.com/weir/weir/host/internal/flow/message"
)

// Inbox gives a holder each order once, in number order, and answers a duplicate as it did the first.
// It is not safe for concurrent use.
type Inbox struct {
	// Life is not 0, and differs for each inbox that a host may have of a stage in one epoch.
	Life   uint64
	tenure uint64
	// next is the first order not yet taken.
	next    uint64
	waiting map[uint64]*message.Order
	// answers has those that the home may lack, in order.
	answers []*message.Answer
}

// Accept takes an order and its hold of the buffer. It returns what is to be sent home, or nil.
func (in *Inbox) Accept(o *message.Order) *message.Answer {
	if o.Tenure > in.tenure || in.waiting == nil {
		*in = Inbox{Life: in.Life, tenure: o.Tenure, waiting: map[uint64]*message.Order{}}
	}
	switch {
	case o.Tenure < in.tenure:
		return nil
	case o.Low > in.next:
		return &message.Answer{Turn: o.Turn}
	}
	for len(in.answers) > 0 && in.answers[0].Number < o.Low {
		in.answers[0].Buffer.Release()
		in.answers = slices.Delete(in.answers, 0, 1)
	}
	if o.Number >= in.next {
		in.waiting[o.Number] = o
		return nil
	}
	o.Buffer.Release()
	i := slices.IndexFunc(in.answers, func(a *message.Answer) bool { return a.Number == o.Number })
	if i < 0 {
		return nil
	}
	in.answers[i].Buffer.Hold()
	return in.answers[i]
}

// Take returns the next order, or nil. If that has another tenure than the one before, the holder begins with no state.
// Its answer goes to Done before another is taken.
func (in *Inbox) Take() *message.Order {
	o := in.waiting[in.next]
	if o != nil {
		delete(in.waiting, in.next)
		in.next++
	}
	return o
}

// Done completes the answer to an order, which is then to be sent home. It releases the order's buffer.
func (in *Inbox) Done(o *message.Order, a *message.Answer) {
	o.Buffer.Release()
	a.Turn = o.Turn
	a.Life = in.Life
	if o.Tenure == in.tenure {
		a.Buffer.Hold()
		in.answers = append(in.answers, a)
	}
}
