package flowtest

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/sdk/abi"
)

const (
	// runners is how many stages a host runs at once.
	runners = 2
	// A step says that it has stalled after stallAfter.
	stallAfter = 100 * time.Millisecond
	// pooled is a size for which package buffer uses memory again, so that a release too early shows.
	pooled = 4 << 10
)

// worker runs a host's steps in one epoch, as package run/worker does.
type worker struct {
	*host
	flow.Prepare
	// seat is the host of its ingress.
	seat    *host
	gate    *gate.Gate
	ended   bool
	running int
	marks   map[int][]byte
	states  []state
	// snapshots has each stateful step's latest.
	snapshots []snapshot
	// holders has an entry for each step, which is nil unless it is keyed and may run here.
	holders []*holder
}

type snapshot struct {
	after message.ID
	chunk saved.Chunk
}

func valueOf(record []byte) uint64 { return binary.LittleEndian.Uint64(record) }

func appendValue(records abi.Records, origin uint32, v uint64, padding int) abi.Records {
	records = binary.LittleEndian.AppendUint64(records, uint64(origin)<<32|uint64(8+padding))
	return append(binary.LittleEndian.AppendUint64(records, v), make([]byte, padding)...)
}

// prepare returns the worker of an epoch, and starts it unless it runs.
func (h *host) prepare(p flow.Prepare) (*worker, error) {
	if h.worker != nil && h.worker.Epoch > p.Epoch || h.outdated(p.Epoch) {
		return nil, errors.New("the application has moved on to a later epoch")
	}
	if k := h.working(p.Epoch); k != nil {
		return k, nil
	}
	n := len(p.Deployment.Steps)
	k := &worker{host: h, Prepare: p, marks: map[int][]byte{}, states: make([]state, n), snapshots: make([]snapshot, n), holders: make([]*holder, n)}
	k.seat = h.seats[flow.TermOf(p.Epoch)]
	config := gate.Config{Ingress: k.seat.name, Next: p.From.Next, QueueBytes: h.queueBytes}
	for i, step := range p.Deployment.Steps {
		kind := gate.Stateless
		switch {
		case !slices.Contains(p.Steps, i):
			kind = gate.Absent
		case step.Sink != nil:
			kind = gate.Sink
		case step.Keyed != nil && p.Homes[i] == h.name:
			kind = gate.Keyed
		case step.Keyed != nil:
			kind = gate.Absent
		case step.Stateful:
			kind = gate.Stateful
		}
		config.Steps = append(config.Steps, gate.Step{Kind: kind, Parent: step.Parent})
		for _, chunk := range p.From.Steps[step.ID].Snapshot {
			if (kind == gate.Stateful || kind == gate.Keyed) && !slices.Contains(k.seat.store.chunks, chunk) {
				return nil, errors.New("the ingress has no such chunk")
			}
			_, _ = binary.Decode(chunk.ID[:], binary.LittleEndian, &k.states[i])
		}
	}
	for _, i := range p.Steps {
		if p.Deployment.Steps[i].Keyed == nil {
			continue
		}
		if err := k.openKeyed(i, config.Ingress); err != nil {
			h.failf("%v", err)
		}
	}
	if h.worker != nil {
		h.worker.ended = true
	}
	for i, step := range config.Steps {
		if step.Kind != gate.Sink {
			continue
		}
		if err := k.openSink(i); err != nil {
			return nil, err
		}
	}
	k.gate = gate.New(config)
	h.worker = k
	return k, nil
}

// work goes on after a while, unless the epoch has ended.
func (k *worker) work(took time.Duration, then func()) {
	k.later(took, func() {
		if !k.ended {
			then()
		}
	})
}

func (k *worker) accept(b *message.Batch) bool {
	if !k.gate.Has(b) {
		return false
	}
	k.apply(k.gate.Accept(b))
	return true
}

func (k *worker) notice(n *message.Notice) {
	switch {
	case n.Topic == message.Progress:
		k.apply(k.gate.Progress(n.Seq))
	case n.Topic == message.Ended:
		k.ended = true
	case n.Topic == message.Unprepared && k.host != k.seat:
		k.send(k.seat.name, n)
	}
}

