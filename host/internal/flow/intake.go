package flow

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/provenance"
)

// intake decides when each source is read, and holds records between their arrival and their batch.
type intake struct {
	*setting
	// sources are what inputs were opened from.
	sources    []deployment.Source
	inputs     []*input
	live, bulk lane
	turns      uint64
	tables     provenance.Writer
	// sheds says that live sources are read at their own speed, since the flow may shed.
	sheds    bool
	thinning thinning

	started, stopped bool
	// resumes says that the sources were stopped to be opened again.
	resumes bool
	// cutShort says that the sources were stopped before their end.
	cutShort bool
	// fault ended a source. It fails the flow once the records before it are delivered.
	fault error

	// arrived counts all arrivals, delivered or not.
	arrived saved.Counts
	rate    meter
	offers  offers
}

// input is one source, with its queue.
type input struct {
	Input
	queue
	state inputState
	// position describes what was cut, and midChunk says that it lies within the queue's first chunk.
	position saved.Position
	midChunk bool
	// skip is what the checkpoint has of the records yet to be read.
	skip []saved.Skip
	// unmarked says that the last records came with no position to return to.
	unmarked bool
	// caughtUp says that its last read left nothing behind, and complete that it ended with no stop.
	caughtUp, complete bool
	device             device
	backlog            int64
	done               float64
}

type inputState int

const (
	// between is before the first read, and after each answer.
	between inputState = iota
	reading
	// blocked waits for room in its queue.
	blocked
	ended
)

func (t *intake) open(sources []deployment.Source, inputs []Input, from []saved.Position) {
	t.sources = sources
	t.tables = *provenance.NewWriter(provenance.Needs{}, make([]string, len(inputs)))
	for i, described := range inputs {
		in := &input{Input: described, caughtUp: true}
		if i < len(from) {
			in.position = from[i]
			in.skip = from[i].Skip
			t.tables.Recall(i, from[i].Inputs)
		}
		t.inputs = append(t.inputs, in)
		if in.Live {
			t.live = append(t.live, &in.queue)
		} else {
			t.bulk = append(t.bulk, &in.queue)
		}
	}
	if t.stopped {
		t.emit(StopReading{Resumes: t.resumes})
	}
}

// reset forgets the sources, which are drained.
func (t *intake) reset() {
	*t = intake{setting: t.setting, started: true, arrived: t.arrived, rate: t.rate, offers: t.offers}
}

// openedAs reports whether the inputs have the options of these sources.
func (t *intake) openedAs(sources []deployment.Source) bool {
	return slices.EqualFunc(t.sources, sources, func(a, b deployment.Source) bool { return bytes.Equal(a.Options, b.Options) })
}

func (t *intake) start(now time.Time) {
	if !t.started {
		t.started = true
		t.offers.since = now
	}
}

// grant asks for a read of every source that has room. Files are read one after another, so that
// their order is fixed. One that never ends starts in its turn, and the next does not wait for it.
func (t *intake) grant(now time.Time, batch, fileBytes int, deferral time.Duration) {
	filesTurn := true
	for i, in := range t.inputs {
		if !t.started || in.state == ended || !in.Live && !filesTurn {
			continue
		}
		filesTurn = filesTurn && (in.Live || in.Endless)
		// Such a source is read at its own speed, whatever is dropped for it.
		drops := in.Live && (t.sheds || in.Buffer > 0)
		read := Read{Input: i, Limit: batch, Bytes: connector.ChunkBytes}
		if t.sheds && t.app.sorts {
			read.Sort = t.app.Deployment
		}
		switch {
		case in.state == reading:
		case drops && t.live.bytes() < 2*intakeBytes:
			in.state = reading
			read.Limit = liveRead
			read.Defer = deferral
			// Records to skip, and those that overrun a buffer, are counted off one by one.
			if dropping := t.dropChance(now); dropping > 0 && len(in.skip) == 0 && in.Buffer == 0 {
				read.Dropping = dropping
				read.Lapses = now.Add(thinningLapses)
			}
			t.emit(read)
		case !drops && in.bytes < intakeBytes/8 && in.count < 4*batch:
			in.state = reading
			if !in.Live && !in.Endless {
				read.Bytes = fileBytes
			}
			t.emit(read)
		default:
			in.state = blocked
			t.offers.heldBack = t.offers.heldBack || !in.Paced
		}
	}
}

