package rewrite

// function rewrites one body after another, reusing its buffers. It checks and
// lists the instructions, speeds up Go's code, and then adds the metering.
type function struct {
	*module
	variables int // parameters and locals
	list      []instruction
	text      code // of the instructions in list
	depth     int  // open blocks, the function's own included
	loops     int
	joins     int // blocks, branches and calls
}

// instruction is one checked instruction, with its indexes renumbered.
type instruction struct {
	op       byte
	plain    bool   // a block that takes and gives no values
	bulk     bool   // its last operand is a length that must be paid for
	operand  uint32 // of an integer constant, br, br_if, a variable or a bulk operation, or an access's offset
	extra    int32  // what it costs, in instructions, beyond one
	from, to int32  // in text
}

func (in instruction) is(op byte, operand uint32) bool { return in.op == op && in.operand == operand }

func (in instruction) opens() bool { return in.op >= opBlock && in.op <= opIf }

func (in instruction) calls() bool { return in.op == opCall || in.op == opCallIndirect }

// rewrite reads the next function body and returns it rewritten.
func (f *function) rewrite() code {
	index := f.importedFunctions + int(f.out[sectionCode].n)
	if index >= len(f.functions) {
		f.malformed("a function body has no declaration")
		return nil
	}
	*f = function{module: f.module, list: f.list[:0], text: f.text[:0], depth: 1}
	var locals vector
	f.sized(func() {
		f.limit("bytes in one function", uint64(f.end-f.pos), maxBody)
		locals = f.readLocals(len(f.types[f.functions[index]].params))
		for f.depth > 0 && f.err == nil {
			f.readInstruction()
		}
		f.limit("loops in one function", uint64(f.loops), maxLoops)
		tangle := uint64(f.variables+len(f.globals)+len(f.dropped)) * uint64(f.joins)
		f.limit("variables times branches in one function", tangle, maxTangle)
	})
	if f.err != nil {
		return nil
	}
	frame := frameBase + framePerLocal*f.variables + len(f.list)/instructionsPerByte
	if table := f.goTable(); table > 0 {
		f.straighten(table)
		f.shareChecks(&locals)
	} else {
		f.straighten(0)
	}
	locals.add(code{addedLocals, typeI32})
	return code{}.sized(f.meter(locals.encode(), frame))
}

func (f *function) readLocals(params int) (locals vector) {
	total := uint64(params)
	for range f.count("groups of locals", maxLocals) {
		n := f.u32()
		total += uint64(n)
		locals.add(code{}.u32(n).op(f.valueType()))
	}
	f.locals += total
	f.limit("locals in one function", total, maxLocals)
	f.limit("locals", f.locals, maxAllLocals)
	f.variables = int(total)
	return locals
}

// made returns an instruction of the rewriter's own: a plain block, or one with at most one number.
func (f *function) made(op byte, operand uint32) instruction {
	in := instruction{op: op, operand: operand, from: int32(len(f.text))}
	switch {
	case in.opens():
		in.plain, f.text = true, f.text.op(op, typeEmpty)
	case op == opI32Const:
		f.text = f.text.i32(int(operand))
	case op == opBr || op == opBrIf || op == opLocalGet || op == opLocalSet:
		f.text = f.text.with(op, operand)
	default:
		f.text = f.text.op(op)
	}
	in.to = int32(len(f.text))
	return in
}

// written returns an instruction of the rewriter's own that has any text. With opNop it may be several, none of which is of control.
func (f *function) written(op byte, text code) instruction {
	from := len(f.text)
	f.text = append(f.text, text...)
	return instruction{op: op, from: int32(from), to: int32(len(f.text))}
}
