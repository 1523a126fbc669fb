package rewrite

import (
	"math"
	"slices"
)

// readInstruction checks the next instruction and adds it to the list.
func (f *function) readInstruction() {
	in := instruction{from: int32(len(f.text)), op: f.byte()}
	switch op := in.op; {
	case op >= opFirstNumeric && op <= opLastNumeric:
		f.text = f.text.op(op)
	case op >= opLocalGet && op <= opLocalTee:
		in.operand = f.index("local", f.variables)
		f.text = f.text.with(op, in.operand)
	case op == opI32Const:
		value := f.signed(32)
		in.operand = uint32(value)
		f.text = f.text.i32(int(value))
	case op == opI64Const:
		value := f.signed(64)
		in.operand = uint32(min(uint64(value), math.MaxUint32))
		f.text = f.text.op(op).signed(value)
	case op == opF32Const || op == opF64Const:
		f.text = f.readNumber(f.text, op)
	case op >= opFirstAccess && op <= opLastAccess:
		f.text, in.operand = f.readAccess(f.text.op(op))
	case op <= opCallIndirect:
		f.readControl(&in)
	case op == opMisc:
		f.readMisc(&in)
	case op == opVector:
		f.readVector()
	default:
		f.readOther(&in)
	}
	in.to = int32(len(f.text))
	f.list = append(f.list, in)
}

func (f *function) readControl(in *instruction) {
	switch f.text = f.text.op(in.op); in.op {
	case opUnreachable, opNop, opElse, opReturn:
	case opLoop:
		f.loops++
		fallthrough
	case opBlock, opIf:
		f.depth++
		f.joins++
		f.readBlockType(in)
	case opEnd:
		f.depth--
	case opBr, opBrIf:
		f.joins++
		in.operand = f.label()
		f.text = f.text.u32(in.operand)
	case opBrTable:
		n := f.count("branch targets", math.MaxUint32)
		f.joins += int(n)
		f.text = f.text.u32(n)
		for range n + 1 {
			f.text = f.text.u32(f.label())
		}
	case opCall:
		if callee := f.index("function", len(f.functions)); f.err == nil {
			f.noteCall(in, f.functions[callee])
			f.text = f.text.u32(f.shifted(callee))
		}
	case opCallIndirect:
		if t := f.index("type", len(f.types)); f.err == nil {
			f.noteCall(in, t)
			f.text = f.text.u32(t).u32(f.table())
		}
	default:
		f.unknown(in.op)
	}
}

func (f *function) readBlockType(in *instruction) {
	switch first := f.peek(); {
	case first == typeEmpty:
		in.plain, f.text = true, f.text.op(f.byte())
	case first > typeEmpty && first < 0x80:
		f.text = f.text.op(f.valueType())
	default:
		t := f.signed(33)
		if t < 0 || t >= int64(len(f.types)) {
			f.malformed("type %d does not exist", t)
			return
		}
		in.extra = f.carry(uint32(t))
		f.text = f.text.signed(t)
	}
}

// carry returns the number of values that a block or call of type t moves.
func (f *function) carry(t uint32) int32 {
	return int32(len(f.types[t].params) + len(f.types[t].results))
}

func (f *function) noteCall(in *instruction, t uint32) {
	f.joins++
	in.extra = callInstructions + f.carry(t)
}

func (f *function) noteBulk(in *instruction) {
	f.joins++
	in.extra += callInstructions
	n := len(f.list)
	in.bulk = n == 0 || f.list[n-1].op != opI32Const || f.list[n-1].operand > freeLength
}

