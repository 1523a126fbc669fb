package flow

import (
	"bytes"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/saved"
)

// saver decides when checkpoints are taken, and sees one at a time to the disk, the standbys and then the sources.
type saver struct {
	*setting
	stage saverStage
	// last is the checkpoint that the flow would return to. stale says that it has marks that the disk lacks.
	last  saved.Checkpoint
	stale bool
	// next is under way, and needs the snapshots of gather.
	next   saved.Checkpoint
	gather Gather
	ends   ending
	// obstacle is why the last attempt failed. retryAt is zero while one is in progress.
	obstacle string
	retryAt  time.Time

	// changed says that there is something new to store. records and bytes were cut since the last checkpoint.
	changed        bool
	records, bytes int
	// The next checkpoint comes interval after storedAt, or quiet after it if the flow stays quiet.
	storedAt        time.Time
	interval, quiet time.Duration
	// cost is the CPU of the last checkpoint's snapshots.
	cost time.Duration
	// wantedAt is since when a checkpoint has waited for the end of a chunk, or zero.
	wantedAt time.Time

	// committing says that the sources are being told of the checkpoint after telling records. They know of told.
	committing    bool
	telling, told int64
	// toldOf is the serial of the last checkpoint that they were sent.
	toldOf uint64

	copies copies
	// vital says that no sink may be touched until the standbys have the last checkpoint. At the start theirs may be one
	// that this ingress is about to cut back beyond, and later on they may not know where a new sink's file starts.
	vital bool
}

type saverStage int

const (
	resting saverStage = iota
	// inFlight waits for the checkpoint's batch to be delivered.
	inFlight
	// gathering fetches its snapshots. cancelling waits for that to stop.
	gathering
	cancelling
	// storing writes it. That is never given up, since a write that failed may yet have reached the disk.
	storing
)

func newSaver(s *setting) saver { return saver{setting: s, copies: copies{setting: s}} }

func (s *saver) restore(c saved.Checkpoint) {
	s.last = c
	s.told = c.Totals.Read
}

func (s *saver) open(d *deployment.Deployment, term uint64) {
	s.copies.open(d, term)
	s.vital = true
}

// note takes a batch that was cut.
func (s *saver) note(b *flight) {
	s.changed = s.changed || b.counts != saved.Counts{}
	s.records += int(b.counts.Read)
	s.bytes += len(b.records)
}

func (s *saver) busy() bool { return s.records >= busyRecords || s.bytes >= busyBytes }

// due reports whether the next batch should be a checkpoint, while so many delivered batches are retained.
// It waits a little for the end of a chunk, since a mark alone also holds for a source that has changed meanwhile.
func (s *saver) due(now time.Time, urgent bool, retained int, midChunk bool) bool {
	wait := s.interval
	if s.seen.Load > nearlyFull*s.Cores {
		wait = max(wait, min(keyedInterval, s.affordable(pressedFactor*s.cost)))
	}
	if !s.busy() && retained < idleBatches {
		wait = max(wait, s.quiet)
	}
	worthwhile := s.changed || retained >= idleBatches
	if s.stage != resting || !urgent && (!worthwhile || !s.reached(now, s.storedAt.Add(wait)) || s.copies.busy(now)) {
		return false
	}
	if s.wantedAt.IsZero() {
		s.wantedAt = now
	}
	return !midChunk || s.reached(now, s.wantedAt.Add(s.Timers.Checkpoint/2))
}

// begin notes that a checkpoint's batch is cut. Each quiet stretch triples the wait for the next.
func (s *saver) begin() {
	if s.busy() {
		s.quiet = 0
	} else {
		s.quiet = min(s.Timers.Quiet, max(s.Timers.Checkpoint, 3*s.quiet))
	}
	s.stage = inFlight
	s.changed = false
	s.records = 0
	s.bytes = 0
	s.wantedAt = time.Time{}
}

// store sees a checkpoint to the disk, after the snapshots that it lacks.
func (s *saver) store(c saved.Checkpoint, gather Gather, ends ending) {
	s.next = c
	s.gather = gather
	s.ends = ends
	s.interval = s.Timers.Checkpoint
	if len(gather.Snapshots) > 0 {
		s.attempt(gathering)
	} else {
		s.attempt(storing)
	}
}

func (s *saver) attempt(stage saverStage) {
	s.stage = stage
	s.retryAt = time.Time{}
	if stage == gathering {
		s.emit(s.gather)
	} else {
		s.next.Stamp = s.copies.stamp()
		s.emit(Store{Checkpoint: s.next, Deployment: s.app.Deployment})
	}
}

// working reports whether an attempt is in progress.
func (s *saver) working() bool { return s.stage >= gathering && s.retryAt.IsZero() }

