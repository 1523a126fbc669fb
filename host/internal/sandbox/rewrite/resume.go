package rewrite

import "slices"

// A function that Go has compiled takes the place at which to resume, keeps its stack
// pointer in a local as well as a global, and has up to 16 integer registers after that.
const (
	goPlace     = 0 // a local
	goSP        = 1 // a local
	goGlobalSP  = 0
	goRegisters = 18 // the local after the last
	// goReturnSize is that of the return address, which a caller stores below its frame.
	goReturnSize = 8
)

// goGlobals are those of every module that Go links: the stack pointer, six registers and a flag.
var goGlobals = slices.Concat([]global{{typeI32, true}}, slices.Repeat([]global{{typeI64, true}}, 6), []global{{typeI32, true}})

// goTable returns the index of the br_table with which Go starts a function, or 0 if the function does not start so.
func (f *function) goTable() int {
	if !f.loadsSP(0) || !slices.Equal(f.globals, goGlobals) {
		return 0
	}
	at := 2
	for f.list[at].plain && f.list[at].op != opIf {
		at++
	}
	if at == 2 || !f.list[at].is(opLocalGet, goPlace) || f.list[at+1].op != opBrTable {
		return 0
	}
	return at + 1
}

// loadsSP reports whether the code at an index copies the stack pointer to its local, as Go's does after each call.
func (f *function) loadsSP(at int) bool {
	return at >= 0 && at+1 < len(f.list) && f.list[at].is(opGlobalGet, goGlobalSP) && f.list[at+1].is(opLocalSet, goSP)
}

// lowersSP returns how far the code at an index lowers the stack pointer, or 0.
func (f *function) lowersSP(at int) uint32 {
	if in := f.list[at:]; len(in) > 5 && in[0].is(opLocalGet, goSP) && in[1].op == opI32Const && in[2].op == opI32Sub &&
		in[3].is(opLocalTee, goSP) && in[4].is(opGlobalSet, goGlobalSP) {
		return in[1].operand
	}
	return 0
}

// followsCall reports whether an index comes just after a call, and the branch that it takes if the stack is unwinding.
func (f *function) followsCall(at int) bool {
	return at >= 4 && f.list[at-4].calls() && f.loadsSP(at-3) && f.list[at-1].op == opBrIf
}

// startsCall reports whether the code at an index makes room for a return address. In a function
// that ends with a panic, Go puts a nop before the call that runs what was deferred.
func (f *function) startsCall(at int) bool {
	for f.list[at].op == opNop {
		at++
	}
	return f.lowersSP(at) == goReturnSize
}

// findResumable marks the pieces that a straightened function's br_table still leads to. Go's runtime resumes
// a function only at its start, after a call, or at the call that runs what was deferred.
func (f *function) findResumable(d *dispatch) []bool {
	marks := make([]bool, len(d.pieces))
	marks[d.target(0)] = true
	for i, p := range d.pieces {
		marks[i] = marks[i] || f.followsCall(p.from-1) || f.startsCall(p.from)
		for _, e := range p.exits {
			if e.piece != outside && e.piece <= i {
				marks[e.piece] = true
			}
		}
	}
	return marks
}

// narrow lets a call that resumes nothing pass the br_table at an index, and makes that trap for a piece which is not resumable.
// Most pieces then have one way in, so what the compiler knew before them still holds. With no marks, all are resumable.
func (f *function) narrow(table int, resumable []bool) {
	labels := f.labels(f.list[table])
	text := code{opBrTable}.u32(uint32(len(labels) - 1))
	for _, label := range labels {
		if resumable == nil || resumable[label] {
			text = text.u32(label + 1)
		} else {
			text = text.u32(0)
		}
	}
	f.list = slices.Replace(f.list, table, table+1,
		f.made(opI32Eqz, 0), f.made(opBrIf, labels[0]),
		f.made(opBlock, 0), f.made(opLocalGet, goPlace), f.written(opBrTable, text), f.made(opEnd, 0), f.made(opUnreachable, 0))
}
