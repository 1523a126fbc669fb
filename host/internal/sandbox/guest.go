package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox/rewrite"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
)

// session is what outlasts the guests that an operator uses up.
type session struct {
	meter   meter
	console console
	output  output
	keys    randomKeys
	args    []string
	scratch *scratch.Space
	sampler *Sampler // may be nil
	// usedMeta has the names that a guest gave to use_meta as it started.
	usedMeta []string
	// timeRules are those that it gave to use_event_time.
	timeRules *TimeRules

	nodes   []node
	hasRoot bool
	streams streams
	// spare is the memory of a command's last run, which is cheaper to clear than to map again.
	spare *memory
}

func (s *session) takeMemory(initial, limit int64) (*memory, error) {
	m := s.spare
	if m == nil {
		return newMemory(initial, limit)
	}
	s.spare = nil
	m.renew(initial)
	return m, nil
}

// guest is one instance of a program. After any error it can only be closed.
type guest struct {
	*session
	facts   *facts
	ctx     context.Context // leads host functions back here
	module  api.Module
	memory  *memory
	initial *initialMemory
	stack   api.MutableGlobal
	world   world
	watch   watch
	// fed says that it is past starting. seed and table are then those of the current call.
	fed   bool
	seed  uint64
	table provenance.Table

	descriptors []descriptor
	missed      string // the last file that it did not find

	buffer, process, state api.Function
	input                  uint32 // the address of the current call's input
	values                 [2]uint64
}

var guestConfig = wazero.NewModuleConfig().WithName("").WithStartFunctions()

// instantiate makes a guest, and runs none of its code.
func (p *program) instantiate(s *session, limit int64) (*guest, error) {
	initial, limit := int64(p.facts.Pages)*pageSize, min(limit, maxMemory)
	if initial > limit {
		return nil, fmt.Errorf("the module starts with %s of memory, over the stage's limit of %s; raise `memory`", size(initial), size(limit))
	}
	memory, err := s.takeMemory(initial, limit)
	if err != nil {
		return nil, fmt.Errorf("reserving %s of memory: %w", size(limit), err)
	}
	g := &guest{session: s, facts: &p.facts, memory: memory, initial: p.initial, descriptors: s.firstDescriptors()}
	g.ctx = context.WithValue(context.Background(), guestKey{}, g)
	g.module, err = p.runtime.InstantiateModule(experimental.WithMemoryAllocator(g.ctx, memory), p.compiled, guestConfig)
	if err != nil {
		memory.release()
		return nil, fmt.Errorf("the module cannot be instantiated; build it again: %w", err)
	}
	if err := p.initial.adopt(memory.data); err != nil {
		g.close()
		return nil, fmt.Errorf("mapping the module's data: %w", err)
	}
	g.stack = g.global(rewrite.Stack)
	g.buffer, g.process = g.module.ExportedFunction(exportBuffer), g.module.ExportedFunction(exportProcess)
	if p.facts.Keyed {
		g.state = g.module.ExportedFunction(exportState)
	}
	return g, nil
}

func (g *guest) global(name string) api.MutableGlobal {
	global, _ := g.module.ExportedGlobal(name).(api.MutableGlobal)
	return global
}

func (g *guest) close() {
	_ = g.module.Close(g.ctx) // it holds no files
	g.memory.release()
}

// recycle closes the guest, and leaves a small memory for the session's next.
func (g *guest) recycle() {
	if len(g.memory.data) > maxSpare {
		g.close()
		return
	}
	_ = g.module.Close(g.ctx) // it holds no files
	g.spare = g.memory
}

// call runs a function of at most two parameters and one result.
func (g *guest) call(f api.Function, limit watch, a, b uint32) (uint32, error) {
	g.watch, g.memory.refused = limit, false
	g.values = [2]uint64{uint64(a), uint64(b)}
	g.stack.Set(maxStack)
	g.console.beginCall()
	if g.sampled() {
		g.sampler.resume()
		defer g.sampler.pause()
	}
	err := f.CallWithStack(g.ctx, g.values[:])
	g.console.endCall()
	if err != nil {
		return 0, g.explain(err)
	}
	return uint32(g.values[0]), nil
}

