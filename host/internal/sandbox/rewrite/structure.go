package rewrite

import "slices"

// structurer lays a dispatch's pieces out as nested blocks and loops, by their
// dominator tree. A piece comes just after the end of a block that holds every
// jump forward to it, and opens a loop that holds every jump back.
type structurer struct {
	*function
	*dispatch
	nodes  []node // by piece
	order  []int  // the pieces that can be reached, in reverse postorder
	nested int    // blocks open in the copy
	copy   []instruction
}

type node struct {
	visited      bool
	rank         int // in order
	predecessors []int
	dominator    int
	children     []int // that it dominates directly, by rank
	heads        bool  // whether a jump leads back to it
	block, loop  int   // how deeply nested its labels are
}

// structure returns code to put before d's loop. When the selector is 0 it does
// the loop's work, or part of it, and otherwise nothing.
func (f *function) structure(d *dispatch) []instruction {
	s := structurer{function: f, dispatch: d, nodes: make([]node, len(d.pieces))}
	entry := d.target(0)
	s.visit(entry)
	slices.Reverse(s.order)
	for rank, i := range s.order {
		s.nodes[i].rank = rank
	}
	s.findDominators()
	s.add(opLocalGet, d.selector)
	s.add(opI32Eqz, 0)
	s.add(opIf, 0)
	s.place(entry)
	s.add(opEnd, 0)
	return s.copy
}

func (s *structurer) visit(i int) {
	s.nodes[i].visited = true
	follow := func(next int) {
		s.nodes[next].predecessors = append(s.nodes[next].predecessors, i)
		if !s.nodes[next].visited {
			s.visit(next)
		}
	}
	for _, e := range s.pieces[i].exits {
		if e.piece != outside {
			follow(e.piece)
		}
	}
	if s.pieces[i].falls && i+1 < len(s.pieces) {
		follow(i + 1)
	}
	s.order = append(s.order, i)
}

// findDominators needs only one pass, since it considers only forward jumps.
func (s *structurer) findDominators() {
	for _, i := range s.order[1:] {
		n, dominator := &s.nodes[i], outside
		for _, p := range n.predecessors {
			if s.nodes[p].rank >= n.rank {
				continue
			}
			if dominator == outside {
				dominator = p
			}
			dominator = s.commonDominator(dominator, p)
		}
		n.dominator = dominator
		s.nodes[dominator].children = append(s.nodes[dominator].children, i)
	}
	for _, i := range s.order {
		for _, p := range s.nodes[i].predecessors {
			s.nodes[i].heads = s.nodes[i].heads || s.dominates(i, p)
		}
	}
}

func (s *structurer) dominates(a, b int) bool { return s.commonDominator(a, b) == a }

func (s *structurer) commonDominator(a, b int) int {
	for a != b {
		if s.nodes[a].rank < s.nodes[b].rank {
			a, b = b, a
		}
		a = s.nodes[a].dominator
	}
	return a
}

func (s *structurer) add(op byte, operand uint32) {
	in := s.made(op, operand)
	if s.copy = append(s.copy, in); in.opens() {
		s.nested++
	} else if op == opEnd {
		s.nested--
	}
}

// place adds piece i and all that it dominates. Control never runs off the end.
func (s *structurer) place(i int) {
	n := &s.nodes[i]
	if n.heads {
		s.add(opLoop, 0)
		n.loop = s.nested
	}
	for _, child := range slices.Backward(n.children) {
		s.add(opBlock, 0)
		s.nodes[child].block = s.nested
	}
	s.copyPiece(i)
	for _, child := range n.children {
		s.add(opEnd, 0)
		s.place(child)
	}
	if n.heads {
		s.add(opEnd, 0)
	}
}

func (s *structurer) copyPiece(i int) {
	p := s.pieces[i]
	next := p.from
	for _, e := range p.exits {
		s.copy, next = append(s.copy, s.list[next:e.from]...), e.to
		s.jump(i, e)
	}
	s.copy = append(s.copy, s.list[next:p.to]...)
	switch {
	case !p.falls:
	case i+1 < len(s.pieces):
		s.jump(i, exit{op: opBr, piece: i + 1})
	default:
		s.add(opUnreachable, 0)
	}
}

func (s *structurer) jump(from int, e exit) {
	branch := func(op byte, level int) { s.add(op, uint32(e.depth+s.nested-level)) }
	switch {
	case e.piece == outside:
		branch(e.op, -e.label)
	case s.nodes[e.piece].rank > s.nodes[from].rank:
		branch(e.op, s.nodes[e.piece].block)
	case s.dominates(e.piece, from):
		branch(e.op, s.nodes[e.piece].loop)
	default: // a loop with two ways in has no structured form, so the original takes over
		if e.op == opBrIf {
			s.add(opIf, 0)
			defer s.add(opEnd, 0)
		}
		s.resumable[e.piece] = true
		s.add(opI32Const, s.selectors[e.piece])
		s.add(opLocalSet, s.selector)
		branch(opBr, 1)
	}
}
