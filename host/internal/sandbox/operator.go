package sandbox

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/scratch"
)

// Options say how to run a module. A zero field means its default.
type Options struct {
	// Config is JSON. The default is {}.
	Config []byte
	// Args are what WASI gives as the arguments, the first included.
	Args []string
	// Command applies to a module that is one.
	Command Command
	// Files can be read at /NAME. An operator that goes on from a snapshot needs the same as it had.
	Files Files
	// Timeout is the CPU time allowed for one record or hook. Starting has
	// a limit of its own, which is higher with Files, unless this is more.
	Timeout time.Duration
	// Memory bounds the guest's memory, in bytes.
	Memory int64
	// Snapshot is the state to go on from, with the config it had then. The operator takes a hold of its own.
	Snapshot chunk.List
	// Scratch takes snapshots, the journal and large outputs.
	Scratch *scratch.Space
	// Secret decides the guest's random numbers: alone while it starts, and
	// afterwards with each batch's seed and with Stage, which tells it from the others.
	Secret []byte
	Stage  string
	// TTL is how long a keyed operator keeps an untouched key. The default is for ever.
	TTL time.Duration
	// LoadsIdleSlots says that a keyed module cannot load entries into a slot that it works on.
	// What it has handed over then cannot stand in for the journal.
	LoadsIdleSlots bool
	// Weighs says that the module, if it reads metadata, finds each record's weight there or needs none.
	Weighs bool
	// Sampler, if set, is shown where the CPU goes.
	Sampler *Sampler
}

// ConfigError is a guest's refusal of its config.
type ConfigError struct{ Reason string }

func (e *ConfigError) Error() string { return e.Reason }

// Operator is a running module. One goroutine at a time may use it.
type Operator struct {
	session
	module  *Module
	options Options
	guest   *guest // nil from a fault until the next call
	journal journal
	handed  handed
	table   provenance.Table // of the batch in hand
	broken  error            // why it can no longer be used
	before  attemptStart
	head    [maxHead]byte // of the call in hand
	// warmth keeps the loads that only fetch memory from being optimised away.
	warmth byte
	// estimates says that it has cleared Sampled in a run.
	estimates bool
	// lastMemory is what a command's last run had.
	lastMemory int64

	callRecords int  // the most records in one call
	succeeded   bool // on any record, ever
	strikes     int  // of the faults since the last success
	faults      int  // their number
	outgrown    int
}

var errClosed = errors.New("the operator is closed")

// Start makes an operator, which must be closed. A refused config is a *ConfigError.
func (m *Module) Start(ctx context.Context, options Options) (*Operator, error) {
	switch {
	case options.Timeout < 0 || options.Memory < 0:
		return nil, errors.New("timeout and memory cannot be negative")
	case len(options.Config) > maxConfig:
		return nil, &ConfigError{"the config is larger than " + size(maxConfig)}
	case !m.facts.Command && (len(options.Command.Args) > 1 || options.Command.PerBatch || options.Command.WholeOutput):
		return nil, errors.New("args, per and output are for a WASI command, and this module is an operator, which takes a config")
	case options.Command.PerBatch && options.Command.WholeOutput:
		return nil, errors.New("with per: batch, output: bytes would depend on where batches are cut; leave out one of them")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !m.retain():
		return nil, errors.New("the module is closed")
	}
	o := &Operator{module: m, callRecords: math.MaxInt, options: Options{
		Config:  []byte(cmp.Or(string(options.Config), "{}")),
		Timeout: min(cmp.Or(options.Timeout, DefaultTimeout), math.MaxInt64/replaySlack),
		Memory:  cmp.Or(options.Memory, DefaultMemory),
		Command: options.Command,
		Files:   options.Files,
		Weighs:  options.Weighs && m.imports(importMeta),
		TTL:     options.TTL,

		LoadsIdleSlots: options.LoadsIdleSlots,
	}}
	o.args = options.Args
	start := o.startGuest
	if m.facts.Command {
		o.args = options.Command.Args
		start = o.startCommand
	}
	o.sampler = options.Sampler
	o.nodes = nodesOf(options.Files)
	o.hasRoot = len(options.Files) > 0
	o.keys = newRandomKeys(options.Secret, options.Stage)
	o.scratch = cmp.Or(options.Scratch, new(scratch.Space))
	o.journal.base = imageOf(options.Snapshot)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	o.meter.begin(ctx, nil)
	if err := start(); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// startGuest makes a guest in the state at which the journal begins.
func (o *Operator) startGuest() (err error) {
	if o.guest, err = o.module.instantiate(&o.session, o.options.Memory); err != nil {
		return err
	}
	if len(o.journal.base.layers) > 0 {
		return o.guest.restore(o.module.hash, &o.journal.base)
	}
	timeout := max(o.options.Timeout, o.options.Files.startTimeout())
	if err := o.guest.initialize(timeout); err != nil {
		return err
	}
	return o.guest.configure(o.options.Config, timeout)
}

func (o *Operator) discardGuest() {
	if o.guest != nil {
		o.guest.close()
		o.guest = nil
	}
}

// Snapshot returns the operator's state, for Options.Snapshot in any process. The caller holds
// the chunks, of which only those with changes since the last snapshot are new. yield is as in Input.
func (o *Operator) Snapshot(ctx context.Context, yield func(cpu time.Duration)) (chunk.List, error) {
	switch {
	case o.broken != nil:
		return nil, o.broken
	case o.module.facts.Command:
		return nil, errors.New("a command has no state")
	case o.module.facts.ChangesReferences:
		return nil, errReferences
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	o.meter.begin(ctx, yield)
	defer func() { o.meter = meter{} }()
	err := o.revive()
	if err == nil {
		err = o.rebase(true)
	}
	if err != nil {
		o.abandonBatch(err)
		return nil, err
	}
	o.journal.cost = 0
	o.journal.calls = nil // A burst may have made it large.
	chunks := o.journal.base.chunks()
	chunks.Hold()
	return chunks, nil
}

// Memory returns the size of the guest's memory, not all of which need be resident.
func (o *Operator) Memory() int64 {
	if o.guest == nil {
		return o.lastMemory
	}
	return int64(len(o.guest.memory.data))
}

// Close frees the operator. Closing it again does nothing.
func (o *Operator) Close() {
	if errors.Is(o.broken, errClosed) {
		return
	}
	o.discardGuest()
	if o.spare != nil {
		o.spare.release()
	}
	o.journal.reset()
	o.journal = journal{}
	o.handed.entries.forgetCalls()
	o.handed = handed{}
	o.broken = errClosed
	o.module.Close()
}
