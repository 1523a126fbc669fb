package worker

import (
	"slices"

	"github.com/weir/weir/host/internal/sandbox"
)

// instances are a stage's operators that have no batch in hand, the one used last at the end. They are under the flow's lock.
type instances struct {
	idle []*sandbox.Operator
	// unused counts those that have had no batch since the last trim.
	unused int
}

// take returns nil if there is none.
func (p *instances) take() *sandbox.Operator {
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	operator := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	p.unused = min(p.unused, last)
	return operator
}

func (p *instances) put(operator *sandbox.Operator) { p.idle = append(p.idle, operator) }

// trim closes those that have had no batch since the last trim, but leaves keep.
func (p *instances) trim(keep int) {
	p.closeFirst(max(0, min(p.unused, len(p.idle)-keep)))
	p.unused = len(p.idle)
}

func (p *instances) close() { p.closeFirst(len(p.idle)) }

func (p *instances) closeFirst(n int) {
	for _, operator := range p.idle[:n] {
		operator.Close()
	}
	p.idle = slices.Delete(p.idle, 0, n)
}

// Trim frees the instances that a burst left behind: those that have had no batch since its last call.
// Every stage keeps one, which for a stateful stage is its only one.
func (w *Worker) Trim() {
	for _, f := range w.all() {
		if f.isPrepared() {
			f.trim()
		}
	}
}

func (f *flow) trim() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.components {
		if c != nil {
			c.instances.trim(1)
			c.chain.instances.trim(0)
		}
	}
}
