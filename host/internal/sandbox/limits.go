package sandbox

import "time"

const (
	// DefaultTimeout is the CPU time that a guest may use on one record or hook.
	DefaultTimeout = 2 * time.Second
	// DefaultMemory bounds a guest's memory. It has room for several copies of the largest record.
	DefaultMemory = 256 << 20
	// MaxModule is the size of the largest module.
	MaxModule = 64 << 20
)

// Limits on a guest.
const (
	pageSize = 64 << 10
	// maxMemory is the most that 32-bit lengths can describe. Higher limits mean this one.
	maxMemory = 4<<30 - pageSize
	// maxStack bounds the estimated size of the call stack.
	maxStack = 8 << 20
	// maxRecordOutput bounds what one record causes, so that a flood is set aside.
	maxRecordOutput = 64 << 20
	// maxCall is the most input that one call takes, unless one record is larger.
	maxCall   = 512 << 10
	maxConfig = 16 << 20
	// maxSpare bounds the memory, and the buffers, that one run of a command leaves for the next.
	maxSpare = 2 << 20

	maxDescriptors = 256
	maxPath        = 4 << 10
	// A step of starting with side files is allowed filesTimeout, and a second more for each slowestRead bytes.
	filesTimeout = time.Minute
	slowestRead  = 4 << 20

	maxLogs  = 100      // lines a batch
	maxText  = 4 << 10  // bytes of a log line or a reason
	maxCrash = 16 << 10 // bytes of a panic's message and stack
)

// The pace of metering.
const (
	// fuelGrant is about a millisecond of straight code, and less in tight loops.
	fuelGrant = 1 << 18
	// checkEvery is the wall time between readings of the costlier CPU clock.
	checkEvery  = time.Millisecond
	checkAnyway = 256 // calls to the host
	yieldEvery  = 2 * time.Millisecond
	// SamplePeriod is the mean time between two samples of a guest's stack, and sampledGrant the mean fuel between two chances for one.
	SamplePeriod = 500 * time.Microsecond
	sampledGrant = 1 << 14
)

// Recovery from faults.
const (
	// The journal is folded into a new base once replaying it would take this
	// long, or once it is as large as the guest's memory and minJournal.
	maxReplay  = 250 * time.Millisecond
	minJournal = 1 << 20
	// A keyed operator that has had no fault waits up to maxKeyedReplay for a checkpoint, which empties the journal with no copy.
	// The entries that then stand for it may reach maxHanded times its limit.
	maxKeyedReplay, maxHanded = 15 * time.Second, 3
	// replaySlack multiplies the timeout for calls that have succeeded before.
	replaySlack = 4
	// A record that the cursor blames for a hang is tried alone for Timeout/confirmShare.
	confirmShare = 8

	// Faults in a row add up, by what they cost to find, until an operator is given up.
	trapStrikes      = 1
	exhaustStrikes   = 4 // of memory or output
	hangStrikes      = 12
	maxStrikes       = 36
	maxProvenStrikes = 720
	// maxOutgrown bounds how often a stateful operator may run out of memory
	// that was three quarters full already. Its state is the cause, not a record.
	maxOutgrown = 8
)

// The cache on disk.
const (
	// Modules smaller than minCached compile about as fast as they would be read.
	minCached = 8 << 10
	// maxCached is the number of modules kept, the most recently used.
	maxCached = 100
)
