package files

import "time"

const (
	// sourceMarkVersion also covers the journal of a ledger.
	sourceMarkVersion = 2
	sinkMarkVersion   = 1
	// markedFiles is how many changed files a mark lists before they go to the ledger's journal,
	// which is written afresh once it has journalSlack entries for each that counts.
	markedFiles  = 64
	journalSlack = 8
	// probedFiles is how many of a pattern's files Open checks in advance.
	probedFiles = 64
	// pipeBytes is the most that one read takes from a pipe: all that one holds by default.
	pipeBytes = 64 << 10
	// stopGrace is how long a stopped source waits for a read that may have taken bytes already.
	stopGrace = 100 * time.Millisecond
	// minPoll and maxPoll bound the wait between two looks at an idle file. It doubles.
	minPoll = 2 * time.Millisecond
	maxPoll = 100 * time.Millisecond
	// scanEvery is the time between two searches for followed files. However many there are, searching takes one part in scanShare of the time.
	scanEvery = 250 * time.Millisecond
	scanShare = 20
	// maxOpenFiles is how many followed files are kept open, and tailBytes the most that one read takes from each.
	maxOpenFiles = 512
	tailBytes    = 64 << 10
	// headBytes is how much of a followed file's start it is known by.
	headBytes = 16 << 10
	// rotatedGrace is how long the next file waits for the end of a rotated file's last line.
	rotatedGrace = time.Second
	// linger is how long a rotated or deleted file stays open after it last grew.
	linger = time.Minute
	// deliveredAfter is how long a pattern's file must be quiet for its end to be that of its last line,
	// unless its size is a multiple of writerBlock.
	deliveredAfter = 30 * time.Second
	writerBlock    = 512
	// A file that is one record is complete once it has been quiet for defaultSettle, or for unsureSettle if the system
	// cannot say that nobody is writing it. That it was read is forgotten once it has been gone for forgetAfter.
	defaultSettle = 2 * time.Second
	unsureSettle  = 10 * time.Second
	forgetAfter   = 10 * time.Minute
	// witnessBytes is how much of a file is compared to tell that it is still the same one.
	witnessBytes = 1 << 10
	// sinkBytes is how much a sink gathers before it writes unasked.
	sinkBytes = 256 << 10
	// closePatience is how long Close waits for a reader to take the last records.
	closePatience = 5 * time.Second
)
