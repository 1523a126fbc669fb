package flowtest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/internal/sampling"
)

// ingress performs the effects of one life of the core, as package run/ingress does.
type ingress struct {
	*host
	core *flow.Flow
	// disk is its host's.
	disk *ingressDisk
	// revision is the latest that it was given.
	term, revision uint64
	// deposed says that it has exited, and starts again if the seat is still its host's.
	exited, deposed bool
	alarm           time.Time // zero if none is set
	readers         []*reader
	// seen is what pings have told of each host, as of seenAt.
	seen   [maxHosts]flow.Host
	seenAt time.Duration
	// sent sums up each batch as it was first sent.
	sent         map[uint64]uint64
	cancelGather func()
	// rejectsAt is when the file of rejected records has done all that it was asked.
	rejectsAt time.Duration
}

// ingressDisk outlives the ingress.
type ingressDisk struct {
	checkpoint saved.Checkpoint
	chunks     []saved.Chunk
	rejects    file[string]
}

func (h *host) startIngress() {
	config, d := h.config, h.known()
	config.Self = h.name
	binary.LittleEndian.PutUint64(config.Seed[:], h.Uint64())
	in := &ingress{host: h, disk: h.store, revision: d.Revision, core: flow.New(config, d), sent: map[uint64]uint64{}, seenAt: h.now}
	h.own = in
	h.followSeat()
	last := in.disk.checkpoint
	last.Generation = 1
	if from := last.Stamp.Host; from != "" && from != h.name {
		in.disk.rejects = file[string]{items: slices.Clone(h.carried[last.Stamp]), synced: len(h.carried[last.Stamp])}
	}
	if slices.ContainsFunc(last.Positions, func(p saved.Position) bool { return len(p.Skip) > 0 }) {
		h.note("a start skipped records")
	}
	in.step(flow.Restored{Checkpoint: last})
	if in.exited {
		return
	}
	in.confirm(func(d *deployment.Deployment, term uint64) {
		in.term = term
		switch opened := (flow.Opened{Deployment: d, Term: term}); {
		case last.Stamp.Term == 0 && (d.Stored || len(d.Custody.Standbys) > 0):
			in.cede(d)
		case last.Done:
			in.step(opened)
		default:
			in.open(opened, last.Positions)
		}
	})
}

func (in *ingress) close() { in.step(flow.Closed{}) }

func (in *ingress) open(opened flow.Opened, positions []saved.Position) {
	in.readers = nil
	for i, s := range in.sources {
		var from saved.Position
		if i < len(positions) {
			from = positions[i]
		}
		in.readers = append(in.readers, in.openSource(s, from.Mark, in.term != in.latest().Custody.Term))
		opened.Inputs = append(opened.Inputs, s.Input)
	}
	in.answer(in.upTo(100*time.Millisecond), opened)
}

func (in *ingress) answer(wait time.Duration, event flow.Event) {
	in.later(wait, func() { in.step(event) })
}

func (in *ingress) receive(from string, m message.Message) {
	in.step(flow.Received{From: from, Message: m})
}

// step must not be called while effects are being performed.
func (in *ingress) step(event flow.Event) {
	effects := in.core.Step(in.clock(), event)
	in.record(uint64(in.now), uint64(len(effects)))
	if in.story != nil {
		in.tell(event, effects)
	}
	if err := in.core.Check(); err != nil {
		in.failf("after %T: %v", event, err)
	}
	for _, effect := range effects {
		in.perform(effect)
	}
	if deadline := in.core.Deadline(); !deadline.IsZero() && (in.alarm.IsZero() || deadline.Before(in.alarm)) {
		in.alarm = deadline
		in.later(deadline.Sub(in.clock()), func() {
			if in.alarm.Equal(deadline) {
				in.alarm = time.Time{}
				in.step(flow.Tick{})
			}
		})
	}
}

