package message

import (
	"log/slog"
	"time"
)

// Trail is what the steps so far have to tell the ingress. It rides with the
// batch, so that it is counted once, when the batch is delivered. It is
// immutable, and a longer one shares it, so a step's cost does not depend on the steps before.
type Trail struct{ last *footprint }

type footprint struct {
	Visit
	before *footprint
	// visits and bytes cover the trail up to here.
	visits, bytes int
}

// TrailOf returns the trail of these visits.
func TrailOf(visits ...Visit) (t Trail) {
	for _, v := range visits {
		t = t.With(v)
	}
	return t
}

// With returns the trail with one more visit.
func (t Trail) With(v Visit) Trail {
	last := &footprint{Visit: v, before: t.last, visits: t.len() + 1, bytes: t.size() + len(v.Mark)}
	for _, r := range v.Rejected {
		last.bytes += len(r.Bytes) + len(r.Reason) + len(r.Stack)
	}
	return Trail{last}
}

// Visits returns the visits in a new slice, earliest first.
func (t Trail) Visits() []Visit {
	visits := make([]Visit, t.len())
	for at := t.last; at != nil; at = at.before {
		visits[at.visits-1] = at.Visit
	}
	return visits
}

func (t Trail) len() int {
	if t.last == nil {
		return 0
	}
	return t.last.visits
}

func (t Trail) size() int {
	if t.last == nil {
		return 0
	}
	return t.last.bytes
}

// Visit is what one step did with one batch.
type Visit struct {
	Step int
	Host string
	// Shed counts the records that a split held back from this step.
	In, Out, Late, Shed int
	// OutBytes leaves out the framing of the records.
	OutBytes int
	CPU      time.Duration
	Rejected []Rejected
	Logs     []Log
	// Mark is how far a sink is, if the batch asked.
	Mark []byte
	// Snapshot says that Host holds the stage's state as it was after the batch.
	Snapshot bool
	// Write is how long a sink took over the group of batches that had this one.
	Write time.Duration
	// Keys is set now and then by the home of a keyed stage.
	Keys *Keys
}

// Rejected is a record that a step set aside.
type Rejected struct {
	Origin uint32
	Bytes  []byte
	Reason string
	// Fault says that the operator trapped, hung or ran out of memory.
	Fault bool
	Stack string
	// Ordinal puts the records of a keyed stage's parts in order.
	Ordinal uint64
}

// Log is a line for the application's log.
type Log struct {
	Level slog.Level
	Text  string
}
