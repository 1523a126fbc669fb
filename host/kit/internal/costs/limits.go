package costs

import "time"

const (
	// defaultDuration is the CPU time spent on timing each stage.
	defaultDuration = time.Second
	// defaultRecords and maxSurvey end a long input early, with a warning. The
	// second is the CPU of all stages, and applies only with the first.
	defaultRecords = 10_000_000
	maxSurvey      = time.Minute

	// maxKept bounds the input that one stage keeps to be timed again, and maxKeptByAll that of all stages.
	maxKept      = 64 << 20
	maxKeptByAll = 256 << 20

	// The first batch has firstBatch records, and each may be batchGrowth times the last until they are full.
	firstBatch  = 16
	batchGrowth = 8

	// The first 1/warmUpShare of the batches, or of the duration, is not timed.
	warmUpShare = 10
	// A stateful stage that got less than both of these is timed on one instance
	// fed the sample over and over, since a new instance would never get warm.
	smallRecords = 1000
	smallBytes   = 256 << 10
	// Of a larger sample, only what takes 1/firstRoundShare of the duration is repeated in the check for growth.
	firstRoundShare = 4
	// emptyBatches is how many are timed for the fixed cost of a batch.
	emptyBatches = 101

	// With minRounds passes over the sample, the cost is a median. Passes are joined into at most maxGroups.
	minRounds = 5
	maxGroups = 21

	// The line of cost against size goes through up to sizeGroups, each timed at least sizeRounds times, in 1/sizeShare of the duration.
	sizeGroups, sizeRounds, sizeShare = 8, 3, 2
	// It takes groups whose sizes differ by the factor minSizeRatio, and by minSizeRange bytes.
	minSizeRatio, minSizeRange = 1.5, 32
	// It fits badly if it may be off by the fraction maxMiss, within the sample or at farSize times the mean size.
	maxMiss, farSize = 0.15, 4
	// Groups that cost the same differ by the fraction leastNoise, however often they are timed.
	leastNoise = 0.01

	// An application's steps are timed together on rehearsedBatches.
	rehearsedBatches = 8

	// freshInstances share the sample in the check that a stage is stateless.
	freshInstances = 16
	// Growth of memory counts once it passes minGrowth and twice the memory at
	// the start, which is the slack that a garbage collector may take.
	minGrowth = 1 << 20
)
