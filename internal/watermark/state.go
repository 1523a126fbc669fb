package watermark

import "github.com/weir/weir/sdk"

// State is a Tracker between two batches, without its rules. Checkpoints hold it as JSON.
type State struct {
	Time    int64                 `json:"time"`
	Latest  int64                 `json:"latest"`
	Ended   int64                 `json:"ended"`
	Clock   int64                 `json:"clock"`
	Heard   int64                 `json:"heard"`
	Inputs  map[uint64]InputState `json:"inputs,omitempty"`
	Derived *InputState           `json:"derived,omitempty"`
}

// InputState is how far one input has come.
type InputState struct {
	Time  int64 `json:"time"`
	Jump  int64 `json:"jump"`
	Heard int64 `json:"heard"`
	Spoke bool  `json:"spoke,omitempty"`
	Idle  bool  `json:"idle,omitempty"`
}

// State comes between batches.
func (t *Tracker) State() State {
	s := State{Time: t.time, Latest: t.latest, Ended: t.ended, Clock: t.clock, Heard: t.heard, Inputs: map[uint64]InputState{}}
	for id, in := range t.inputs {
		s.Inputs[id] = in.state()
	}
	if t.derived != nil {
		s.Derived = new(t.derived.state())
	}
	return s
}

// Restore returns a tracker that goes on from a state.
func Restore(rules Rules, s State) *Tracker {
	t := &Tracker{rules: rules, time: s.Time, latest: s.Latest, ended: s.Ended, clock: s.Clock, heard: s.Heard, inputs: map[uint64]*input{}}
	for id, in := range s.Inputs {
		t.inputs[id] = in.restore()
	}
	if s.Derived != nil {
		t.derived = s.Derived.restore()
	}
	return t
}

func (in *input) state() InputState {
	return InputState{Time: in.time, Jump: in.jump, Heard: in.heard, Spoke: in.spoke, Idle: in.idle}
}

func (s InputState) restore() *input {
	return &input{Input: sdk.Input{State: sdk.CaughtUp}, time: s.Time, jump: s.Jump, heard: s.Heard, spoke: s.Spoke, idle: s.Idle}
}
