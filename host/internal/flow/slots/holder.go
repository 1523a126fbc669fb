package slots

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/keyed"
)

// holder is what the home knows of a host in one tenure.
type holder struct {
	host string
	// life is that of its first answer.
	tenure, life uint64
	// stale are the slots that it has given away, or been given in vain, and has yet to drop.
	owned, stale keyed.SlotSet
	// orders has those from low on. Their answers take effect in that order.
	orders []*order
	low    uint64
	// exported is above the number of every Export.
	exported uint64
	// changes follows the slots that it owns and that are not moving.
	changes *chase
	// part is the one being split off.
	part *order

	// Orders are sent again patience after heardAt.
	heardAt  time.Time
	patience time.Duration
	// lost says that it no longer has its state.
	lost bool
}

// order is one that was sent, and what its answer is for.
type order struct {
	message.Order
	answer *message.Answer
	// A part has a flight, and so many records that count as this holder's.
	flight  *flight
	records int
	// An Export has a chase, and follows so many batches.
	chase *chase
	after uint64
	// move is set on what a move gives its target.
	move *move
}

func (h *holder) next() uint64 { return h.low + uint64(len(h.orders)) }

// holderAt begins a tenure unless the host has one.
func (h *Home) holderAt(host string) *holder {
	if i := slices.IndexFunc(h.holders, func(other *holder) bool { return other.host == host }); i >= 0 {
		return h.holders[i]
	}
	begun := &holder{host: host, tenure: h.tenures, changes: newChase(nil)}
	h.tenures++
	h.holders = append(h.holders, begun)
	return begun
}

// dismiss ends the tenure of a holder that has nothing and awaits nothing, and reports whether it did.
func (h *Home) dismiss(holder *holder) bool {
	if !empty(holder.owned) || h.moveTo(holder.host) != nil {
		return false
	}
	h.send(holder.host, &message.Order{Turn: h.turn(0, h.tenures, 0), Task: message.Leave})
	h.tenures++
	h.news.changed = true
	return true
}

func (h *Home) turn(seq, tenure, number uint64) message.Turn {
	return message.Turn{ID: message.ID{Flow: h.Flow, Epoch: h.Epoch, Seq: seq}, Step: h.Step, Tenure: tenure, Number: number}
}

func (h *Home) send(to string, m message.Message) {
	h.effects.Send = append(h.effects.Send, message.Envelope{To: to, Message: m})
}

// order keeps its hold of the buffer until the answer has come.
func (h *Home) order(to *holder, o *order) {
	if len(to.orders) == 0 {
		to.heardAt = h.now
		to.patience = resendAfter
	}
	o.Turn = h.turn(o.Seq, to.tenure, to.next())
	to.orders = append(to.orders, o)
	h.transmit(to, o)
}

func (h *Home) transmit(to *holder, o *order) {
	sent := o.Order
	sent.Low = to.low
	sent.Buffer.Hold()
	h.send(to.host, &sent)
}

// dropStale frees one slot, since all at once would hold up the parts.
func (h *Home) dropStale(holder *holder) {
	if empty(holder.stale) {
		return
	}
	o := &order{Order: message.Order{Task: message.Drop}}
	o.Keyed.Slots.Add(first(holder.stale))
	holder.stale.Remove(first(holder.stale))
	h.order(holder, o)
}

// Answered takes an answer, and its hold of the buffer.
func (h *Home) Answered(now time.Time, a *message.Answer) Effects {
	h.now = now
	i := slices.IndexFunc(h.holders, func(holder *holder) bool { return holder.tenure == a.Tenure })
	if i < 0 {
		return Effects{}
	}
	holder := h.holders[i]
	if holder.life == 0 {
		holder.life = a.Life
	}
	switch {
	case a.Life == 0 || a.Life != holder.life:
		holder.lost = true
		h.miss(holder, math.MaxInt64)
	case a.Number >= holder.low && a.Number < holder.next():
		holder.orders[a.Number-holder.low].answer = a
	}
	for len(holder.orders) > 0 && holder.orders[0].answer != nil {
		o := holder.orders[0]
		holder.orders = slices.Delete(holder.orders, 0, 1)
		holder.low++
		holder.heardAt = now
		holder.patience = resendAfter
		h.settle(o)
	}
	return h.advance()
}

func (h *Home) settle(o *order) {
	switch a := o.answer; {
	case o.flight != nil:
		part := *a
		part.Visit.In = o.records
		o.flight.Parts = append(o.flight.Parts, &part)
		o.flight.unanswered--
		o.flight.work = max(o.flight.work, a.Visit.CPU)
		h.balance.spent += a.Visit.CPU + partPrice
	case o.chase != nil:
		h.exported(o)
	case o.move != nil:
		o.move.answered = true
		o.move.loads--
		o.move.loading -= len(o.Records)
		h.loadStep = h.paced(h.loadStep, len(o.Records), a.Visit.CPU)
	}
	o.Buffer.Release()
}

// paced returns the size of the next step, after one of so many bytes has taken some CPU, and its hop more.
func (h *Home) paced(step, bytes int, cpu time.Duration) int {
	if bytes < step/2 {
		return step
	}
	fitting := float64(bytes) * float64(stepWork) / float64(max(1, cpu+time.Duration(bytes)*hopPrice))
	return min(h.StepBytes, max(minStep, int(min(2*float64(step), (float64(step)+fitting)/2))))
}

// Tick sends again what may be lost, and acts on how long each Remote host has been silent.
func (h *Home) Tick(now time.Time, silence func(host string) time.Duration) Effects {
	h.now = now
	h.pace.left = max(1, h.pace.left) // A batch may be stuck.
	for _, holder := range h.holders {
		if holder.lost {
			h.miss(holder, math.MaxInt64)
		}
		if holder.lost || holder.host == h.Self {
			continue
		}
		if silent := silence(holder.host); silent >= silentAfter {
			h.miss(holder, silent)
		} else if now.Sub(holder.heardAt) >= holder.patience {
			h.resend(holder)
		}
	}
	return h.advance()
}

func (h *Home) resend(to *holder) {
	to.heardAt = h.now
	to.patience = min(resendAtMost, 2*to.patience)
	for _, o := range to.orders {
		if o.answer == nil {
			h.transmit(to, o)
		}
	}
}

// miss gives up a move to a holder that does not answer. If it owns slots, only the ingress can help.
func (h *Home) miss(holder *holder, silence time.Duration) {
	h.shunned[holder.host] = h.now.Add(shunFor)
	if m := h.moveTo(holder.host); m != nil {
		h.abandon(m)
	}
	if !empty(holder.owned) {
		h.send(h.Ingress, &message.Notice{
			ID: message.ID{Flow: h.Flow, Epoch: h.Epoch}, Topic: message.Missing, Step: h.Step, Silence: silence, Log: message.Log{Text: holder.host},
		})
	}
}
