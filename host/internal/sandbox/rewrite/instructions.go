package rewrite

import (
	"math"
	"slices"
)

// readInstruction checks the next instruction and copies it to the body.
func (f *function) readInstruction() {
	this := instruction{op: f.byte(), at: len(f.body)}
	f.length++
	f.current().instructions++
	switch op := this.op; {
	case op >= opFirstNumeric && op <= opLastNumeric:
		f.body = f.body.op(op)
	case op >= opLocalGet && op <= opLocalTee:
		this.operand = f.index("local", f.variables)
		f.body = f.body.with(op, this.operand)
	case op == opI32Const:
		value := f.signed(32)
		this.operand = uint32(value)
		f.body = f.body.i32(int(value))
	case op >= opI64Const && op <= opF64Const:
		f.body = f.readNumber(f.body, op)
	case op >= opFirstAccess && op <= opLastAccess:
		f.body = f.readAccess(f.body.op(op))
	case op <= opCallIndirect:
		f.readControl(op)
	case op == opMisc:
		f.readMisc()
	case op == opVector:
		f.readVector()
	default:
		f.readOther(op)
	}
	f.recent = [2]instruction{this, f.recent[0]}
}

func (f *function) readControl(op byte) {
	switch op {
	case opUnreachable, opNop, opElse, opReturn:
		f.body = f.body.op(op)
	case opBlock, opLoop, opIf:
		f.open(op)
	case opEnd:
		f.frames = f.frames[:len(f.frames)-1]
		f.body = f.body.op(op)
	case opBr:
		f.body = f.body.with(op, f.shortcut(f.label()))
	case opBrIf:
		f.joins++
		f.body = f.body.with(op, f.label())
	case opBrTable:
		f.readBranchTable()
	case opCall:
		if callee := f.index("function", len(f.functions)); f.err == nil {
			f.call(f.functions[callee])
			f.body = f.body.with(op, f.shifted(callee))
		}
	case opCallIndirect:
		if t := f.index("type", len(f.types)); f.err == nil {
			f.call(t)
			f.body = f.body.with(op, t).u32(f.table())
		}
	default:
		f.unknown(op)
	}
}

func (f *function) readBranchTable() {
	labels := make([]uint32, f.count("branch targets", math.MaxUint32)+1)
	f.body = f.body.with(opBrTable, uint32(len(labels)-1))
	for i := range labels {
		labels[i] = f.label()
		f.body = f.body.u32(labels[i])
	}
	f.joins += len(labels)
	f.findDispatch(labels)
}

func (f *function) readOther(op byte) {
	switch op {
	case opDrop, opSelect, opRefIsNull:
		f.body = f.body.op(op)
	case opSelectTyped:
		if f.u32() != 1 {
			f.malformed("select must have one type")
		}
		f.body = f.body.op(op, 1, f.valueType())
	case opGlobalGet, opGlobalSet:
		index := f.index("global", len(f.globals))
		if op == opGlobalSet && f.err == nil && isReference(f.globals[index].valueType) {
			f.info.ChangesReferences = true
		}
		f.body = f.body.with(op, index)
	case opTableGet:
		f.body = f.body.with(op, f.table())
	case opTableSet:
		f.info.ChangesReferences = true
		f.body = f.body.with(op, f.table())
	case opMemorySize:
		f.body = f.body.op(op, f.memory())
	case opMemoryGrow:
		f.current().instructions += growInstructions
		f.body = f.body.op(op, f.memory())
	case opRefNull:
		f.body = f.body.op(op, f.referenceType())
	case opRefFunc:
		f.body = f.body.with(opGlobalGet, f.reference(f.functionIndex()))
	default:
		f.unknown(op)
	}
}

func (f *function) readMisc() {
	const firstWide, lastWide = 19, 22
	op := f.u32()
	switch op {
	case miscTableGrow:
		f.current().instructions += growInstructions
		fallthrough
	case miscTableInit, miscTableCopy, miscTableFill:
		f.info.ChangesReferences = true
		fallthrough
	case miscMemoryInit, miscMemoryCopy, miscMemoryFill:
		f.bulk()
	}
	switch f.body = f.body.with(opMisc, op); {
	case op < miscMemoryInit:
	case op == miscMemoryInit:
		f.body = f.body.u32(f.index("data segment", f.segments)).op(f.memory())
	case op == miscDataDrop:
		segment := f.index("data segment", f.segments)
		f.body = f.body.u32(segment).i32(1).with(opGlobalSet, f.dropFlag(segment))
	case op == miscMemoryCopy:
		f.body = f.body.op(f.memory(), f.memory())
	case op == miscMemoryFill:
		f.body = f.body.op(f.memory())
	case op == miscTableInit:
		f.body = f.body.u32(f.index("element segment", f.elements)).u32(f.table())
	case op == miscElemDrop:
		f.body = f.body.u32(f.index("element segment", f.elements))
	case op == miscTableCopy:
		f.body = f.body.u32(f.table()).u32(f.table())
	case op <= miscTableFill:
		f.body = f.body.u32(f.table())
	case op >= firstWide && op <= lastWide:
		f.unsupported(featureWideArithmetic)
	default:
		f.malformed("unexpected instruction %#x %d", opMisc, op)
	}
}

func (f *function) readVector() {
	op := f.u32()
	switch f.body = f.body.with(opVector, op); {
	case op <= vectorStore, op == vectorLoad32Zero, op == vectorLoad64Zero:
		f.body = f.readAccess(f.body)
	case op == vectorConst, op == vectorShuffle:
		f.body = f.body.op(f.bytes(16)...)
	case op >= vectorFirstLane && op <= vectorLastLane:
		f.body = f.body.op(f.byte())
	case op >= vectorFirstLaneAccess && op <= vectorLastLaneAccess:
		f.body = f.readAccess(f.body).op(f.byte())
	case op > vectorLastRelaxed, slices.Contains(vectorGaps, op):
		f.malformed("unexpected instruction %#x %d", opVector, op)
	case op > vectorLast:
		f.unsupported(featureRelaxedSIMD)
	}
}

// readAccess appends the alignment and offset of a load or store to out.
func (f *function) readAccess(out code) code {
	const widest, namesMemory = 4, 1 << 6
	alignment := f.u32()
	if alignment&namesMemory != 0 {
		f.unsupported(featureMultiMemory)
	} else if alignment > widest {
		f.malformed("an alignment of 2^%d", alignment)
	}
	return out.u32(alignment).u32(f.u32())
}

func (f *function) label() uint32 { return f.index("label", len(f.frames)) }

func (f *function) table() uint32 { return f.index("table", f.tables) }

func (f *function) memory() byte {
	if f.u32() != 0 {
		f.unsupported(featureMultiMemory)
	}
	return 0
}
