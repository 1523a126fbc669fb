package ingress

import "time"

// Batches.
const (
	// batchWork is the CPU that a batch aims to cost: many hops' worth, yet short enough to balance.
	batchWork = 5 * time.Millisecond
	// A live source's records linger between these times for a batch to fill.
	minLinger, maxLinger = time.Millisecond, 25 * time.Millisecond
	// hopBudget is the share of a host's CPU that a flow's small batches may spend on hops, and of a full batch's work.
	hopBudget = 0.1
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
	// intakeBytes bounds the records that wait to be cut.
	intakeBytes = 8 << 20
	// retainedBytes bounds the delivered batches kept for a return to the checkpoint.
	retainedBytes = 128 << 20
)

// Faults.
const (
	tickInterval = 50 * time.Millisecond
	// A host is routed round after silentAfter. A stateful stage leaves it after lostAfter.
	silentAfter, lostAfter = 400 * time.Millisecond, 4 * time.Second
	// shunFor is how long a host that another could not reach is avoided.
	shunFor = 5 * time.Second
	// With no delivery for minPatience, doubling up to maxPatience, everything is sent again.
	minPatience, maxPatience = 3 * time.Second, 30 * time.Second
	// prepareTimeout allows for fetching and compiling modules. A failed attempt is repeated after retryAfter.
	prepareTimeout, retryAfter = 5 * time.Minute, time.Second
	// stopPatience is how long a stop waits for a delivery before it says what it waits for.
	stopPatience = 3 * time.Second
	// clockSlack is how far the machine's clock may be set back with no warning.
	clockSlack = 2 * time.Second
	// epochBits count the epochs of one start of an ingress.
	epochBits = 20
	// A stage fails if it refuses all of its first hopeless records, or all of an input of at least fewRecords.
	hopeless, fewRecords = 10_000, 10
)

// Checkpoints.
const (
	checkpointInterval = time.Second
	// snapshotBudget is the share of a host's CPU that a flow's snapshots may take.
	snapshotBudget = 0.03
	// idleBatches empty batches are worth a checkpoint.
	idleBatches = 600
)

// lull is the silence after which a source counts as quiet, and not just late.
const lull = 200 * time.Millisecond

// costHalfLife is how fast the planner's costs forget, and rateSpan how fast rates do.
const costHalfLife, rateSpan = 2 * time.Second, 300 * time.Millisecond