func (k *worker) apply(effects gate.Effects) {
	for _, e := range effects.Send {
		k.send(e.To, e.Message)
	}
	for _, sink := range effects.Sinks {
		k.work(0, func() { k.write(k.gate.TakeGroup(sink), 0) })
	}
	for _, step := range effects.Keyed {
		k.work(0, k.holders[step].home.take)
	}
	for k.running < runners && k.gate.Ready() > 0 {
		k.running++
		k.run(k.gate.TakeStage())
	}
}

func (k *worker) run(b *message.Batch) {
	step, out := k.Deployment.Steps[b.Step], *b
	op, s := operator(step.Service), &k.states[b.Step]
	visit := message.Visit{Step: b.Step, Host: k.name, Snapshot: step.Stateful && b.Handling&message.Snapshot != 0}
	out.Records, out.Buffer = buffer.New(pooled)
	var values []uint64
	emit := func(origin uint32) {
		for _, v := range values {
			out.Records = appendValue(out.Records, origin, v, 0)
		}
		visit.Out += len(values)
	}
	for origin, record := range b.Records.All() {
		var rejected bool
		values, rejected = op.apply(s, valueOf(record), values[:0])
		emit(origin)
		if rejected {
			visit.Rejected = append(visit.Rejected, message.Rejected{Origin: origin, Bytes: nameOf(valueOf(record))})
		}
		visit.In++
	}
	if b.Header.Flags&abi.EndOfInput != 0 {
		values = op.flush(s, values[:0])
		emit(abi.NoOrigin)
	}
	b.Buffer.Release()
	visit.CPU = 20*time.Microsecond + time.Duration(visit.In)*k.recordCost
	out.Header.Count = uint32(visit.Out)
	out.Trail = b.Trail.With(visit)
	k.work(visit.CPU+k.upTo(visit.CPU), func() {
		k.running--
		if visit.Snapshot {
			k.snapshot(b.ID, b.Step)
		}
		k.apply(k.gate.Done(&out))
	})
}

func (k *worker) snapshot(after message.ID, step int) {
	k.snapshots[step] = snapshot{after: after}
	_, _ = binary.Encode(k.snapshots[step].chunk.ID[:], binary.LittleEndian, k.states[step])
	if k.snapshotTime > stallAfter {
		held := message.ID{Flow: after.Flow, Epoch: after.Epoch, Seq: after.Seq + 1}
		k.work(stallAfter, func() { k.send(k.seat.name, &message.Notice{ID: held, Topic: message.Stalled, Step: step}) })
	}
	k.work(k.snapshotTime, func() { k.apply(k.gate.Resume(step)) })
}

// write takes a sink's group, which has waited so long. It waits for a disk that is full.
func (k *worker) write(group []*message.Batch, waited time.Duration) {
	first := group[0]
	id := k.Deployment.Steps[first.Step].ID
	if waited == stallAfter || waited%time.Second == 0 && waited > 0 {
		k.send(k.seat.name, &message.Notice{ID: first.ID, Topic: message.Stalled, Step: first.Step})
	}
	if k.diskFull || k.deadSink == id {
		k.work(stallAfter, func() { k.write(group, waited+stallAfter) })
		return
	}
	file := k.fileOf(first.Step)
	outputs := make([]*message.Batch, len(group))
	for i, b := range group {
		visit := message.Visit{Step: b.Step, Host: k.name, CPU: time.Microsecond}
		for _, record := range b.Records.All() {
			file.items = append(file.items, valueOf(record))
			visit.In++
		}
		visit.Out = visit.In
		if b.Handling&message.Sync != 0 {
			visit.Mark = k.syncSink(id, file)
		}
		b.Buffer.Release()
		outputs[i] = &message.Batch{ID: b.ID, Step: b.Step, Handling: b.Handling, Route: b.Route, Trail: b.Trail.With(visit)}
	}
	k.work(k.upTo(k.diskDelay), func() { k.apply(k.gate.Done(outputs...)) })
}
