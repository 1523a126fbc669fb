package slots

import "time"

// Batches whose parts are out.
const (
	// aloneDepth keeps one holder busy. Of several, each gets more or less by chance, which sharedDepth for each evens out.
	aloneDepth, sharedDepth = 4, 12
	// Holders count as behind once behindDepth batches are out, or all that may be.
	behindDepth = 8
	flightBytes = 8 << 20
)

// Steps of state.
const (
	// stepWork is the CPU that a holder spends on state between two parts. A step's bytes follow from it.
	stepWork                    = 2 * time.Millisecond
	minStep, firstStep, maxStep = 4 << 10, 32 << 10, 1 << 20
	// hopPrice is about the CPU that a byte of a step takes at each end of its hop.
	hopPrice = 5 * time.Nanosecond
	// While no batch can go on anyway, a step has hurriedSteps times the most bytes.
	hurriedSteps = 4
	// A new holder is given loadsAhead steps of a copy at once. Batches wait if it is loadsBehind with the changes.
	loadsAhead, loadsBehind = 3, 2
	// outputGap is how far apart copies may push two outputs.
	outputGap = 45 * time.Millisecond
	// queuedSteps of the most bytes may wait for the log, and as many for the end of a copy.
	queuedSteps = 32
)

// Moves.
const (
	maxMoves = 3
	// A move takes about a moveShare of the state, so that relief comes early, but from leastSteps to mostSteps of the most bytes.
	moveShare, leastSteps, mostSteps = 32, 1, 8
	// A host that is silent for silentAfter is given no slots for shunFor.
	silentAfter, shunFor = 400 * time.Millisecond, time.Second
	// Orders are sent again after resendAfter with no answer, and then at doubling times up to resendAtMost.
	resendAfter, resendAtMost = time.Second, 8 * time.Second
)

// Balance.
const (
	reviewEvery = 250 * time.Millisecond
	// clearGain is the fraction by which a new placement must ease the host that is most over its share.
	clearGain = 0.05
	// leeway is how far over its share a host may be left, and slack a fraction of the load that any host can bear.
	leeway, slack = 1.02, 0.01
	// heavy is the fraction of the load above which a slot is placed before the others.
	heavy = 1.0 / 32
	// A key takes about keyMemory besides its entry. A host is given slots up to roomShare of the stage's
	// memory, and loses some past overfullShare of that.
	keyMemory, roomShare, overfullShare = 100, 0.7, 1.15
	// Counts are halved each halfLife once they reach enoughRecords, and each longHalfLife anyway.
	halfLife, longHalfLife, enoughRecords = 2 * time.Second, time.Minute, 4096
	// A move is taken to cost movePrice, and bytePrice for each byte. A part costs partPrice besides its work.
	movePrice, bytePrice, partPrice = 5 * time.Millisecond, 20 * time.Nanosecond, 200 * time.Microsecond
)

// News.
const (
	newsEvery = 50 * time.Millisecond
	// A key stands out with hotShare of the records. Up to hotBytes of it are told.
	hotShare, hotBytes = 0.05, 256
)
