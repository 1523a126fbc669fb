package flow

import "slices"

// A branch stalls when its sink waits for the outside, or its stateful stage is long over one batch or a snapshot. The other branches then
// lead it. A branch that is merely slow is not led: its backlog belongs at the ingress, where it can take a new route.

// stall is a sink that is not going to take batch seq soon.
type stall struct {
	sink int
	seq  uint64
}

// stall takes the news that a batch waits long at a sink, or behind a snapshot.
func (f *Flow) stall(step int, seq uint64) {
	// A flow that may shed keeps its latency instead.
	if f.shedder != nil || !f.app.Steps[step].Ordered() {
		return
	}
	for _, sink := range f.app.sinks {
		if slices.Contains(f.app.Path(sink), step) {
			f.window.stall(stall{sink, seq})
		}
	}
}

func (w *window) stall(s stall) {
	if b := w.find(s.seq); s.seq >= w.low && (b == nil || !b.ackedBy(s.sink)) && !w.stalled(s.sink) {
		w.stalls = append(w.stalls, s)
	}
}

func (w *window) stalled(sink int) bool {
	return slices.ContainsFunc(w.stalls, func(s stall) bool { return s.sink == sink })
}

// unstall takes a sink's acknowledgement.
func (w *window) unstall(sink int, seq uint64) {
	w.stalls = slices.DeleteFunc(w.stalls, func(s stall) bool { return s.sink == sink && s.seq <= seq })
}

// extendLead adds to the lead the batches that some sink has, and that only stalled ones lack.
func (w *window) extendLead(sinks []int) {
	for len(w.stalls) > 0 && w.lead.flights < len(w.flights) && !w.leadFull() {
		b := w.flights[w.lead.flights]
		if len(b.acks) == 0 || slices.ContainsFunc(sinks, func(sink int) bool { return !b.ackedBy(sink) && !w.stalled(sink) }) {
			return
		}
		w.lead.add(1, b)
	}
}

func (w *window) leadFull() bool {
	return w.lead.flights >= leadFlights || w.lead.bytes-w.lead.flights*flightBytes >= leadBytes
}
