package keying

import (
	"context"
	"runtime"

	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// Whole is a keyed stage whose one instance has every slot or, with no Stamper, any other stage.
type Whole struct {
	*sandbox.Operator
	Stamper *Stamper
	records abi.Records
}

// Process takes the next batch of plain records. The result's CPU includes that of stamping them.
func (w *Whole) Process(ctx context.Context, in sandbox.Input, dst abi.Records) (sandbox.Result, error) {
	if w.Stamper == nil {
		return w.Operator.Process(ctx, in, dst)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := cpuclock.Thread()
	stamped := w.Stamper.Stamp(in.Header, in.Records, in.Table, w.records[:0])
	cpu := cpuclock.Thread() - began
	w.records = stamped.Records
	in.Records = stamped.Records
	in.Keyed = stamped.Header
	result, err := w.Operator.Process(ctx, in, dst)
	result.CPU += cpu
	if err == nil {
		w.Stamper.Hurry(result.Hurry)
		stamped.AddTo(&result)
	}
	return result, err
}