// checkpoint runs whenever the guest calls the host, as it must for fuel.
func (g *guest) checkpoint() {
	if !g.meter.due() {
		return
	}
	used, err := g.meter.check()
	if err != nil {
		panic(interruption{err})
	}
	var cursor uint32
	if g.watch.records > 0 {
		cursor = le.Uint32(g.memory.data[g.input+abi.OffsetCursor:])
	}
	if g.watch.expired(used, cursor) {
		f := hang(g.watch.limit)
		f.cursor = g.watch.cursor
		panic(f)
	}
}

// view returns part of the guest's memory. It is valid until the guest runs again.
func (g *guest) view(address, length uint32) ([]byte, error) {
	end := uint64(address) + uint64(length)
	if end > uint64(len(g.memory.data)) {
		return nil, faultf("gave the host a pointer outside its memory (%d bytes at %#x)", length, address)
	}
	return g.memory.data[address:end], nil
}

// bytes is view for host functions.
func (g *guest) bytes(address, length uint32) []byte {
	b, err := g.view(address, length)
	if err != nil {
		panic(err)
	}
	return b
}

// run calls an export that takes nothing, if it exists. A fault becomes a plain error.
func (g *guest) run(name string, timeout time.Duration) (uint32, error) {
	f := g.module.ExportedFunction(name)
	if f == nil {
		return 0, nil
	}
	result, err := g.call(f, watch{limit: timeout}, 0, 0)
	if failure, ok := errors.AsType[*fault](err); ok {
		return 0, fmt.Errorf("the module failed as it started: %s", failure.detailed())
	}
	return result, err
}

func (g *guest) ask(name string) (uint32, error) { return g.run(name, DefaultTimeout) }

func (g *guest) initialize(timeout time.Duration) error {
	if _, err := g.run(rewrite.Start, timeout); err != nil {
		return err
	}
	_, err := g.run(exportInitialize, timeout)
	return err
}

// allocate asks the guest where the next call's input goes.
func (g *guest) allocate(length int, timeout time.Duration) ([]byte, error) {
	var err error
	if g.input, err = g.call(g.buffer, watch{limit: timeout}, uint32(length), 0); err != nil {
		return nil, err
	}
	if g.input == 0 && g.memory.refused {
		return nil, g.explain(faultf("%s returned null", exportBuffer))
	}
	return g.view(g.input, uint32(length))
}

// submit calls f on the input, and takes a result other than 0 as a fault.
func (g *guest) submit(f api.Function, length int, limit watch) error {
	status, err := g.call(f, limit, g.input, uint32(length))
	if err == nil && status != 0 {
		return g.explain(&fault{cause: refused, reason: fmt.Sprintf("failed with status %d and gave no reason", int32(status))})
	}
	return err
}

func (g *guest) configure(config []byte, timeout time.Duration) error {
	input, err := g.allocate(len(config), timeout)
	if err == nil {
		copy(input, config)
		err = g.submit(g.module.ExportedFunction(exportConfigure), len(config), watch{limit: timeout})
	}
	switch f, ok := errors.AsType[*fault](err); {
	case !ok:
		return err
	case f.cause == refused:
		return &ConfigError{f.reason}
	default:
		return fmt.Errorf("the module failed on its config: %s", f.detailed())
	}
}

// feed makes one call of weir_process. head is the batch's header and, for a
// keyed module, the keyed one. It is returned as the guest left it, in the guest's memory.
func (g *guest) feed(head []byte, records abi.Records, table provenance.Table, timeout time.Duration) ([]byte, error) {
	h := abi.ReadHeader(head)
	g.world.enter(h)
	g.fed = true
	g.seed = h.Seed
	g.table = table
	defer func() { g.table = nil }()
	length := len(head) + len(records)
	input, err := g.allocate(length, max(timeout, DefaultTimeout))
	if err != nil {
		return nil, err
	}
	copy(input[copy(input, head):], records)
	g.output.beginCall(h.Count)
	err = g.submit(g.process, length, watch{limit: timeout, records: h.Count})
	g.output.open = false
	return g.memory.data[g.input:][:len(head)], err
}
