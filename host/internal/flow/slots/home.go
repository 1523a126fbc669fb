// Package slots decides how a keyed stage is shared among hosts. It has no clock, lock, goroutine or I/O.
//
// The stage has a [Home], which takes batches in order, splits each into parts by the slots of its keys, and
// gives the answers back together and in order. A holder, which the home's host may be too, carries out
// numbered orders one at a time, through an [Inbox]. All changes of state that holders hand over go to a log at the
// home, which is the stage's checkpoint and the bulk of any move.
//
// Invariants:
//   - Every batch finds each slot with one owner, which has that slot's state as it was after the batch before.
//   - A slot's changes reach the log in the order in which they were made.
//   - The log is sealed when it has all the changes up to a batch, and none after it.
package slots

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Config is a stage in one epoch. It begins with every slot at home, in tenure 0.
type Config struct {
	Flow          string
	Epoch         uint64
	Step          int
	Self, Ingress string
	// Sizes are those of the log.
	Sizes Sizes
	// Memory is the limit of one instance, or 0 for none.
	Memory int64
	// StepBytes is the most state that one step of a move handles, unless one key has more. 0 means 1 MiB.
	StepBytes int
}

// Input is a batch whose records have been given their keys and times.
type Input struct {
	// Batch lends its header, route and trail to the output.
	Batch   *message.Batch
	Keyed   keyed.Header
	Records abi.Records
	Buffer  *buffer.Buffer
	// Visit is what the keying did.
	Visit message.Visit
	// Head is the keying's state after the batch, if that asks for a snapshot.
	Head []byte
}

// Output is a batch that every holder has answered.
type Output struct {
	Batch *message.Batch
	Visit message.Visit
	// Parts have marks to merge them by if there are several.
	Parts []*message.Answer
}

// Effects are what the caller must do, each kind in order.
type Effects struct {
	Send    []message.Envelope
	Jobs    []Job
	Outputs []Output
}

// Home is not safe for concurrent use.
type Home struct {
	Config
	now     time.Time
	effects Effects

	holders []*holder
	owner   [keyed.Slots]*holder
	tenures uint64
	// shunned has the hosts that failed a move, and until when they get no other.
	shunned map[string]time.Time

	flights     []*flight
	flightBytes int
	// taken counts the batches, and records has the latest one's by slot.
	taken   uint64
	records [keyed.Slots]int

	moves   []*move
	started uint64
	pace    pace
	balance balance

	// sealing is the job that a checkpoint waits to give the log, and tidying says that one is to come.
	sealing *Job
	tidying bool
	// savingCPU is what holders have spent on the next checkpoint.
	savingCPU time.Duration
	// logging is the bytes that the log has yet to take.
	logging int
	// exportStep and loadStep are the bytes that take stepWork, and entryBytes the size of a recent entry.
	exportStep, loadStep, entryBytes int

	news news
}

// flight is a batch whose parts are out.
type flight struct {
	Output
	bytes, unanswered int
	// work is the CPU of its dearest part.
	work time.Duration
}

// NewHome returns a home that wants the epoch's first batch.
func NewHome(config Config) *Home {
	config.StepBytes = cmp.Or(config.StepBytes, maxStep)
	first := min(config.StepBytes, firstStep)
	h := &Home{Config: config, shunned: map[string]time.Time{}, exportStep: first, loadStep: first, pace: pace{steps: loadsAhead}}
	h.give(h.holderAt(config.Self), keyed.AllSlots)
	h.balance.goal = h.owners()
	h.balance.room = int64(roomShare * float64(config.Memory))
	return h
}

// Wants reports whether the home can take another batch.
func (h *Home) Wants() bool {
	return h.sealing == nil && !h.crowded(math.MaxInt) && !slices.ContainsFunc(h.moves, h.holdsUp)
}

// crowded reports whether so many batches are out, or as many as may be.
func (h *Home) crowded(flights int) bool {
	depth := aloneDepth
	if h.shared() {
		depth = sharedDepth * len(h.holders)
	}
	return len(h.flights) >= min(flights, depth) || h.flightBytes >= flightBytes
}

func (h *Home) shared() bool { return h.owner[0].owned != keyed.AllSlots }

// Take sends out the next batch, which the home Wants. It takes over the hold of the input's buffer.
// Moves begin only here, so a batch's news covers all that its shares have led to.
func (h *Home) Take(now time.Time, in Input) Effects {
	h.now = now
	h.taken++
	b := in.Batch
	f := &flight{Output: Output{Batch: b, Visit: in.Visit}, bytes: len(in.Records)}
	if len(h.flights) == 0 {
		h.pace.since = now
	}
	h.flights = append(h.flights, f)
	h.flightBytes += f.bytes
	h.split(f, in)
	h.setTidying(b.Handling&message.Tidy != 0)
	if b.Handling&message.Snapshot != 0 {
		h.sealing = &Job{Task: Seal, Entries: in.Head}
	}
	for _, holder := range h.holders {
		h.dropStale(holder)
	}
	h.balance.note(&h.records, h.crowded(behindDepth))
	if b.Header.Flags&abi.EndOfInput == 0 {
		h.rebalance(b.Route[h.Step].Shares)
	}
	return h.advance()
}

// Remote returns the other hosts that it deals with. While there are any it wants a Tick about ten times a second.
func (h *Home) Remote() (hosts []string) {
	for _, holder := range h.holders {
		if holder.host != h.Self {
			hosts = append(hosts, holder.host)
		}
	}
	return hosts
}

// advance does all that the state allows.
func (h *Home) advance() Effects {
	if len(h.flights) > 0 && h.flights[0].unanswered == 0 {
		h.pace.output(h.now, h.flights[0].work)
	}
	for _, m := range slices.Clone(h.moves) {
		h.pump(m)
	}
	h.export()
	h.holders = slices.DeleteFunc(h.holders, h.dismiss)
	for len(h.flights) > 0 && h.flights[0].unanswered == 0 {
		f := h.flights[0]
		h.flights = slices.Delete(h.flights, 0, 1)
		h.flightBytes -= f.bytes
		f.Visit.Keys = h.report(f)
		h.effects.Outputs = append(h.effects.Outputs, f.Output)
	}
	effects := h.effects
	h.effects = Effects{}
	return effects
}

func (h *Home) give(to *holder, slots keyed.SlotSet) {
	for slot := range slots.All() {
		if from := h.owner[slot]; from != nil {
			from.owned.Remove(slot)
			from.stale.Add(slot)
		}
		h.owner[slot] = to
		to.owned.Add(slot)
	}
	h.news.changed = true
}

func (h *Home) owners() (p placement) {
	for slot, holder := range h.owner {
		p[slot] = holder.host
	}
	return p
}

func count(slots keyed.SlotSet) (n int) {
	for range slots.All() {
		n++
	}
	return n
}

// first returns the lowest of some slots, of which there is one at least.
func first(slots keyed.SlotSet) (slot uint8) {
	for slot = range slots.All() {
		break
	}
	return slot
}

func empty(slots keyed.SlotSet) bool { return slots == keyed.SlotSet{} }