// admit queues a chunk, while so many records are in flight.
func (t *intake) admit(now time.Time, e Arrived, inFlight int) {
	in, chunk := t.inputs[e.Input], e.Chunk
	in.state = between
	t.turns++
	p := piece{
		input: e.Input, turn: t.turns, records: chunk.Records, memory: e.Memory, count: chunk.Count, place: chunk.Place,
		arrived: now, rejected: chunk.Rejected, classes: e.Classes,
		counts:  saved.Counts{Read: int64(chunk.Count + chunk.Shed + len(chunk.Rejected)), Shed: int64(chunk.Shed), Lost: chunk.Lost},
		reading: new(chunk.Reading), metadata: chunk.MetadataSize(), inputs: chunk.Inputs,
	}
	if !chunk.Arrived.IsZero() {
		p.arrived = chunk.Arrived
	}
	if chunk.Thinned {
		p.dropping = chunk.Dropping
	}
	in.skip = p.skip(in.skip)
	p.after = saved.Position{Mark: chunk.Mark, Skip: in.skip}
	if chunk.Count > 0 {
		in.unmarked = chunk.Mark == nil
	}
	in.caughtUp = chunk.Backlog == 0
	in.done = max(in.done, chunk.Done)

	offered := float64(chunk.Count + chunk.Shed)
	if in.Paced {
		offered += float64(chunk.Backlog - in.backlog)
		in.backlog = chunk.Backlog
	}
	t.offers.records += offered
	t.rate.add(now, offered)

	if in.Buffer > 0 {
		t.overrun(in, &p, t.count()+inFlight)
	}
	if in.Live {
		t.thin(&p, t.dropChance(now))
	}
	t.arrived.Add(p.counts)
	in.push(p)
}

// overrun drops the records that do not fit in a paced source's buffer, beside those held.
func (t *intake) overrun(in *input, p *piece, held int) {
	missed := in.device.overrun(arrival{p.arrived, p.count}, in.Buffer, held)
	if missed == 0 {
		return
	}
	p.count -= missed
	p.counts.Missed = int64(missed)
	p.records, _ = p.records.Cut(p.count)
	p.classes, _ = cutAt(p.classes, p.count)
	t.warnOnce("missed", "records are overrunning the pace's buffer of %v, and are counted as missed", in.Buffer)
}

// end takes the end of a source. What was read before a fault is still delivered.
func (t *intake) end(e Exhausted) {
	in := t.inputs[e.Input]
	in.state = ended
	in.complete = e.Err == nil && !t.stopped
	if e.Err != nil {
		t.fault = fmt.Errorf("source %s: %w", in.Name, e.Err)
		t.stop()
	}
}

func (t *intake) stop() {
	t.cutShort = t.cutShort || !t.started || !t.ended()
	if !t.stopped && t.inputs != nil {
		t.emit(StopReading{Resumes: t.resumes})
	}
	t.stopped = true
}

func (t *intake) discard() {
	for _, in := range t.inputs {
		in.queue = queue{}
	}
}

func (t *intake) any(is func(*input) bool) bool { return slices.ContainsFunc(t.inputs, is) }

func (t *intake) ended() bool { return !t.any(func(in *input) bool { return in.state != ended }) }

// drained reports whether all the input is in batches.
func (t *intake) drained() bool { return t.ended() && t.empty() }

func (t *intake) empty() bool { return t.live.empty() && t.bulk.empty() }

func (t *intake) count() int { return t.live.count() + t.bulk.count() }

// replayable reports whether every source can be read again from a checkpoint, as a pipe cannot.
func (t *intake) replayable() bool {
	if t.Feed.Piped && t.app.Order != nil {
		return false // The merge's marks are those of its other members.
	}
	return !t.any(func(in *input) bool { return in.Live && in.unmarked })
}

func (t *intake) progress() (done float64) {
	for _, in := range t.inputs {
		done += in.done / float64(len(t.inputs))
	}
	return done
}
