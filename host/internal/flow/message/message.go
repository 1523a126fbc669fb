// Package message holds what the hosts of a flow say to each other. Package wire encodes it.
package message

import (
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/sdk/abi"
)

// Message is one of Batch, Ack, Notice, Order, Answer, Ping and Pong.
type Message interface{ message() }

// Envelope is a message for a host.
type Envelope struct {
	To      string
	Message Message
}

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

// Handling asks for something to be done with a batch, or after it.
type Handling byte

const (
	// Sync makes sinks durable and has them report how far they are.
	Sync Handling = 1 << iota
	// Snapshot has stateful stages keep their state as it is after the batch.
	Snapshot
	// Rationed lets other flows' batches go first on a link that is full.
	Rationed
	// Tidy has keyed stages hand over their changes between batches, since a checkpoint is to come.
	Tidy
)

// Batch is records on their way to Step. Its slices are shared and never changed.
type Batch struct {
	ID
	// Low is the lowest batch not yet delivered.
	Low      uint64
	Step     int
	Handling Handling
	Class    Class
	Header   abi.Header
	// Route has an entry for each step.
	Route []Hop
	Trail Trail
	// Table says which input each record came from, and holds its metadata. Only the ingress and the sandbox read it.
	Table   []byte
	Records abi.Records
	// Buffer, if set, has Records in it. To send the batch is to pass on one hold of it.
	Buffer *buffer.Buffer
}

// guestFlags are those that a stage may change for the stages after it.
const guestFlags = abi.Sampled | abi.WholeWindows

// Made returns the batch as a stage leaves it, with so many records and the guest's header, but with no buffer.
func (b *Batch) Made(records abi.Records, count int, left abi.Header) *Batch {
	next := *b
	next.Records = records
	next.Buffer = nil
	next.Header.Count = uint32(count)
	next.Header.Weight = left.Weight
	next.Header.Flags = b.Header.Flags&^guestFlags | left.Flags&guestFlags
	return &next
}

// Hop is one step of a route.
type Hop struct {
	Host string
	// CPUShare is the flow's part of that host's CPU, relative to others of its class.
	CPUShare float64
	// Keep is the fraction of the parent's output that this step is given.
	Keep float64
	// Proven says that the stage has succeeded on some record.
	Proven bool
	// Shares has the hosts that may hold slots of a keyed stage, unless only Host may. With no plan all are 0.
	Shares []Share
}

// Size estimates the memory that the batch holds.
func (b *Batch) Size() int {
	const fixed = 256
	return fixed + len(b.Records) + len(b.Table) + b.Trail.size()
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
	// Reshared comes from the ingress: CPUShare replaces the Hop.CPUShare of the batches below Seq.
	Reshared
	// Stalled says that batch Seq waits long at Step: for a sink, a stage, or its snapshot. It is repeated while that lasts.
	// Text is what a sink is waiting out, if it knows.
	Stalled
	// Missing says that the host in Text, which holds slots of Step, has not answered their home for Silence.
	// That is the longest there is if the host no longer has them. It is repeated while that lasts.
	Missing
	// Crawling is Stalled, of a sink that has delivered some of the records since it last said either.
	Crawling
	// Starved says that the flow has waited another second for a turn on the sender's CPU.
	Starved
)

// Notice is news about a flow that does not ride with a batch.
type Notice struct {
	ID
	Topic    Topic
	Step     int
	CPUShare float64
	Silence  time.Duration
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

func (*Batch) message()  {}
func (*Ack) message()    {}
func (*Notice) message() {}
func (*Ping) message()   {}
func (*Pong) message()   {}
