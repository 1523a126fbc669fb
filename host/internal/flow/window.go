package flow

import (
	"slices"
	"time"
)

// window holds the batches that are not yet delivered, and those not yet released.
type window struct {
	// flights has every batch from low on. records counts theirs.
	flights []*flight
	low     uint64
	records int
	// sent adds up the flights that have a route. The others are unsent, and none is below firstUnsent.
	sent        load
	unsent      int
	firstUnsent uint64
	// reach limits how far beyond low a batch may be, after a host had no room. 0 is no limit.
	reach float64
	// lead is the first flights, which only a stalled branch lacks. They take no room from the others.
	lead   load
	stalls []stall

	retained      []*flight
	retainedBytes int

	throughput meter
	// latency is the recent time from sending to delivery, and fastest the least ever.
	latency, fastest time.Duration
	// closedAt is when records last waited for the window, and movedAt when it last advanced or was all sent again.
	closedAt, movedAt time.Time
	// filledAt is when a batch with records was last cut, and busyAt when the window last ceased to be empty.
	cutAt, filledAt, deliveredAt, busyAt time.Time
	// patience is how long the next resending of everything waits.
	patience time.Duration
	// told is the low that the homes know, and clock the last batch's, which never runs backwards.
	told  uint64
	clock int64
	// resent and refusals count batches, for reports.
	resent, refusals int64
}

// load adds up flights.
type load struct{ flights, records, bytes int }

func (l *load) add(sign int, b *flight) {
	l.flights += sign
	l.records += sign * b.count()
	l.bytes += sign * b.size
}

func (w *window) next() uint64 { return w.low + uint64(len(w.flights)) }

// idle reports whether every branch that can move has all batches.
func (w *window) idle() bool { return len(w.flights) == w.lead.flights && !w.leadFull() }

func (w *window) find(seq uint64) *flight {
	if seq < w.low || seq >= w.next() {
		return nil
	}
	return w.flights[seq-w.low]
}

func (w *window) push(b *flight) {
	w.flights = append(w.flights, b)
	w.records += b.count()
	w.unsent++
}

// waiting returns the lowest batch that is to be sent, or nil.
func (w *window) waiting() *flight {
	if w.unsent == 0 {
		return nil
	}
	w.firstUnsent = max(w.firstUnsent, w.low)
	for w.find(w.firstUnsent).route != nil {
		w.firstUnsent++
	}
	return w.find(w.firstUnsent)
}

// markSent notes an attempt on a batch, which has been given its route.
func (w *window) markSent(now time.Time, b *flight) {
	if len(w.flights) == 1 {
		w.movedAt = now
		w.busyAt = now
	}
	b.sentAt = now
	b.attempts++
	if b.attempts == 2 {
		w.resent++
	}
	w.told = w.low
	w.unsent--
	w.sent.add(1, b)
}

// recall has a batch sent again.
func (w *window) recall(b *flight) {
	if b.route != nil {
		b.route = nil
		w.unsent++
		w.firstUnsent = min(w.firstUnsent, b.seq)
		w.sent.add(-1, b)
	}
}

// recallIf recalls the batches that meet a condition, and reports whether any did.
func (w *window) recallIf(meets func(*flight) bool) (some bool) {
	for _, b := range w.flights {
		if meets(b) {
			w.recall(b)
			some = true
		}
	}
	return some
}

func (w *window) recallVia(host string) {
	w.recallIf(func(b *flight) bool { return b.visits(host) })
}

func (w *window) refused(seq uint64) {
	if b := w.find(seq); b != nil {
		w.recall(b)
		w.refusals++
		if reach := max(1, float64(seq-w.low)/2); w.reach == 0 || reach < w.reach {
			w.reach = reach
		}
	}
}

// pop removes the lowest batch, which is delivered.
func (w *window) pop(now time.Time, retain bool) {
	b := w.flights[0]
	w.recall(b)
	w.unsent--
	w.flights[0] = nil
	w.flights = w.flights[1:]
	w.low++
	w.records -= b.count()
	if w.lead.flights > 0 {
		w.lead.add(-1, b)
	}
	w.movedAt = now
	w.deliveredAt = now
	w.patience = 0
	if w.reach > 0 {
		w.reach += 1 / w.reach
	}
	b.acks = nil
	if retain {
		w.retained = append(w.retained, b)
		w.retainedBytes += b.size
	} else {
		b.memory.Release()
	}
	if b.count() > 0 {
		took := now.Sub(b.sentAt)
		w.throughput.add(now, float64(b.count()))
		w.latency += (took - w.latency) / 8
		if b.attempts == 1 && (w.fastest == 0 || took < w.fastest) {
			w.fastest = took
		}
	}
}

// release forgets the batches below next, which a checkpoint covers.
func (w *window) release(next uint64) {
	n := 0
	for ; n < len(w.retained) && w.retained[n].seq < next; n++ {
		w.retainedBytes -= w.retained[n].size
		w.retained[n].memory.Release()
	}
	w.retained = slices.Delete(w.retained, 0, n)
}

// rewind has every batch since the checkpoint sent again. Of the checkpoints among them only the end of the input stays one.
func (w *window) rewind() {
	flights := slices.Concat(w.retained, w.flights)
	w.low -= uint64(len(w.retained))
	w.discard()
	for _, b := range flights {
		b.route = nil
		b.acks = nil
		if !b.endsInput() {
			b.positions = nil
			b.handling = 0
			b.ends = endsNothing
		}
		w.push(b)
	}
}

func (w *window) discard() {
	*w = window{
		low: w.low, clock: w.clock, throughput: w.throughput, latency: w.latency, fastest: w.fastest,
		closedAt: w.closedAt, cutAt: w.cutAt, deliveredAt: w.deliveredAt, resent: w.resent, refusals: w.refusals,
	}
}

// bounds is what decides how much may be in flight.
type bounds struct {
	hosts int
	// span is the time that the window should take to drain.
	span               time.Duration
	measured, shedding bool
}

// open reports whether another batch may be sent. This is the back-pressure.
func (w *window) open(now time.Time, by bounds) bool {
	flights, records, bytes := w.sent.flights-w.lead.flights, w.sent.records-w.lead.records, w.sent.bytes-w.lead.bytes
	switch {
	case w.sent.flights == 0:
		return true
	case flights >= maxFlights || w.reach > 0 && float64(w.sent.flights) >= w.reach:
		return false
	case !by.measured:
		// Until there is a measurement batches hold one record, and more of those would only queue up hops.
		return flights < batchesPerHost
	case by.shedding:
		return bytes < sheddingBytes
	case bytes >= windowBytes+by.hosts*hostBytes:
		return false
	}
	return flights < batchesPerHost*(1+by.hosts) || float64(records) < w.throughput.rate(now)*max(by.span, 3*w.fastest).Seconds()
}
