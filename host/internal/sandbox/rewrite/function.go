package rewrite

// function rewrites one body after another, reusing its buffers. A first pass
// checks each instruction, copies it to body and notes the sites that need
// metering. A second splices the metering in, once the costs are known.
type function struct {
	*module
	variables int // parameters and locals
	body      code
	sites     []site
	frames    []frame
	recent    [2]instruction // the last two, latest first

	length   int  // instructions in all
	joins    int  // blocks, branches and calls
	own      cost // of what lies outside every loop
	makesAny bool // whether there is a call anywhere
}

// cost is the most work that one pass over a loop or function can do, not
// counting the loops inside it and the functions it calls, which pay their own.
type cost struct {
	instructions int
	calls        bool
}

func (c cost) fuel() int { return 1 + c.instructions/instructionsPerFuel }

type siteKind byte

const (
	siteLoop siteKind = iota // just inside a loop
	siteCall                 // before a call
	siteBulk                 // before an instruction whose last operand is a length
)

type site struct {
	kind siteKind
	at   int  // in body
	cost cost // of a loop
}

// frame is an open block.
type frame struct {
	op       byte
	plain    bool // it takes and gives no values
	at       int  // where its content starts in body
	loop     int  // the site of the innermost loop, or noLoop
	dispatch *dispatch
}

const noLoop = -1

type instruction struct {
	op      byte
	at      int    // in body
	operand uint32 // of i32.const and of instructions on locals
}

// rewrite reads the next function body and returns it rewritten.
func (f *function) rewrite() code {
	index := f.importedFunctions + int(f.out[sectionCode].n)
	if index >= len(f.functions) {
		f.malformed("a function body has no declaration")
		return nil
	}
	*f = function{module: f.module, body: f.body[:0], sites: f.sites[:0], frames: f.frames[:0]}
	var locals vector
	f.sized(func() {
		f.limit("bytes in one function", uint64(f.end-f.pos), maxBody)
		locals = f.readLocals(len(f.types[f.functions[index]].params))
		f.frames = append(f.frames, frame{op: opBlock, loop: noLoop})
		for len(f.frames) > 0 && f.err == nil {
			f.readInstruction()
		}
		tangle := uint64(f.variables+len(f.globals)+len(f.dropped)) * uint64(f.joins)
		f.limit("variables times branches in one function", tangle, maxTangle)
	})
	locals.add(code{addedLocals, typeI32})
	return code{}.sized(f.meter(locals.encode()))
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

// current is the cost that the instruction being read adds to.
func (f *function) current() *cost {
	if loop := f.frames[len(f.frames)-1].loop; loop != noLoop {
		return &f.sites[loop].cost
	}
	return &f.own
}

func (f *function) note(kind siteKind) {
	f.joins++
	f.sites = append(f.sites, site{kind: kind, at: len(f.body)})
}

func (f *function) open(op byte) {
	f.joins++
	f.body = f.body.op(op)
	opened := frame{op: op, plain: f.peek() == typeEmpty, loop: f.frames[len(f.frames)-1].loop}
	f.readBlockType()
	if op == opLoop {
		opened.loop = len(f.sites)
		f.note(siteLoop)
	}
	opened.at = len(f.body)
	f.frames = append(f.frames, opened)
}

func (f *function) readBlockType() {
	switch first := f.peek(); {
	case first == typeEmpty:
		f.body = f.body.op(f.byte())
	case first > typeEmpty && first < 0x80:
		f.body = f.body.op(f.valueType())
	default:
		t := f.signed(33)
		if t < 0 || t >= int64(len(f.types)) {
			f.malformed("type %d does not exist", t)
			return
		}
		f.carry(f.types[t])
		f.body = f.body.signed(t)
	}
}

// carry accounts for moving the values of a block or call of type t.
func (f *function) carry(t signature) {
	f.length += len(t.results)
	f.current().instructions += len(t.params) + len(t.results)
}

func (f *function) call(t uint32) {
	f.note(siteCall)
	f.carry(f.types[t])
	f.makesAny, f.current().calls = true, true
	f.current().instructions += callInstructions
}

func (f *function) bulk() {
	f.current().instructions += callInstructions
	if last := f.recent[0]; last.op != opI32Const || last.operand > freeLength {
		f.note(siteBulk)
	}
}
