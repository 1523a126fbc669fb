package ingress

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/sdk/abi"
)

// reader reads one source, on a goroutine of its own, a chunk for each time that it is asked.
type reader struct {
	connector.Source
	Name  string
	paced bool
	// asked has room for the one read that may be outstanding.
	asked chan flow.Read
}

func (in *Ingress) openSources(d *deployment.Deployment, term uint64, positions []saved.Position) flow.Event {
	opened := flow.Opened{Deployment: d, Term: term}
	for i, stored := range d.Inputs() {
		var from connector.Mark
		if i < len(positions) {
			from = positions[i].Mark
		}
		source, err := in.openInput(d, i, from)
		if err != nil {
			return flow.Failed{Err: fmt.Errorf("source: %w", err)}
		}
		r := &reader{Source: source, Name: stored.Label, paced: stored.Paced, asked: make(chan flow.Read, 1)}
		in.readers = append(in.readers, r)
		in.tasks.Go(func() { in.read(r) })
		opened.Inputs = append(opened.Inputs, flow.Input{
			Name: stored.Label, Live: source.Live(), Paced: stored.Paced, Endless: stored.Endless, Buffer: stored.Buffer,
		})
	}
	return opened
}

func (in *Ingress) envOf(d *deployment.Deployment, source int) connector.Env {
	env := in.Env
	env.Dir = filepath.Join(env.Dir, "source-"+strconv.Itoa(source))
	env.Log = in.Log.Logger()
	in.step(flow.Troubled{Source: source}) // What an earlier source waited out went with it.
	env.Faults = connector.NewFaults(func(fault string) { in.step(flow.Troubled{Source: source, Fault: fault}) })
	env.WantsJSON = d.WantsJSON()
	env.Metadata = len(d.Needs().Metadata) > 0 || d.Shed.ReadsMetadata()
	return env
}

func (in *Ingress) reopen(e flow.Reopen) flow.Event {
	in.closeSources()
	return in.openSources(e.Deployment, 0, e.Positions)
}

func (in *Ingress) closeSources() {
	for _, r := range in.readers {
		_ = r.Close() // Nothing more is read or committed.
	}
	in.readers = nil
}

func (in *Ingress) read(r *reader) {
	account := in.Pool.NewAccount()
	if !r.Live() {
		account.Claim(int(message.Bulk), 1)
		account.SetPatient(true)
	}
	var scratch abi.Records
	var held *buffer.Buffer
	var pipe deferral
	var classes sorter
	for {
		var ask flow.Read
		select {
		case <-in.ctx.Done():
			return
		case ask = <-r.asked:
		}
		pipe.wait(ask.Defer, in.Pool.Cores())
		capacity := ask.Bytes + ask.Bytes/8
		if cap(scratch) < capacity {
			scratch, held = buffer.New(capacity)
		}
		chunk := &connector.Chunk{Records: scratch, Room: ask.Bytes, Dropping: ask.Dropping, Lapses: ask.Lapses}
		var err error
		cpu := profiler.Process.Measure(func() { err = r.Read(in.ctx, chunk, ask.Limit) })
		if errors.Is(err, io.EOF) {
			in.step(flow.Exhausted{Input: ask.Input})
			return
		} else if err != nil {
			in.step(flow.Exhausted{Input: ask.Input, Err: err})
			return
		}
		if r.paced {
			pipe.notePaced(chunk, cpu, ask.Defer)
		} else {
			pipe.note(time.Now(), chunk, cpu)
		}
		arrived := flow.Arrived{Input: ask.Input, Chunk: chunk, CPU: cpu}
		if ask.Sort != nil {
			arrived.CPU += profiler.Process.Measure(func() { arrived.Classes = in.sort(&classes, ask, chunk) })
		}
		if len(chunk.Records) < cap(scratch)/2 {
			var fitted abi.Records
			fitted, arrived.Memory = buffer.New(len(chunk.Records))
			chunk.Records = append(fitted, chunk.Records...)
		} else {
			arrived.Memory = held
			scratch = nil
		}
		in.step(arrived)
		account.Spend(in.ctx, arrived.CPU)
	}
}
