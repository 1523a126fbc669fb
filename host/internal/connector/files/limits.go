package files

import "time"

const (
	// markVersion is the version of the marks of sources and sinks.
	markVersion = 1
	// probedFiles is how many of a pattern's files Open checks in advance.
	probedFiles = 64
	// pipeBytes is the most that one read takes from a pipe: all that one holds by default.
	pipeBytes = 64 << 10
	// stopGrace is how long a stopped source waits for a read that may have taken bytes already.
	stopGrace = 100 * time.Millisecond
	// minPoll and maxPoll bound the wait between two looks at an idle file. It doubles.
	minPoll = 2 * time.Millisecond
	maxPoll = 100 * time.Millisecond
	// witnessBytes is how much of a file is compared to tell that it is still the same one.
	witnessBytes = 1 << 10
	// sinkBytes is how much a sink gathers before it writes unasked.
	sinkBytes = 256 << 10
	// closePatience is how long Close waits for a reader to take the last records.
	closePatience = 5 * time.Second
)
