package rewrite

import "slices"

// Each function gains two locals, after its own.
const addedLocals = 2

func (f *function) stackLeft() uint32 { return uint32(f.variables) }
func (f *function) scratch() uint32   { return uint32(f.variables) + 1 }

// cost is the most work that one pass over a loop or function can do, not
// counting the loops inside it and the functions it calls, which pay their own.
type cost struct {
	instructions int
	calls        bool
}

func (c cost) fuel() int { return 1 + c.instructions/instructionsPerFuel }

// costs returns the function's cost, and then that of each loop in order.
func (f *function) costs() []cost {
	costs := []cost{{}}
	payers := []int{0} // for each open block
	for _, in := range f.list {
		payer := payers[len(payers)-1]
		costs[payer].instructions += 1 + int(in.extra)
		switch {
		case in.calls():
			costs[payer].calls = true
		case in.op == opLoop:
			payers, costs = append(payers, len(costs)), append(costs, cost{})
		case in.opens():
			payers = append(payers, payer)
		case in.op == opEnd:
			payers = payers[:len(payers)-1]
		}
	}
	return costs
}

// meter appends the body to out with the metering spliced in. None of it
// encloses the module's own code, so branch labels stay as they are.
func (f *function) meter(out code, frame int) code {
	costs := f.costs()
	if slices.ContainsFunc(costs, func(c cost) bool { return c.calls }) {
		out = f.checkStack(out, frame)
	}
	// A short function whose calls all lie in loops cannot run away unmetered.
	if own := costs[0]; own.calls || own.instructions > freeInstructions {
		out = f.charge(out, own.fuel())
	}
	for _, in := range f.list {
		if in.calls() {
			out = out.with(opLocalGet, f.stackLeft()).with(opGlobalSet, f.stack())
		} else if in.bulk {
			out = f.chargeLength(out)
		}
		if out = append(out, f.text[in.from:in.to]...); in.op == opLoop {
			costs = costs[1:]
			out = f.charge(out, costs[0].fuel())
		}
	}
	return out
}

// unless opens a block that runs if comparison is false. wazero lays out the
// first arm of an if as the straight path, so the rare case goes in the second.
func (c code) unless(comparison byte) code { return c.op(comparison, opIf, typeEmpty, opElse) }

// checkStack takes this frame from the stack that the caller left. Since each
// caller states what is left before each call, returns need no code.
func (f *function) checkStack(out code, frame int) code {
	return out.with(opGlobalGet, f.stack()).i32(frame).op(opI32Sub).with(opLocalTee, f.stackLeft()).
		i32(0).unless(opI32GeS).
		i32(-1).with(opGlobalSet, f.stack()).op(opUnreachable, opEnd)
}

func (f *function) charge(out code, fuel int) code {
	return f.pay(out.with(opGlobalGet, f.fuel()).i32(fuel))
}

// chargeLength charges for the length on top of the operand stack, and leaves it there.
func (f *function) chargeLength(out code) code {
	out = out.with(opLocalTee, f.scratch()).i32(freeLength).unless(opI32LeU).
		with(opGlobalGet, f.fuel()).with(opLocalGet, f.scratch()).i32(lengthShift).op(opI32ShrU)
	return f.pay(out).op(opEnd).with(opLocalGet, f.scratch())
}

// pay takes the fuel and a price from the operand stack, and refuels if the price is higher.
func (f *function) pay(out code) code {
	return out.op(opI32Sub).with(opGlobalSet, f.fuel()).
		with(opGlobalGet, f.fuel()).i32(0).unless(opI32GeS).
		with(opCall, f.refuel()).with(opGlobalSet, f.fuel()).op(opEnd)
}
