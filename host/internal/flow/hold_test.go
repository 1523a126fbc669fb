package flow

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

func TestAPauseIsNotSilence(t *testing.T) {
	r := newRig(t, deployment.Shed{Latency: time.Second}, time.Microsecond)
	r.intake.tables.Revise(provenance.Needs{Inputs: true, AllInputs: true}, nil)
	r.intake.tables.List(0, []provenance.Input{{CaughtUp: true}})
	check := func(when string, want abi.InputState) {
		t.Helper()
		input := r.cut(at(r.now), nil).table.Inputs()[abi.InputsHeadSize:]
		if got := abi.InputState(binary.LittleEndian.Uint32(input[16:])); got != want {
			t.Errorf("%s the input's state is %d, want %d", when, got, want)
		}
	}
	check("at first", abi.CaughtUp)
	r.step(Paused{Is: true, Index: 2})
	r.now += time.Hour
	check("in the pause", abi.Open)
	r.step(Paused{Index: 3})
	check("just after it", abi.Open)
	r.now += backlogNoticed
	check("later", abi.CaughtUp)
}

func TestAPausedFlowThatIsLeavingStaysPaused(t *testing.T) {
	r := newRig(t, deployment.Shed{Latency: time.Second}, time.Microsecond)
	r.Durable = true
	r.step(Paused{Is: true, Index: 2})
	r.step(Suspend{})
	r.step(Paused{Index: 3})
	if !r.paused.Is {
		t.Error("it would go on after the records that it has put back")
	}
}
