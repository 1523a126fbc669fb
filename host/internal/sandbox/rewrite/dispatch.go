package rewrite

import "slices"

// The Go compiler makes each function resumable at any basic block:
//
//	loop
//	  block ... block
//	    local.get selector  br_table
//	  end  piece 0  end  piece 1 ...
//	end unreachable
//
// and jumps by setting the selector and branching to the loop. Every jump would
// pay for fuel and an indirect branch, and no value stays in a register.
// straighten removes most of that, without changing what any module computes.

// dispatch is a loop of that shape.
type dispatch struct {
	at        int // in the list
	selector  uint32
	labels    []uint32       // of the br_table; the last is the default
	selectors map[int]uint32 // for each piece, a value that leads to it
	pieces    []piece
	resumable []bool // by piece: whether the br_table must still lead there
}

// piece is the code between two ends of the dispatch's blocks.
type piece struct {
	from, to int // in the list
	exits    []exit
	falls    bool // whether control can run off its end
}

// exit is a branch out of a piece, with the instructions that lead up to it.
type exit struct {
	from, to int  // in the list
	op       byte // br or br_if: one of them can stand for it all
	depth    int  // blocks open within the piece
	piece    int  // the target, or outside
	label    int  // if outside: counted from just outside the loop
}

const outside = -1

// straighten sends forward jumps straight to their pieces. A function that also
// jumps backward gains a copy with real loops, used unless it is being resumed.
// table is what goTable gave.
func (f *function) straighten(table int) {
	d, ok := f.findDispatch()
	if !ok {
		if table > 0 {
			f.narrow(table, nil)
		}
		return
	}
	d.resumable = f.findResumable(d)
	var structured []instruction
	if d.jumpsBack() && len(d.pieces) <= maxPieces {
		structured = f.structure(d)
	}
	for i, p := range d.pieces {
		for _, e := range p.exits {
			if e.piece > i {
				clear(f.list[e.from:e.to]) // they now have no text
				f.list[e.from] = f.made(e.op, uint32(e.depth+e.piece-i-1))
			}
		}
	}
	if table == d.pieces[0].from-2 {
		f.narrow(table, d.resumable)
	}
	f.list = slices.Insert(f.list, d.at, structured...)
}

func (d *dispatch) jumpsBack() bool {
	for i, p := range d.pieces {
		if slices.ContainsFunc(p.exits, func(e exit) bool { return e.piece != outside && e.piece <= i }) {
			return true
		}
	}
	return false
}

func (d *dispatch) target(selector uint32) int {
	return int(d.labels[min(selector, uint32(len(d.labels)-1))])
}

// findDispatch reports whether the function's first loop has exactly the expected shape.
func (f *function) findDispatch() (*dispatch, bool) {
	at := slices.IndexFunc(f.list, func(in instruction) bool { return in.op == opLoop })
	if at < 0 || !f.list[at].plain {
		return nil, false
	}
	next := at + 1
	for f.list[next].op == opBlock && f.list[next].plain {
		next++
	}
	blocks := next - at - 1
	// The ends that are still due keep these indexes within the list.
	if blocks == 0 || f.list[next].op != opLocalGet || f.list[next+1].op != opBrTable || f.list[next+2].op != opEnd {
		return nil, false
	}
	d := &dispatch{at: at, selector: f.list[next].operand, labels: f.labels(f.list[next+1])}
	d.selectors = make(map[int]uint32, blocks)
	for value, label := range d.labels {
		d.selectors[int(label)] = uint32(value)
	}
	if int(slices.Max(d.labels)) >= blocks || len(d.selectors) < blocks || f.reads(d.selector, next+1) {
		return nil, false
	}
	for next += 3; len(d.pieces) < blocks; {
		p, ok := f.findPiece(d, next, blocks-1-len(d.pieces))
		if !ok {
			return nil, false
		}
		d.pieces, next = append(d.pieces, p), p.to+1
	}
	return d, f.list[next].op == opUnreachable
}

// reads reports whether code from the given place on could see what a jump left
// in the selector. Go reads it only as a scratch variable that it has just set.
func (f *function) reads(selector uint32, from int) bool {
	for i := from; i < len(f.list); i++ {
		if f.list[i].is(opLocalGet, selector) && (f.list[i-1].op != opI32Const || !f.list[i-2].is(opLocalSet, selector)) {
			return true
		}
	}
	return false
}

func (f *function) labels(table instruction) []uint32 {
	r := reader{data: f.text, pos: int(table.from) + 1, end: int(table.to)}
	labels := make([]uint32, r.u32()+1)
	for i := range labels {
		labels[i] = r.u32()
	}
	return labels
}

// findPiece reads the piece that starts at from, inside open of the dispatch's blocks.
func (f *function) findPiece(d *dispatch, from, open int) (p piece, ok bool) {
	p = piece{from: from, to: from, falls: true}
	for depth := 0; depth > 0 || f.list[p.to].op != opEnd; p.to++ {
		in := f.list[p.to]
		if depth == 0 && (in.op == opBr || in.op == opReturn || in.op == opUnreachable) {
			p.falls = false
		}
		switch {
		case in.opens():
			depth++
		case in.op == opEnd:
			depth--
		case in.op == opBrTable, in.op == opElse && depth == 0:
			return p, false
		case (in.op == opBr || in.op == opBrIf) && int(in.operand) >= depth:
			e, ok := f.findExit(d, p.to, depth, open)
			if !ok {
				return p, false
			}
			p.exits = append(p.exits, e)
		}
	}
	return p, true
}

func (f *function) findExit(d *dispatch, at, depth, open int) (exit, bool) {
	before, constant, set, branch := f.list[at-3], f.list[at-2], f.list[at-1], f.list[at]
	beyond := int(branch.operand) - depth - open // 0 is the loop
	switch {
	case beyond > 0:
		return exit{at, at + 1, branch.op, depth, outside, beyond - 1}, true
	case beyond < 0 || branch.op != opBr || constant.op != opI32Const || !set.is(opLocalSet, d.selector):
		return exit{}, false
	case before.op == opIf && before.plain && f.list[at+1].op == opEnd:
		return exit{at - 3, at + 2, opBrIf, depth - 1, d.target(constant.operand), 0}, true
	default:
		return exit{at - 2, at + 1, opBr, depth, d.target(constant.operand), 0}, true
	}
}