// failed has the attempt repeated, since a full disk may clear.
func (s *saver) failed(now time.Time, err error) {
	if s.obstacle == "" {
		s.logf(slog.LevelError, "cannot store a checkpoint, and will keep trying: %v", err)
	}
	s.obstacle = "a checkpoint to be stored: " + err.Error()
	s.retryAt = now.Add(s.Timers.Retry)
}

func (s *saver) retry(now time.Time) {
	if !s.retryAt.IsZero() && s.reached(now, s.retryAt) {
		s.attempt(s.stage)
	}
}

func (s *saver) rest() {
	s.stage = resting
	s.ends = endsNothing
	s.obstacle = ""
	s.retryAt = time.Time{}
}

func (s *saver) gathered(now time.Time, e Gathered) {
	switch {
	case s.stage == cancelling:
		s.rest()
	case e.Err != nil:
		s.failed(now, e.Err)
	default:
		for i, snapshot := range s.gather.Snapshots {
			step := s.next.Steps[s.app.ids[snapshot.Step]]
			step.Snapshot = e.Snapshots[i]
			s.next.Steps[s.app.ids[snapshot.Step]] = step
		}
		s.cost = e.Cost
		s.interval = max(s.interval, s.affordable(e.Cost))
		s.attempt(storing)
	}
}

// affordable returns the time between checkpoints of that cost. Keyed state costs more the longer it waits, so alone it waits only so long.
func (s *saver) affordable(cost time.Duration) time.Duration {
	wait := time.Duration(float64(cost) / (snapshotBudget * min(1, s.Cores)))
	if slices.ContainsFunc(s.app.Steps, func(step deployment.Step) bool { return step.Stateful && step.Keyed == nil }) {
		return wait
	}
	return min(wait, keyedInterval)
}

// stored takes the outcome of a write, and reports whether it succeeded.
func (s *saver) stored(now time.Time, e Stored) bool {
	if e.Err != nil {
		s.failed(now, e.Err)
		return false
	}
	if s.next.Next > s.last.Next {
		s.storedAt = now
	}
	s.rest()
	s.last = s.next
	s.last.Files = e.Files
	s.stale = false
	s.copies.stored(s.last)
	s.commit()
	return true
}

// cancel gives up a checkpoint that still needs something of the homes.
func (s *saver) cancel() {
	s.changed = true
	switch {
	case s.stage == gathering && s.working():
		s.stage = cancelling
		s.emit(CancelGather{})
	case s.stage != storing:
		s.rest()
	}
}

// noteMark records where a sink starts an epoch, so that a crash before the next checkpoint returns there.
func (s *saver) noteMark(id string, mark []byte) {
	step := s.last.Steps[id]
	if len(mark) == 0 || bytes.Equal(mark, step.Mark) {
		return
	}
	s.vital = s.vital || len(step.Mark) == 0
	steps := map[string]saved.Step{}
	maps.Copy(steps, s.last.Steps)
	step.Mark = mark
	steps[id] = step
	s.last.Steps = steps
	s.stale = true
}

// noteRejects is noteMark for the file of rejected records.
func (s *saver) noteRejects(mark saved.Rejects) {
	s.stale = s.stale || mark != s.last.Rejects
	s.last.Rejects = mark
}

// settled reports whether the disk has all that was noted, and if not sees to that.
func (s *saver) settled() bool {
	if s.stage == resting && (s.stale || s.copies.unstamped()) {
		s.next = s.last
		s.attempt(storing)
	}
	return s.stage == resting
}

// secured is settled, and also reports whether the standbys have all that they need before a sink is opened or written.
func (s *saver) secured() bool {
	// A folder sink that is opened brings the files of its mark into view.
	s.vital = s.vital || slices.ContainsFunc(s.app.sinks, func(i int) bool { return s.app.Steps[i].Sink.Kind == deployment.Folder })
	if !s.settled() || s.vital && !s.copies.current() {
		return false
	}
	s.vital = false
	return true
}

// obstacleToEpoch says what keeps the flow from being secured, if that may last.
func (s *saver) obstacleToEpoch() string {
	if !s.vital {
		return ""
	}
	return s.copies.obstacle()
}

// finished reports whether the last checkpoint needs nothing more. One that ends the flow is left with all its standbys.
func (s *saver) finished() bool {
	return s.settled() && s.copies.current() && !s.committing && (!s.last.Done || !s.copies.changing())
}

func (s *saver) commit() {
	c := s.copies.counted
	if !s.committing && c.Stamp.Serial > s.toldOf && (s.Durable || c.Done) {
		s.committing = true
		s.toldOf = c.Stamp.Serial
		s.telling = c.Totals.Read
		s.emit(Commit{Checkpoint: c, Deployment: s.app.Deployment})
	}
}

func (s *saver) committed() {
	s.committing = false
	s.told = s.telling
	s.commit()
}
