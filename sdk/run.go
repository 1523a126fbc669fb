package sdk

// This file is for an operator with [Operator.Run].

// EmitRun passes on a copy of whole records, laid out as Run gets them. Each
// has the origin of the record that caused it.
func (o *Output) EmitRun(run []byte) {
	if len(run) > 0 {
		o.flush()
		o.host.emit(run)
	}
}

// Reject sets aside the record at an index of the run. It takes nothing back.
func (o *Output) Reject(index int, reason string) { o.host.reject(uint32(index), reason) }

// Reach says that work has begun on the record at an index of the run, which restarts the timeout.
func (o *Output) Reach(index int) { o.header.cursor = uint32(index) + 1 }
