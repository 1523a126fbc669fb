package ingress

import (
	"time"

	"github.com/weir/weir/host/internal/connector"
)

const (
	// wakeBudget is the share of a host's CPU that the reads of a pipe may take while its flow sheds.
	wakeBudget = 0.005
	// deferredBytes is the most that a pause should leave in a pipe: well under what blocks its writer.
	deferredBytes = 8 << 10
	minPause      = time.Millisecond
)

// deferral spaces the reads of a pipe or a paced source while its flow sheds. Waking for every
// write could take the CPU from the records kept, which wait for a sample anyway.
type deferral struct {
	// The last read, at readAt, took cpu. filling is how long the pipe takes to fill at its rate, or 0 if it was no pipe.
	readAt       time.Time
	cpu, filling time.Duration
	// paused is the pause before the read in progress, which began at resumedAt.
	paused    time.Duration
	resumedAt time.Time
}

// note takes a read. It counts the time that the records spent in the pipe, if they were there when the pause ended.
func (d *deferral) note(now time.Time, chunk *connector.Chunk, cpu time.Duration) {
	if d.paused > 0 && now.Sub(d.resumedAt) < d.paused/2 {
		chunk.Arrived = d.resumedAt.Add(-d.paused / 2)
	}
	d.filling = 0
	if chunk.Piped {
		bytes := len(chunk.Records) + chunk.Shed*len(chunk.Records)/max(1, chunk.Count)
		d.filling = min(now.Sub(d.readAt), time.Minute) * deferredBytes / time.Duration(max(1, bytes))
	}
	d.readAt = now
	d.cpu = cpu
}

// notePaced takes a read of a paced source, whose records say themselves when they were due.
// They all get the time of the first, so that a pause must be short beside the longest allowed.
func (d *deferral) notePaced(chunk *connector.Chunk, cpu, longest time.Duration) {
	d.cpu = cpu
	d.filling = 0
	if chunk.Backlog < int64(chunk.Count+chunk.Shed) {
		d.filling = longest / 2
	}
}

// pause is at most longest, and 0 if too short to be worth it.
func (d *deferral) pause(longest time.Duration, cores float64) time.Duration {
	if pause := min(longest, d.filling, time.Duration(float64(d.cpu)/(wakeBudget*cores))); pause >= minPause {
		return pause
	}
	return 0
}

func (d *deferral) wait(longest time.Duration, cores float64) {
	d.paused = d.pause(longest, cores)
	if d.paused > 0 {
		time.Sleep(d.paused)
		d.resumedAt = time.Now()
	}
}