func (in *ingress) tell(event flow.Event, effects []flow.Effect) {
	fmt.Fprint(in.story, in.name, " ")
	if received, ok := event.(flow.Received); ok {
		fmt.Fprintf(in.story, "%v from %s %T%.120v\n", in.now, received.From, received.Message, fmt.Sprint(received.Message))
	} else {
		fmt.Fprintf(in.story, "%v %T%.200v\n", in.now, event, fmt.Sprintf("%+v", event))
	}
	for _, effect := range effects {
		if send, ok := effect.(flow.Send); ok {
			fmt.Fprintf(in.story, "\tto %s %T%.160v\n", send.To, send.Message, fmt.Sprint(send.Message))
		} else {
			fmt.Fprintf(in.story, "\t%T%.200v\n", effect, fmt.Sprintf("%+v", effect))
		}
	}
}

func (in *ingress) perform(effect flow.Effect) {
	switch e := effect.(type) {
	case flow.Read:
		in.read(in.readers[e.Input], e)
	case flow.StopReading:
		for _, r := range in.readers {
			r.stopped = true
			if r.waiting != nil {
				in.read(r, *r.waiting)
			}
		}
	case flow.Reopen:
		in.note("the sources were opened again")
		in.open(flow.Opened{Deployment: e.Deployment}, e.Positions)
	case flow.Send:
		in.watch(e)
		in.send(e.To, e.Message)
	case flow.Survey:
		in.later(0, func() { in.step(in.survey()) })
	case flow.Prepare:
		in.prepareHost(e)
	case flow.TakeBack:
		in.onRejects(e.Epoch, func(file *file[string]) error {
			file.truncate(min(int(e.Mark.Size), len(file.items)))
			return nil
		})
	case flow.SetAside:
		in.onRejects(e.Epoch, func(file *file[string]) error { return in.setAside(file, e) })
	case flow.Gather:
		in.gather(e)
	case flow.CancelGather:
		in.note("a checkpoint was given up")
		in.later(in.upTo(time.Millisecond), in.cancelGather)
	case flow.Store:
		in.store(e.Checkpoint)
	case flow.Copy:
		in.copy(e)
	case flow.Appoint:
		in.appoint(e)
	case flow.Commit:
		in.settle(e.Checkpoint)
		in.commit(e.Checkpoint.Positions)
	case flow.Log:
		in.record(uint64(crc32.ChecksumIEEE([]byte(e.Text))))
	case flow.Exit:
		in.exited = true
	}
}

func (in *ingress) read(r *reader, ask flow.Read) {
	event, wait := r.read(in.world, ask.Limit)
	r.waiting = nil
	if arrived, ok := event.(flow.Arrived); ok && ask.Sort != nil {
		for _, record := range arrived.Chunk.Records.All() {
			arrived.Classes = append(arrived.Classes, sampling.Class(mix(valueOf(record))%32)&^(sampling.Joined|sampling.Right))
		}
		event = arrived
	}
	if event != nil {
		in.answer(in.upTo(100*time.Microsecond), event)
		return
	}
	r.waiting = &ask
	if wait > 0 {
		in.later(wait, func() {
			if r.waiting == &ask {
				in.read(r, ask)
			}
		})
	}
}

// watch holds every attempt on a batch to the first: the same records, clock and seed.
func (in *ingress) watch(e flow.Send) {
	b, isBatch := e.Message.(*message.Batch)
	if !isBatch {
		return
	}
	sum := mix(uint64(b.Header.Clock)^b.Header.Seed) ^ uint64(crc32.ChecksumIEEE(b.Records))
	if first, again := in.sent[b.Seq]; again && first != sum {
		in.failf("batch %d is not what it was when it was first sent", b.Seq)
	}
	in.sent[b.Seq] = sum
	in.record(sum, b.Epoch, uint64(in.named(e.To).index))
}

func (in *ingress) survey() flow.Surveyed {
	// Silence is counted in pings, which a frozen host does not send.
	passed := min(in.now-in.seenAt, 500*time.Millisecond)
	in.seenAt = in.now
	for i, h := range in.hosts {
		seen := &in.seen[i]
		switch {
		case in.reaches(h):
			*seen = flow.Host{Pong: message.Pong{Incarnation: h.life, Draining: h.draining}}
		case seen.Silence == 0:
			seen.Silence = 1
		default:
			seen.Silence += passed
		}
		seen.Name = h.name
		seen.CPU = 1
		seen.Alive = seen.Silence < 5*time.Second
	}
	return flow.Surveyed{Hosts: slices.Clone(in.seen[:len(in.hosts)]), Hop: profiler.HopCost{PerMessage: 50e-6}}
}

