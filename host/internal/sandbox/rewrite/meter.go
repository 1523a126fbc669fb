package rewrite

// Each function gains two locals, after its own.
const addedLocals = 2

func (f *function) stackLeft() uint32 { return uint32(f.variables) }
func (f *function) scratch() uint32   { return uint32(f.variables) + 1 }

// meter appends the body to out with the metering spliced in. None of it
// encloses the module's own code, so branch labels stay as they are.
func (f *function) meter(out code) code {
	if f.makesAny {
		out = f.checkStack(out)
	}
	// A short function whose calls all lie in loops cannot run away unmetered.
	if f.own.calls || f.own.instructions > freeInstructions {
		out = f.charge(out, f.own.fuel())
	}
	copied := 0
	for _, s := range f.sites {
		out, copied = append(out, f.body[copied:s.at]...), s.at
		switch s.kind {
		case siteLoop:
			out = f.charge(out, s.cost.fuel())
		case siteCall:
			out = out.with(opLocalGet, f.stackLeft()).with(opGlobalSet, f.stack())
		case siteBulk:
			out = f.chargeLength(out)
		}
	}
	return append(out, f.body[copied:]...)
}

// checkStack takes this frame from the stack that the caller left. Since each
// caller states what is left before each call, returns need no code.
func (f *function) checkStack(out code) code {
	size := frameBase + framePerLocal*f.variables + f.length/instructionsPerByte
	return out.with(opGlobalGet, f.stack()).i32(size).op(opI32Sub).with(opLocalTee, f.stackLeft()).
		i32(0).op(opI32LtS, opIf, typeEmpty).
		i32(-1).with(opGlobalSet, f.stack()).op(opUnreachable, opEnd)
}

func (f *function) charge(out code, fuel int) code {
	return f.pay(out.with(opGlobalGet, f.fuel()).i32(fuel))
}

// chargeLength charges for the length on top of the operand stack, and leaves it there.
func (f *function) chargeLength(out code) code {
	out = out.with(opLocalTee, f.scratch()).i32(freeLength).op(opI32GtU, opIf, typeEmpty).
		with(opGlobalGet, f.fuel()).with(opLocalGet, f.scratch()).i32(lengthShift).op(opI32ShrU)
	return f.pay(out).op(opEnd).with(opLocalGet, f.scratch())
}

// pay takes the fuel and a price from the operand stack, and refuels if the price is higher.
func (f *function) pay(out code) code {
	return out.op(opI32Sub).with(opGlobalSet, f.fuel()).
		with(opGlobalGet, f.fuel()).i32(0).op(opI32LtS, opIf, typeEmpty).
		with(opCall, f.refuel()).with(opGlobalSet, f.fuel()).op(opEnd)
}
