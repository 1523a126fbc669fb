package rewrite

import "slices"

// wazero checks the bounds of each access to memory, unless it has checked the same 32-bit value, with an offset as high, on
// the one way there. Go's code makes nearly every address anew, so its checks cost more than its work. A sharer makes the
// accesses to the frame, and those through one register, use one value, and has the highest offset checked first.
//
// wazero still decides what to check, so nothing here bears on safety. Go's code computes the same, but that a frame or
// a straight run of accesses that reaches outside memory traps a little sooner.

// The locals that a sharer adds, counted from the first. Those before copyWords have 32 bits.
const (
	copyTo    = goRegisters // those before it hold the low half of each register
	copyFrom  = copyTo + 1
	copyWords = copyFrom + 1
)

type sharer struct {
	*function
	out   []instruction
	added uint32 // the first added local
	// frame is the size of the function's own part of the stack. The local goSP is made to point goReturnSize below it.
	frame uint32

	known    knowledge
	dead     bool
	scopes   []scope
	operands []operand // the top of the stack, as far as it is known
	// run numbers the stretches of code that have no branch or call.
	run    int
	probes []*probe
}

// knowledge is what holds of the stack pointer and the registers at a place in the code.
type knowledge [goRegisters]struct {
	// probe is the latest of the addresses that it gives.
	probe *probe
	// halved says that its low half is in its added local, and inFrame that it is goSP plus offset.
	halved, inFrame bool
	offset          uint32
}

// scope is an open block, with the ways that lead to its end.
type scope struct {
	op     byte
	entry  knowledge // of an if that has had no else
	ways   int
	latest knowledge
}

type operand struct {
	kind     operandKind
	register uint32
	// offset is a constant's value, or the distance from goSP of an address in the frame.
	offset uint32
	// room is the index in out of an empty instruction after such an address, and derived says that it is more than the stack pointer.
	room    int
	derived bool
}

type operandKind byte

const (
	unknown operandKind = iota
	smallConstant
	wholeRegister
	halfRegister
	frameAddress
)

// probe is room for a load that has one check made for several accesses.
type probe struct {
	room, run    int
	local        uint32
	first, reach uint32 // where the first access ends, and the furthest
}

// shareChecks rewrites a function of Go's, and adds the locals that it needs for that.
func (f *function) shareChecks(locals *vector) {
	f.list = slices.DeleteFunc(f.list, func(in instruction) bool { return in.from == in.to })
	s := sharer{function: f, out: make([]instruction, 0, 2*len(f.list)), added: uint32(f.variables), scopes: []scope{{op: opBlock}}}
	for i := range f.list {
		s.frame = max(s.frame, min(f.lowersSP(i), maxOffset))
	}
	for i := 0; i < len(f.list); {
		i += s.take(i)
	}
	for _, p := range s.probes {
		if p.reach > p.first {
			s.out[p.room] = f.written(opNop, code{}.with(opLocalGet, p.local).access(opI32Load8U, p.reach-1).op(opDrop))
		}
	}
	f.list = slices.DeleteFunc(s.out, func(in instruction) bool { return in.from == in.to })
	locals.add(code{copyWords, typeI32})
	locals.add(code{maxInlined / 8, typeI64})
	f.variables += copyWords + maxInlined/8
}

// take rewrites one or more instructions from an index on, and returns how many.
func (s *sharer) take(i int) int {
	switch in := s.list[i]; {
	case s.pushesReturn(i):
		s.write(code{}.with(opLocalGet, goSP).with(opGlobalSet, goGlobalSP).with(opLocalGet, goSP))
		s.out = append(s.out, s.list[i+6])
		s.reach(goSP, goReturnSize, true)
		s.out = append(s.out, s.list[i+7])
		return 8
	case in.op == opI32Const && s.inlines(in.operand, s.list[i+1]):
		return 2
	case in.op == opEnd && s.followsCall(i) && s.scopes[len(s.scopes)-1].op == opIf:
		// It has panicked on a nil pointer, or asked for a larger stack. Neither returns but by unwinding.
		s.control(s.made(opUnreachable, 0))
		s.control(in)
	case in.op <= opCallIndirect:
		s.control(in)
	case in.op >= opLocalGet && in.op <= opLocalTee:
		s.local(in)
	case in.op >= opFirstAccess && in.op <= opLastAccess:
		s.access(in)
	default:
		s.compute(in)
	}
	return 1
}

// pushesReturn reports whether the code at an index stores a return address, and next uses goSP when it loads it after the call.
func (s *sharer) pushesReturn(at int) bool {
	in := s.list[at:]
	if len(in) < 8 || s.lowersSP(at) != goReturnSize || !in[5].is(opLocalGet, goSP) || in[6].op != opI64Const || !in[7].is(opI64Store, 0) {
		return false
	}
	for i := 8; i < min(len(in), 16); i++ {
		if op := in[i].op; op <= opCallIndirect || op >= opLocalGet && op <= opLocalTee && in[i].operand == goSP {
			return in[i].calls() && s.loadsSP(at+i+1)
		}
	}
	return false
}

func (s *sharer) write(text code) { s.out = append(s.out, s.written(opNop, text)) }

