// Package wire holds the messages of the data flow and their encoding.
package wire

import (
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/sdk/abi"
)

// Message is one of Batch, Ack, Notice, Ping and Pong.
type Message interface {
	kind() kind
	// code lists the fields, once for both directions.
	code(c *coder)
}

type kind byte

const (
	kindBatch kind = iota + 1
	kindAck
	kindNotice
	kindPing
	kindPong
)

// ID identifies a batch.
type ID struct {
	Flow string
	// Epoch rises whenever the flow returns to a checkpoint. Other epochs' messages are dropped.
	Epoch uint64
	Seq   uint64
}

// Class is a flow's standing when flows compete for a host's CPU.
type Class byte

// The classes of a flow.
const (
	Lossless Class = iota
	Bulk
	Sheddable
	Classes
)

// Marks ask for something to be done with a batch, or after it.
type Marks byte

const (
	// Sync makes sinks durable and has them report how far they are.
	Sync Marks = 1 << iota
	// Snapshot has stateful stages report their state.
	Snapshot
	// Rationed lets other flows' batches go first on a link that is full.
	Rationed
)

// Batch is records on their way to Step. Its slices are shared and never changed.
type Batch struct {
	ID
	// Low is the lowest batch not yet delivered.
	Low    uint64
	Step   int
	Marks  Marks
	Class  Class
	Header abi.Header
	// Route has an entry for each step.
	Route   []Hop
	Trail   Trail
	Records abi.Records
	// Buffer, if set, has Records in it. To send the batch is to pass on one hold of it.
	Buffer *Buffer
}

// Hop is one step of a route.
type Hop struct {
	Host string
	// Weight is the flow's claim on that host's CPU, against others of its class.
	Weight float64
	// Keep is the fraction of the parent's output that this step is given.
	Keep float64
	// Proven says that the stage has succeeded on some record.
	Proven bool
}

// Size estimates the memory that the batch holds.
func (b *Batch) Size() int {
	const fixed = 256
	return fixed + len(b.Records) + b.Trail.size()
}

// Trail is what the steps so far have to tell the ingress. It rides with the
// batch, so that it is counted once, when the batch is delivered.
type Trail []Visit

// With returns the trail with one more visit, leaving t as it is.
func (t Trail) With(v Visit) Trail { return append(slices.Clip(t), v) }

func (t Trail) size() (n int) {
	for _, visit := range t {
		n += len(visit.Saved)
		for _, r := range visit.Rejected {
			n += len(r.Bytes) + len(r.Reason) + len(r.Stack)
		}
	}
	return n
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
	// Saved is the snapshot or the sink's mark that the batch asked for, and SaveCPU its cost.
	Saved   []byte
	SaveCPU time.Duration
}

// Rejected is a record that a step set aside.
type Rejected struct {
	Origin        uint32
	Bytes         []byte
	Reason, Stack string
	// Fault says that the operator trapped, hung or ran out of memory.
	Fault bool
}

// Log is a line for the application's log.
type Log struct {
	Level slog.Level
	Text  string
}

// Ack tells the ingress that the sink at Step has a batch.
type Ack struct {
	ID
	Step  int
	Trail Trail
}

// Topic is what a Notice is about.
type Topic byte

const (
	// Full says that the sender had no room for batch Seq.
	Full Topic = iota + 1
	// Unprepared says that the sender does not know this epoch of the flow.
	Unprepared
	// Broken says that batches that the sender passed to the host in Text may be lost.
	Broken
	// Failed says that Step cannot go on, for the reason in Text.
	Failed
	// Logged says that Step has a line for the log.
	Logged
	// Progress comes from the ingress: every batch below Seq is delivered.
	Progress
	// Ended comes from the ingress: the epoch is over.
	Ended
	// Reweighed comes from the ingress: Weight replaces the Hop.Weight of the batches below Seq.
	Reweighed
)

// Notice is news about a flow that does not ride with a batch.
type Notice struct {
	ID
	Topic  Topic
	Step   int
	Weight float64
	Log
}

// Ping asks a host for a Pong.
type Ping struct{}

// Pong shows that a host is alive.
type Pong struct {
	// Incarnation changes when the host restarts.
	Incarnation uint64
	Draining    bool
}

func (*Batch) kind() kind  { return kindBatch }
func (*Ack) kind() kind    { return kindAck }
func (*Notice) kind() kind { return kindNotice }
func (*Ping) kind() kind   { return kindPing }
func (*Pong) kind() kind   { return kindPong }
