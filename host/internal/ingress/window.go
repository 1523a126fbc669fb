package ingress

import (
	"slices"
	"time"
)

// window holds the batches that are not yet delivered, and those not yet released.
type window struct {
	// flights has every batch from low on.
	flights []*flight
	low     uint64
	// records counts those of all flights. The sent counts leave out the unsent flights.
	records, sentRecords, sentBytes, unsent int
	// reach limits how far beyond low a batch may be, after a host had no room. 0 is no limit.
	reach float64

	retained      []*flight
	retainedBytes int

	throughput meter
	// latency is the recent time from sending to delivery, and fastest the least ever.
	latency, fastest time.Duration
	// closedAt is when records last waited for the window, and movedAt when it last advanced or was chased.
	closedAt, movedAt time.Time
	deliveredAt       time.Time
	patience          time.Duration
	// told is the low that the homes know, and clock the last batch's, which never runs backwards.
	told  uint64
	clock int64
	// resent and refusals count batches, for reports.
	resent, refusals int64
}

func (w *window) next() uint64 { return w.low + uint64(len(w.flights)) }

func (w *window) find(seq uint64) *flight {
	if seq < w.low || seq >= w.next() {
		return nil
	}
	return w.flights[seq-w.low]
}

func (w *window) push(f *flight) {
	w.flights, w.records, w.unsent = append(w.flights, f), w.records+f.count(), w.unsent+1
}

func (w *window) sent(f *flight) {
	w.unsent, w.sentRecords, w.sentBytes = w.unsent-1, w.sentRecords+f.count(), w.sentBytes+f.size()
}

// recall has a batch sent again.
func (w *window) recall(f *flight) {
	if f.route != nil {
		f.route = nil
		w.unsent, w.sentRecords, w.sentBytes = w.unsent+1, w.sentRecords-f.count(), w.sentBytes-f.size()
	}
}

func (w *window) recallVia(host string) {
	for _, f := range w.flights {
		if f.visits(host) {
			w.recall(f)
		}
	}
}

func (w *window) refused(seq uint64) {
	if f := w.find(seq); f != nil {
		w.recall(f)
		w.refusals++
		if reach := max(1, float64(seq-w.low)/2); w.reach == 0 || reach < w.reach {
			w.reach = reach
		}
	}
}

// pop removes the lowest batch, which is delivered.
func (w *window) pop(now time.Time, retain bool) {
	f := w.flights[0]
	w.recall(f)
	w.flights[0] = nil
	w.flights, w.low, w.records, w.unsent = w.flights[1:], w.low+1, w.records-f.count(), w.unsent-1
	w.movedAt, w.deliveredAt, w.patience, f.acks = now, now, 0, nil
	if w.reach > 0 {
		w.reach += 1 / w.reach
	}
	if retain {
		w.retained, w.retainedBytes = append(w.retained, f), w.retainedBytes+f.size()
	} else {
		f.memory.Release()
	}
	if f.count() > 0 {
		took := now.Sub(f.sentAt)
		w.throughput.add(now, float64(f.count()))
		w.latency += (took - w.latency) / 8
		if f.attempts == 1 && (w.fastest == 0 || took < w.fastest) {
			w.fastest = took
		}
	}
}

// release forgets the batches below next, which a checkpoint covers.
func (w *window) release(next uint64) {
	n := 0
	for ; n < len(w.retained) && w.retained[n].seq < next; n++ {
		w.retainedBytes -= w.retained[n].size()
		w.retained[n].memory.Release()
	}
	w.retained = slices.Delete(w.retained, 0, n)
}

// rewind has every batch since the checkpoint sent again, as if for the first time.
func (w *window) rewind() {
	flights := slices.Concat(w.retained, w.flights)
	w.low -= uint64(len(w.retained))
	w.flights, w.retained, w.retainedBytes = nil, nil, 0
	w.records, w.sentRecords, w.sentBytes, w.unsent, w.reach = 0, 0, 0, 0, 0
	for _, f := range flights {
		f.route, f.acks = nil, nil
		w.push(f)
	}
}

// windowOpen reports whether another batch may be sent. This is the back-pressure.
func (in *Ingress) windowOpen(now time.Time) bool {
	w, hosts := &in.window, len(in.router.hosts)
	sent := len(w.flights) - w.unsent
	span := horizon
	if in.shedder != nil {
		span = min(span, in.shedder.controller.Target())
	}
	switch {
	case sent == 0:
		return true
	case sent >= maxFlights || w.reach > 0 && float64(sent) >= w.reach:
		return false
	case in.ledger.costs.perRecord == 0:
		// Until there is a measurement batches hold one record, and more of those would only queue up hops.
		return sent < batchesPerHost
	case in.shedder != nil && in.shedder.active:
		return w.sentBytes < sheddingBytes
	case w.sentBytes >= windowBytes+hosts*hostBytes:
		return false
	}
	return sent < batchesPerHost*(1+hosts) || float64(w.sentRecords) < w.throughput.rate(now)*max(span, 3*w.fastest).Seconds()
}