// leaveRoom adds an instruction with no text, and returns its index.
func (s *sharer) leaveRoom() int {
	s.out = append(s.out, instruction{op: opNop})
	return len(s.out) - 1
}

func (s *sharer) push(o operand) { s.operands = append(s.operands, o) }

func (s *sharer) pop() (o operand) {
	if last := len(s.operands) - 1; last >= 0 {
		o = s.operands[last]
		s.operands = s.operands[:last]
	}
	return o
}

func (s *sharer) control(in instruction) {
	s.out = append(s.out, in)
	s.operands = s.operands[:0]
	s.run++
	switch in.op {
	case opBlock, opIf, opLoop:
		s.scopes = append(s.scopes, scope{op: in.op, entry: s.known})
		if in.op == opLoop {
			s.known = knowledge{}
		}
	case opElse:
		s.leadTo(0)
		inner := &s.scopes[len(s.scopes)-1]
		inner.op = opBlock
		s.known = inner.entry
		s.dead = false
	case opEnd:
		s.end()
	case opBr, opBrIf:
		s.leadTo(in.operand)
	case opBrTable:
		s.known = knowledge{}
		for _, label := range s.labels(in) {
			s.leadTo(label)
		}
	}
	s.dead = s.dead || in.op == opBr || in.op == opBrTable || in.op == opReturn || in.op == opUnreachable
}

// leadTo notes a branch. One to a loop leads to its start, where nothing is known.
func (s *sharer) leadTo(label uint32) {
	if to := &s.scopes[len(s.scopes)-1-int(label)]; !s.dead && to.op != opLoop {
		to.ways++
		to.latest = s.known
	}
}

func (s *sharer) end() {
	s.leadTo(0)
	inner := &s.scopes[len(s.scopes)-1]
	s.scopes = s.scopes[:len(s.scopes)-1]
	switch inner.op {
	case opLoop:
		return
	case opIf:
		inner.ways++
		inner.latest = inner.entry
	}
	s.dead = inner.ways == 0
	s.known = inner.latest
	if inner.ways > 1 {
		s.known = knowledge{}
	}
}

func (s *sharer) local(in instruction) {
	r := in.operand
	if in.op != opLocalGet {
		s.set(r, s.pop())
	}
	switch {
	case r != goSP:
		s.out = append(s.out, in)
	case in.op != opLocalGet:
		s.write(code{}.i32(goReturnSize).op(opI32Sub).with(opLocalSet, goSP))
	}
	switch {
	case in.op == opLocalSet:
	case r == goSP:
		s.write(code{}.with(opLocalGet, goSP).i32(goReturnSize).op(opI32Add))
		s.push(operand{kind: frameAddress, offset: goReturnSize, room: s.leaveRoom()})
	case r == goPlace || r >= goRegisters:
		s.push(operand{})
	case s.known[r].inFrame:
		s.push(operand{kind: frameAddress, offset: s.known[r].offset, room: s.leaveRoom(), derived: true})
	default:
		s.push(operand{kind: wholeRegister, register: r})
	}
}

// set forgets what rested on a local's old value.
func (s *sharer) set(r uint32, value operand) {
	if r >= goRegisters {
		return
	}
	if len(s.operands) > maxOperands {
		s.operands = s.operands[:0]
	}
	for i, o := range s.operands {
		if o.register == r || r == goSP && o.kind == frameAddress {
			s.operands[i] = operand{}
		}
	}
	s.known[r] = knowledge{}[r]
	if r != goSP {
		s.known[r].inFrame = value.kind == frameAddress
		s.known[r].offset = value.offset
		return
	}
	for i := range s.known {
		s.known[i].inFrame = false
	}
}

// accessSizes has the bytes that each load and store takes, from opFirstAccess on.
var accessSizes = [...]uint32{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

func (s *sharer) access(in instruction) {
	if in.op >= opFirstStore {
		s.pop()
	}
	address, end := s.pop(), in.operand+accessSizes[in.op-opFirstAccess]
	switch {
	case in.operand > maxOffset:
	case address.kind == halfRegister:
		s.reach(address.register, end, false)
	case address.kind == frameAddress:
		s.out[address.room] = s.written(opNop, code{opDrop}.with(opLocalGet, goSP))
		s.reachFrame(address, end)
		in = s.written(in.op, code{}.access(in.op, address.offset+in.operand))
	}
	s.out = append(s.out, in)
	if in.op < opFirstStore {
		s.push(operand{})
	}
}

// reachFrame is reach for an address in the frame. An index into an array there may be guarded by a branch, and lie beyond it.
func (s *sharer) reachFrame(address operand, size uint32) {
	end := address.offset + size
	s.reach(goSP, end, !address.derived || end <= goReturnSize+s.frame)
}

// reach notes an access through a register, which ends at an offset. certain says that it is in memory even if a branch passes it by.
func (s *sharer) reach(r, end uint32, certain bool) {
	if p := s.known[r].probe; p != nil && (end <= p.reach || certain || p.run == s.run) {
		p.reach = max(p.reach, end)
		return
	}
	p := &probe{room: s.leaveRoom(), run: s.run, local: s.added + r, first: end, reach: end}
	if r == goSP {
		p.local = goSP
	}
	s.known[r].probe = p
	s.probes = append(s.probes, p)
}
