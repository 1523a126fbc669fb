// Package rewrite checks an untrusted WebAssembly 2.0 module and rewrites it so
// that a host can interrupt it, bound its stack and tables, and save its state.
//
// It checks structure, counts and indexes. Types are left to the compiler.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Version changes whenever the output does. Caches record it.
const Version = 3

// StateLayout changes only with the order or meaning of the State globals. Snapshots
// record it, so raising it needs a migration, where raising Version costs them nothing.
const StateLayout = 1

// The names through which a host drives a rewritten module.
const (
	// HostModule is the module of the one added import. It also prefixes every added export.
	HostModule = "weir:sandbox"
	// Refuel, () -> i32, is called when fuel runs out, and returns more.
	Refuel = "refuel"
	// Stack is a mutable i32: the bytes of stack left. The host sets it before
	// each call. It is negative after a trap that recursion caused.
	Stack = HostModule + "/stack"
	// Start is the module's start function, if it had one. It no longer runs by itself.
	Start = HostModule + "/start"
	// Save must be called before the globals of the state are read.
	Save = HostModule + "/save"
	// Restore must be called after the globals of the state are written.
	Restore = HostModule + "/restore"
)

// State names the i-th of the exported globals that, with memory, hold a module's state.
func State(i int) string { return fmt.Sprintf("%s/state%d", HostModule, i) }

// Kind is what an import or export is.
type Kind byte

// The kinds, numbered as in the binary format.
const (
	Function Kind = iota
	Table
	Memory
	Global
	tag
)

func (k Kind) String() string { return [...]string{"function", "table", "memory", "global"}[k] }

// Symbol is an import or an export.
type Symbol struct {
	Module string // of an import
	Name   string
	Kind   Kind
	Type   string // of a function, such as "(i32, i32) -> (i32)"
}

// Info describes a module as it was before the rewrite.
type Info struct {
	Imports, Exports []Symbol
	// Pages is the initial size of memory.
	Pages uint32
	// States is the number of globals that State names.
	States int
	// ChangesReferences is set if the code can alter a table or a global that
	// holds a reference. Memory and State do not capture those.
	ChangesReferences bool
}

const header = "\x00asm\x01\x00\x00\x00"

type signature struct{ params, results []byte }

func (s signature) String() string {
	list := func(types []byte) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = typeNames[t]
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(s.params) + " -> " + list(s.results)
}

type global struct {
	valueType byte
	mutable   bool
}

// module is a rewrite in progress.
type module struct {
	reader
	info Info

	// The module's own index spaces, imports first.
	types              []signature
	functions          []uint32 // the type of each
	globals            []global
	tables, memories   int
	elements, segments int
	importedFunctions  int
	importedGlobals    int
	locals             uint64

	out      [sectionTag]vector
	start    *uint32
	hasCount bool              // whether there is a data count section
	names    []byte            // the content of the name section
	refs     map[uint32]uint32 // the added global that holds each function's reference
	image    []byte            // of memory, if that can stand for the data
	dropped  []droppedSegment
}

// Result is a rewritten module.
type Result struct {
	Info
	Wasm []byte
	// Outline is Wasm with a trap for the body of every function. It stands in
	// for Wasm once that is compiled, and is far quicker to decode.
	Outline []byte
	// Data, unless it is empty, is how memory starts. Outline then has no data, so that an instance need not copy it.
	Data []byte
}

// Rewrite checks and rewrites a module. An error says what is wrong and how to mend it.
func Rewrite(wasm []byte) (Result, error) {
	if err := checkHeader(wasm); err != nil {
		return Result{}, err
	}
	m := &module{reader: reader{data: wasm, pos: len(header), end: len(wasm)}, refs: map[uint32]uint32{}}
	m.readSections()
	if m.err != nil {
		return Result{}, m.err
	}
	m.addHostInterface()
	result := Result{Info: m.info, Wasm: m.encode()}
	bodies := &m.out[sectionCode]
	bodies.items = bytes.Repeat(code{}.sized(code{0, opUnreachable, opEnd}), int(bodies.n))
	if len(m.image) > 0 {
		result.Data = m.image
		m.out[sectionData] = vector{}
	}
	result.Outline = m.encode()
	return result, nil
}

func checkHeader(wasm []byte) error {
	text := bytes.TrimSpace(wasm[:min(len(wasm), 64)])
	switch {
	case bytes.HasPrefix(wasm, []byte(header)):
		return nil
	case bytes.HasPrefix(text, []byte("(")) || bytes.HasPrefix(text, []byte(";;")):
		return errors.New("this is WebAssembly text; assemble it first, with wat2wasm for one")
	case strings.HasPrefix(header, string(wasm[:min(len(wasm), len(header))])):
		return errors.New("the module is empty or cut short; build or copy it again")
	case len(wasm) < len(header) || string(wasm[:4]) != header[:4]:
		return errors.New("this is not a WebAssembly module; build one with `weir build`")
	case wasm[6] == 1:
		return errors.New("this is a WebAssembly component; build a core module, for wasip1 or wasm32-unknown-unknown instead of wasip2")
	default:
		return fmt.Errorf("WebAssembly binary version %d is unknown; build the module for version 1", wasm[4])
	}
}

func (m *module) readSections() {
	rest := sectionOrder
	for m.more() {
		id := m.byte()
		at := slices.Index(rest, id)
		switch {
		case id == sectionCustom:
		case id == sectionTag:
			m.unsupported(featureExceptions)
		case at < 0:
			m.malformed("section %d is unknown, repeated or out of order", id)
		default:
			rest = rest[at+1:]
		}
		m.sized(func() { m.readSection(id) })
	}
	if declared := m.out[sectionFunction].n; declared != m.out[sectionCode].n {
		m.malformed("%d functions have %d bodies", declared, m.out[sectionCode].n)
	}
	if m.hasCount && m.segments != int(m.out[sectionData].n) {
		m.malformed("%d data segments are declared but %d are present", m.segments, m.out[sectionData].n)
	}
}

func (m *module) encode() code {
	out := code(header)
	for _, id := range sectionOrder {
		switch {
		case id == sectionDataCount && m.hasCount:
			out = out.op(id).sized(code{}.u32(uint32(m.segments)))
		case m.out[id].n > 0:
			out = out.op(id).sized(m.out[id].encode())
		}
	}
	return out.op(sectionCustom).sized(m.encodeNames())
}

// The added import comes after the module's own, so defined functions move up by one.

func (m *module) refuel() uint32 { return uint32(m.importedFunctions) }

func (m *module) shifted(function uint32) uint32 {
	if function >= m.refuel() {
		return function + 1
	}
	return function
}

func (m *module) functionIndex() uint32 { return m.shifted(m.index("function", len(m.functions))) }