func (f *function) readOther(in *instruction) {
	switch op := in.op; op {
	case opDrop, opSelect, opRefIsNull:
		f.text = f.text.op(op)
	case opSelectTyped:
		if f.u32() != 1 {
			f.malformed("select must have one type")
		}
		f.text = f.text.op(op, 1, f.valueType())
	case opGlobalGet, opGlobalSet:
		index := f.index("global", len(f.globals))
		if op == opGlobalSet && f.err == nil && isReference(f.globals[index].valueType) {
			f.info.ChangesReferences = true
		}
		in.operand = index
		f.text = f.text.with(op, index)
	case opTableGet:
		f.text = f.text.with(op, f.table())
	case opTableSet:
		f.info.ChangesReferences = true
		f.text = f.text.with(op, f.table())
	case opMemorySize:
		f.text = f.text.op(op, f.memory())
	case opMemoryGrow:
		in.extra = growInstructions
		f.text = f.text.op(op, f.memory())
	case opRefNull:
		f.text = f.text.op(op, f.referenceType())
	case opRefFunc:
		f.text = f.text.with(opGlobalGet, f.reference(f.functionIndex()))
	default:
		f.unknown(op)
	}
}

func (f *function) readMisc(in *instruction) {
	const firstWide, lastWide = 19, 22
	op := f.u32()
	in.operand = op
	switch op {
	case miscTableGrow:
		in.extra = growInstructions
		fallthrough
	case miscTableInit, miscTableCopy, miscTableFill:
		f.info.ChangesReferences = true
		fallthrough
	case miscMemoryInit, miscMemoryCopy, miscMemoryFill:
		f.noteBulk(in)
	}
	switch f.text = f.text.with(opMisc, op); {
	case op < miscMemoryInit:
	case op == miscMemoryInit:
		f.text = f.text.u32(f.index("data segment", f.segments)).op(f.memory())
	case op == miscDataDrop:
		segment := f.index("data segment", f.segments)
		f.text = f.text.u32(segment).i32(1).with(opGlobalSet, f.dropFlag(segment))
	case op == miscMemoryCopy:
		f.text = f.text.op(f.memory(), f.memory())
	case op == miscMemoryFill:
		f.text = f.text.op(f.memory())
	case op == miscTableInit:
		f.text = f.text.u32(f.index("element segment", f.elements)).u32(f.table())
	case op == miscElemDrop:
		f.text = f.text.u32(f.index("element segment", f.elements))
	case op == miscTableCopy:
		f.text = f.text.u32(f.table()).u32(f.table())
	case op <= miscTableFill:
		f.text = f.text.u32(f.table())
	case op >= firstWide && op <= lastWide:
		f.unsupported(featureWideArithmetic)
	default:
		f.malformed("unexpected instruction %#x %d", opMisc, op)
	}
}

func (f *function) readVector() {
	op := f.u32()
	switch f.text = f.text.with(opVector, op); {
	case op <= vectorStore, op == vectorLoad32Zero, op == vectorLoad64Zero:
		f.text, _ = f.readAccess(f.text)
	case op == vectorConst, op == vectorShuffle:
		f.text = f.text.op(f.bytes(16)...)
	case op >= vectorFirstLane && op <= vectorLastLane:
		f.text = f.text.op(f.byte())
	case op >= vectorFirstLaneAccess && op <= vectorLastLaneAccess:
		f.text, _ = f.readAccess(f.text)
		f.text = f.text.op(f.byte())
	case op > vectorLastRelaxed, slices.Contains(vectorGaps, op):
		f.malformed("unexpected instruction %#x %d", opVector, op)
	case op > vectorLast:
		f.unsupported(featureRelaxedSIMD)
	}
}

// readAccess appends the alignment and offset of a load or store to out, and returns the offset too.
func (f *function) readAccess(out code) (_ code, offset uint32) {
	const widest, namesMemory = 4, 1 << 6
	alignment := f.u32()
	if alignment&namesMemory != 0 {
		f.unsupported(featureMultiMemory)
	} else if alignment > widest {
		f.malformed("an alignment of 2^%d", alignment)
	}
	offset = f.u32()
	return out.u32(alignment).u32(offset), offset
}

func (f *function) label() uint32 { return f.index("label", f.depth) }

func (f *function) table() uint32 { return f.index("table", f.tables) }

func (f *function) memory() byte {
	if f.byte() != 0 {
		f.unsupported(featureMultiMemory)
	}
	return 0
}
