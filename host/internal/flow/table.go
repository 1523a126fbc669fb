package flow

import (
	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/provenance"
)

// serve has the tables of later batches hold what the stages of d read.
func (t *intake) serve(d *deployment.Deployment) {
	var names []string
	for _, source := range d.Inputs() {
		names = append(names, source.Name)
	}
	t.tables.Revise(d.Needs(), names)
}

// table ends that of the batch which was just cut, with how the inputs stand after it.
func (t *intake) table(clock int64) provenance.Table {
	for i, in := range t.inputs {
		empty := len(in.pieces) == 0
		// A finite file is never waited for, and one whose turn has not come is not being read.
		t.tables.Drained(i, empty && in.caughtUp && in.state == reading && (in.Live || in.Endless))
		if empty && in.complete {
			t.tables.End(i)
		}
	}
	return t.tables.Table(clock)
}
