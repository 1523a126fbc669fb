package flow

import (
	"cmp"
	"time"
)

// Timers are the waits that tests may shorten. Zero means the default.
type Timers struct {
	// Tick is how often hosts are surveyed while batches are out.
	Tick time.Duration
	// A host is routed round after Silent, and its homes, copies and seats go to others after Lost.
	Silent, Lost time.Duration
	// Shun is how long a host that another could not reach is avoided.
	Shun time.Duration
	// With no delivery for Resend, doubling up to longWait times that, everything is sent again.
	Resend time.Duration
	// Retry separates attempts to prepare a host or to write a file.
	Retry time.Duration
	// Checkpoint separates the checkpoints of a busy flow, and Quiet at most those of one with few records.
	Checkpoint, Quiet time.Duration
}

func (t Timers) orDefaults() Timers {
	return Timers{
		Tick:       cmp.Or(t.Tick, 50*time.Millisecond),
		Silent:     cmp.Or(t.Silent, 400*time.Millisecond),
		Lost:       cmp.Or(t.Lost, 1400*time.Millisecond),
		Shun:       cmp.Or(t.Shun, 5*time.Second),
		Resend:     cmp.Or(t.Resend, 3*time.Second),
		Retry:      cmp.Or(t.Retry, time.Second),
		Checkpoint: cmp.Or(t.Checkpoint, time.Second),
		Quiet:      cmp.Or(t.Quiet, 9*time.Second), // which leaves a second of ten to store it
	}
}

// longWait multiplies Tick while no batch is out, Resend at its longest, and Resend after a host's refusal.
const longWait = 10

// Batches.
const (
	// A live source's records linger between these times for a batch to fill.
	minLinger, maxLinger = time.Millisecond, 25 * time.Millisecond
	// hopBudget is the share of a host's CPU that a flow's small batches may spend on hops, and of a full batch's work.
	hopBudget = 0.1
	// Nobody waits for the records of a finite input, so its batches may be larger.
	finiteHopBudget = 0.05
	// With CPU to spare they may spend idleHopBudget, to linger no longer than promptLinger.
	idleHopBudget, promptLinger = 0.4, 3 * time.Millisecond
	// headerBudget is the share of a host's bandwidth that their headers may take, at about headerBytes each.
	headerBudget, headerBytes = 0.01, 128
	// idleInterval is how often an idle flow sends an empty batch, so that stateful stages see time pass.
	idleInterval = 100 * time.Millisecond
	// liveRead is the limit on one read of a source that is never pushed back on.
	liveRead = 1 << 16
)

// The window of batches in flight.
const (
	// horizon is the time that the window takes to drain, unless a batch takes longer even when alone.
	horizon = 250 * time.Millisecond
	// batchesPerHost are allowed for each host in the plan, and as many again, however slow they are.
	batchesPerHost = 4
	maxFlights     = 4096
	// windowBytes grows by hostBytes for each host. A flow that is shedding holds up to sheddingBytes.
	windowBytes, hostBytes, sheddingBytes = 4 << 20, 256 << 10, 24 << 20
	// Other branches may lead a stalled one by leadBytes of input, in at most leadFlights batches.
	leadBytes, leadFlights = 16 << 20, 1 << 15
	// intakeBytes bounds the records that wait to be cut.
	intakeBytes = 8 << 20
	// retainedBytes bounds the delivered batches kept for a return to the checkpoint.
	retainedBytes = 128 << 20
)

// Faults.
const (
	// A home gets Lost once more for each dearState bytes of its snapshot, up to longestStay times in all.
	dearState, longestStay = 128 << 20, 3
	// clockSlack is how far the machine's clock may be set back with no warning.
	clockSlack = 2 * time.Second
	// epochBits count the epochs of one start of an ingress.
	epochBits = 20
	// A stage fails if it refuses all of its first trialRecords, or all of an input of at least fewRecords.
	trialRecords, fewRecords = 10_000, 10
)

// Checkpoints.
const (
	// snapshotBudget is the share of a host's CPU that a flow's snapshots may take.
	snapshotBudget = 0.03
	// On a host that is nearlyFull, where records would wait for them, they get pressedFactor times less.
	nearlyFull, pressedFactor = 0.85, 4
	// keyedInterval is the longest that this may put off the checkpoints of keyed state.
	keyedInterval = 10 * time.Second
	// A flow is quiet until it has cut busyRecords or busyBytes since its last checkpoint.
	busyRecords, busyBytes = 256, 64 << 10
	// maxStandbys other hosts keep a copy. One that fails copyAttempts times in a row is shunned.
	maxStandbys, copyAttempts = 2, 3
	// idleBatches empty batches are worth a checkpoint.
	idleBatches = 600
)

// lull is the silence after which a source counts as quiet, and not just late.
const lull = 200 * time.Millisecond

// costHalfLife is how fast the planner's costs forget, and rateSpan how fast rates do.
const costHalfLife, rateSpan = 2 * time.Second, 300 * time.Millisecond
