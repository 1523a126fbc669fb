package rewrite

// This file is how a sharer follows, and shortens, the instructions that only compute.

func (s *sharer) compute(in instruction) {
	switch op := in.op; {
	case op == opI32Wrap:
		s.wrap(in, s.pop())
		return
	case op == opI32Eqz || op == opI64Eqz:
		s.negate(in)
		s.pop()
		s.push(operand{})
		return
	case op == opI64ExtendU:
		if o := s.pop(); o.kind == frameAddress {
			s.push(o)
		} else {
			s.push(operand{})
		}
	case op == opI64Add:
		s.add(s.pop(), s.pop())
	case op == opI64Const && in.operand <= maxOffset, op == opI32Const && in.operand <= maxOffset:
		s.push(operand{kind: smallConstant, offset: in.operand})
	case op >= opI32Const && op <= opF64Const, op == opGlobalGet:
		s.push(operand{})
	case op >= opFirstNumeric && op <= opLastNumeric:
		if !isUnary(op) {
			s.pop()
		}
		s.pop()
		s.push(operand{})
	case op == opSelect:
		s.pop()
		s.pop()
		s.pop()
		s.push(operand{})
	default:
		s.operands = s.operands[:0]
		s.run++ // It may be memory.grow.
	}
	s.out = append(s.out, in)
}

// isUnary takes a numeric instruction other than eqz.
func isUnary(op byte) bool {
	const i32Clz, i32Popcnt, i64Clz, i64Popcnt, f32Abs, f32Sqrt, f64Abs, f64Sqrt = 0x67, 0x69, 0x79, 0x7b, 0x8b, 0x91, 0x99, 0x9f
	return op >= i32Clz && op <= i32Popcnt || op >= i64Clz && op <= i64Popcnt ||
		op >= f32Abs && op <= f32Sqrt || op >= f64Abs && op <= f64Sqrt || op >= opI32Wrap
}

func (s *sharer) add(right, left operand) {
	if sum := left.offset + right.offset; left.kind == frameAddress && right.kind == smallConstant && sum <= maxOffset {
		s.push(operand{kind: frameAddress, offset: sum, derived: true})
	} else {
		s.push(operand{})
	}
}

// undo takes back the last instruction if it is op.
func (s *sharer) undo(op byte) bool {
	last := len(s.out) - 1
	if s.out[last].op != op {
		return false
	}
	s.out = s.out[:last]
	return true
}

// wrap takes the low half of an operand, and only once for each value of a register.
func (s *sharer) wrap(in instruction, o operand) {
	if !s.undo(opI64ExtendU) {
		s.out = append(s.out, in)
	}
	switch r := o.register; {
	case o.kind == frameAddress:
		o.room = s.leaveRoom()
	case o.kind != wholeRegister:
		o = operand{}
	case s.known[r].halved:
		s.write(code{opDrop}.with(opLocalGet, s.added+r))
		o.kind = halfRegister
	default:
		s.write(code{}.with(opLocalTee, s.added+r))
		s.known[r].halved = true
		o.kind = halfRegister
	}
	s.push(o)
}

// opposites has, for each comparison of integers from eq on, the place of the one that holds when it does not.
var opposites = [...]byte{1, 0, 8, 9, 6, 7, 4, 5, 2, 3}

// negate folds an eqz into the comparison before it, which wazero can then join with a branch.
func (s *sharer) negate(in instruction) {
	if in.op == opI64Eqz && !s.undo(opI64ExtendU) {
		s.out = append(s.out, s.written(opI64Const, code{opI64Const, 0}), s.made(opI64Eq, 0))
		return
	}
	last := &s.out[len(s.out)-1]
	for _, eq := range []byte{opI32Eq, opI64Eq} {
		if place := int(last.op - eq); place < len(opposites) {
			*last = s.made(eq+opposites[place], 0)
			return
		}
	}
	s.out = append(s.out, s.made(opI32Const, 0), s.made(opI32Eq, 0))
}

// inlines rewrites a copy or a clearing of a few words, for which wazero would call a function, and reports whether in is one.
func (s *sharer) inlines(size uint32, in instruction) bool {
	if size < 8 || size > maxInlined || len(s.operands) == 0 {
		return false
	}
	copies := in.is(opMisc, miscMemoryCopy)
	if !copies && (!in.is(opMisc, miscMemoryFill) || s.operands[len(s.operands)-1] != operand{kind: smallConstant}) {
		return false
	}
	from, fromOffset := s.base(s.pop(), copyFrom, size)
	to, toOffset := s.base(s.pop(), copyTo, size)
	// The highest word goes first, and may overlap the next. All are loaded before any is stored.
	var loads, stores code
	for word := (size + 7) / 8; word > 0; word-- {
		offset, local := min(8*word, size)-8, s.added+copyWords+word-1
		stores = stores.with(opLocalGet, to)
		if copies {
			loads = loads.with(opLocalGet, from).access(opI64Load, fromOffset+offset).with(opLocalSet, local)
			stores = stores.with(opLocalGet, local)
		} else {
			stores = stores.op(opI64Const, 0)
		}
		stores = stores.access(opI64Store, toOffset+offset)
	}
	s.write(append(loads, stores...))
	s.out[len(s.out)-1].extra = in.extra
	return true
}

// base takes the address of some bytes off the stack, and returns a local and an offset that give it.
func (s *sharer) base(address operand, spare, size uint32) (local, offset uint32) {
	s.write(code{}.with(opLocalSet, s.added+spare))
	switch address.kind {
	case frameAddress:
		s.reachFrame(address, size)
		return goSP, address.offset
	case halfRegister:
		s.reach(address.register, size, false)
		return s.added + address.register, 0
	default:
		return s.added + spare, 0
	}
}
