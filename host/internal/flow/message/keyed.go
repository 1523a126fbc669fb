package message

import (
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Share is the fraction of a keyed stage's records that the plan gives a host.
type Share struct {
	Host     string
	Fraction float64
}

// Task is what an Order asks for.
type Task byte

const (
	// Process runs a part of batch Seq.
	Process Task = iota
	// Export hands over about Limit bytes of the keys that have changed in the slots.
	Export
	// Load takes entries of saved state.
	Load
	// Drop forgets the slots.
	Drop
	// Leave frees the instance.
	Leave
)

// Turn places an Order, and its Answer, among those of one holder.
type Turn struct {
	ID
	Step int
	// Tenure rises whenever the holder is to begin with no state. Number counts its orders from 0.
	Tenure, Number uint64
}

// Order is what the home of a keyed stage asks of a host that holds slots.
type Order struct {
	Turn
	// Low is the lowest order whose answer the home lacks.
	Low   uint64
	Task  Task
	Limit int
	// Keyed has the slots of any task.
	Keyed keyed.Header
	// These are the batch's.
	Header abi.Header
	Class  Class
	Hop    Hop
	Table  []byte
	// Records and Buffer are as in a Batch.
	Records abi.Records
	Buffer  *buffer.Buffer
}

// Answer is what came of an Order.
type Answer struct {
	Turn
	// Life tells the holder's process from others. It is 0 if the holder lacks what earlier orders made.
	Life uint64
	// More says that an Export has left changes behind.
	More bool
	// Header and Hurry are as the guest left them.
	Header abi.Header
	Hurry  int64
	Visit  Visit
	// Records are outputs or entries. With Buffer they are as in a Batch.
	Records abi.Records
	Buffer  *buffer.Buffer
}

// Keys is the news of a keyed stage, which its home adds to some batches.
type Keys struct {
	// Keys and Bytes are as of the last changes that were handed over.
	Keys, Bytes int64
	// Room is the memory that one holder's keys should take at most.
	Room int64
	// Holders has every host that holds slots, or is being given some.
	Holders []Holding
	// Moving counts the slots on their way, and Moved has the moves since the last news.
	Moving int
	Moved  []Move
	// Hot is the commonest key, if one stands out, and HotShare its fraction of the records.
	Hot      string
	HotShare float64
	// HomeCPU is the seconds that the home spends on a record to key, split and merge it.
	HomeCPU float64
	// Tidy says that few changes are left for a checkpoint to wait for.
	Tidy bool
}

// Holding is the number of slots that a host has.
type Holding struct {
	Host  string
	Slots int
}

// Move is slots that went from one host to another.
type Move struct {
	// At is in nanoseconds since the Unix epoch.
	At       int64
	Took     time.Duration
	From, To string
	Slots    int
	Bytes    int64
}

func (*Order) message()  {}
func (*Answer) message() {}
