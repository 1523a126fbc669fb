package rewrite

// The Go compiler turns every jump into "set a local to the target's number,
// and branch to a loop that starts by switching on that local". Metering each
// of those would be costly, so a jump forward is sent straight to its target.
// That is also quicker than the original. Only jumps backward pass the meter.

// dispatch describes a loop that starts with nothing but
//
//	block ... block  local.get selector  br_table
type dispatch struct {
	selector uint32
	blocks   int
	labels   []uint32 // the last is the default
}

// blockSize is the length of the instruction that opens a plain block.
const blockSize = 2

// findDispatch marks the innermost loop if the br_table just read is its dispatch.
func (f *function) findDispatch(labels []uint32) {
	get := f.recent[0]
	if get.op != opLocalGet {
		return
	}
	at := get.at
	for i := len(f.frames) - 1; f.frames[i].plain && f.frames[i].at == at; i-- {
		switch f.frames[i].op {
		case opLoop:
			f.frames[i].dispatch = &dispatch{get.operand, len(f.frames) - 1 - i, labels}
			return
		case opIf:
			return
		}
		at -= blockSize
	}
}

// shortcut returns the label at which a br to label is sure to end up.
func (f *function) shortcut(label uint32) uint32 {
	top := len(f.frames) - 1
	loop := top - int(label)
	d, set, constant := f.frames[loop].dispatch, f.recent[0], f.recent[1]
	if d == nil || set.op != opLocalSet || set.operand != d.selector || constant.op != opI32Const {
		return label
	}
	// The target is the depth-th block inside the loop, unless that one has ended.
	depth := d.blocks - int(d.labels[min(constant.operand, uint32(len(d.labels)-1))])
	target := loop + depth
	if depth < 1 || target > top || f.frames[target].at != f.frames[loop].at+depth*blockSize {
		return label
	}
	return uint32(top - target)
}