func (in *ingress) prepareHost(e flow.Prepare) {
	to := in.named(e.Host)
	var k *worker
	var life uint64
	in.call(to, func(reply func(error)) {
		var err error
		k, err = to.prepare(e)
		life = to.life
		to.later(in.upTo(in.prepareTime), func() { reply(err) })
	}, func(err error) {
		prepared := flow.Prepared{Host: e.Host, Epoch: e.Epoch, Err: err}
		if err == nil {
			in.seen[to.index].Incarnation = life
			prepared.Incarnation = life
			prepared.Marks = k.marks
		}
		in.step(prepared)
	})
}

func (in *ingress) onRejects(epoch uint64, job func(*file[string]) error) {
	in.rejectsAt = max(in.rejectsAt, in.now) + in.upTo(in.diskDelay)
	in.later(in.rejectsAt-in.now, func() {
		if !in.exited {
			err := job(&in.disk.rejects)
			in.step(flow.RejectsWritten{Epoch: epoch, Mark: saved.Rejects{Path: "rejected", Size: int64(len(in.disk.rejects.items))}, Err: err})
		}
	})
}

func (in *ingress) setAside(file *file[string], e flow.SetAside) error {
	if in.diskFull {
		return errDiskFull
	}
	for _, r := range e.Rejections {
		file.items = append(file.items, r.Record)
	}
	return nil
}

// gather asks the homes for their snapshots, one after another.
func (in *ingress) gather(e flow.Gather) {
	var gathered flow.Gathered
	over := false
	finish := func(err error) {
		if !over {
			over = true
			gathered.Err = err
			in.step(gathered)
		}
	}
	in.cancelGather = func() { finish(errors.New("cancelled")) }
	var next func()
	next = func() {
		if len(gathered.Snapshots) == len(e.Snapshots) {
			finish(nil)
			return
		}
		held := e.Snapshots[len(gathered.Snapshots)]
		home := in.named(held.Host)
		var chunk saved.Chunk
		in.call(home, func(reply func(error)) {
			home.later(in.upTo(in.gatherTime), func() {
				if k := home.working(e.ID.Epoch); k != nil && k.snapshots[held.Step].after == e.ID {
					chunk = k.snapshots[held.Step].chunk
					reply(nil)
				} else {
					reply(errors.New("the host has no such snapshot"))
				}
			})
		}, func(err error) {
			if err != nil || over || in.exited {
				finish(err)
				return
			}
			in.disk.chunks = append(in.disk.chunks, chunk)
			gathered.Snapshots = append(gathered.Snapshots, []saved.Chunk{chunk})
			next()
		})
	}
	next()
}

// store takes effect some time before it answers. A write that fails may have reached the disk.
func (in *ingress) store(c saved.Checkpoint) {
	in.later(in.upTo(in.diskDelay), func() {
		var err error
		if in.diskFull {
			in.note("a checkpoint met a full disk")
			err = errDiskFull
		}
		if !in.exited && (err == nil || in.chance(0.3)) {
			in.disk.rejects.synced = len(in.disk.rejects.items)
			in.disk.checkpoint = c
			in.carried[c.Stamp] = slices.Clone(in.disk.rejects.items[:min(int(c.Rejects.Size), len(in.disk.rejects.items))])
		}
		if !in.exited && err == nil {
			in.disk.chunks = slices.DeleteFunc(in.disk.chunks, func(chunk saved.Chunk) bool { return !names(c, chunk) })
		}
		in.answer(in.upTo(in.diskDelay), flow.Stored{Err: err})
	})
}

func names(c saved.Checkpoint, chunk saved.Chunk) bool {
	for _, step := range c.Steps {
		if slices.Contains(step.Snapshot, chunk) {
			return true
		}
	}
	return false
}

func (in *ingress) commit(positions []saved.Position) {
	for i, position := range positions {
		if s := in.sources[i]; s.Live && position.Mark != nil {
			told := s.positionsAt(position.Mark)
			for partition, before := range s.committed {
				told[partition] = max(told[partition], before)
			}
			s.committed = told
		}
	}
	in.answer(in.upTo(in.net.delay), flow.Committed{})
}
