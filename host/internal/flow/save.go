package flow

// Save asks for a checkpoint with the stages' state, also of a flow that would take none.
type Save struct{}

func (Save) event() {}

// saveAsked is what has come of a Save.
type saveAsked struct {
	// waiting says that the checkpoint is yet to be cut. Once it is, next is its Next.
	waiting bool
	next    uint64
	// ever makes later checkpoints keep state too, since they replace that one.
	ever bool
}

// cut takes a checkpoint's batch.
func (a *saveAsked) cut(b *flight) {
	if a.waiting {
		a.waiting = false
		a.next = b.seq + 1
	}
}

// Saving reports whether the checkpoint that was last asked for is still to be expected.
func (f *Flow) Saving() bool {
	return (f.asked.waiting || f.saver.last.Next < f.asked.next) && !f.phase.over() && f.waiting == "" && f.saver.obstacle == ""
}
