package decode

import "errors"

// ErrChanged means that an input no longer starts with what was read from it.
var ErrChanged = errors.New("the part that was already read has changed")

// State is all that a Reader knows between two chunks. It round-trips through
// encoding/json, and whoever stores it gives it a version.
type State struct {
	// Offset counts the bytes read, after decompression and conversion from a
	// declared or wide encoding. Sum is their CRC-32C.
	Offset int64  `json:"offset"`
	Sum    uint32 `json:"sum"`
	// Lines counts the line ends read.
	Lines  int64  `json:"lines"`
	Format string `json:"format"`

	// OnlyLF and AnyEnd say whether a lone carriage return ends a line. The
	// first line decides. AfterCR means that a line feed may yet follow one.
	OnlyLF  bool `json:"only_lf,omitempty"`
	AnyEnd  bool `json:"any_end,omitempty"`
	AfterCR bool `json:"after_cr,omitempty"`
	// Unended means that the input's end was taken for the end of a line.
	Unended bool `json:"unended,omitempty"`
	// UTF8 or Windows1252 is what the first text beyond ASCII turned out to be.
	UTF8        bool `json:"utf8,omitempty"`
	Windows1252 bool `json:"windows_1252,omitempty"`
	// Rescanned is counted against rescanAllowance.
	Rescanned int64 `json:"rescanned,omitempty"`

	// JSONLines means that a value has stood alone on a line.
	JSONLines bool `json:"json_lines,omitempty"`
	// InArray means that elements are being read, on a line with this Indent.
	InArray bool `json:"in_array,omitempty"`
	Indent  int  `json:"indent,omitempty"`

	Delimiter byte     `json:"delimiter,omitempty"`
	Columns   []string `json:"columns,omitempty"`
	// Point and Comma say which decimal marks were seen beyond doubt.
	Point bool `json:"point,omitempty"`
	Comma bool `json:"comma,omitempty"`
}

// State returns the state just after the last chunk.
func (r *Reader) State() State {
	state := r.state
	state.Offset, state.Sum = r.win.offset(), r.win.checksum()
	return state
}

// Resume takes a new reader of the same input to a saved state. It reads the
// input up to there, and returns ErrChanged if that is not as it was.
func (r *Reader) Resume(state State) error {
	if err := r.open(); err != nil {
		return err
	}
	w := &r.win
	for w.offset() < state.Offset && w.has(1) {
		w.drop(int(min(int64(len(w.bytes())), state.Offset-w.offset())))
	}
	if w.failed() {
		return r.wrap(w.err)
	}
	lineGrew := state.Unended && w.has(1) && !isLineEnd(w.bytes()[0])
	if w.offset() != state.Offset || w.checksum() != state.Sum || lineGrew {
		return r.wrap(ErrChanged)
	}
	if state.Unended && w.has(1) {
		// The line end has arrived since.
		state.Unended, state.AfterCR = false, w.bytes()[0] == '\r'
		state.Lines++
		w.drop(1)
	}
	r.state = state
	return r.begin()
}

func (r *Reader) mayRescan() bool {
	return r.state.Rescanned <= 4*r.win.offset()+rescanAllowance
}
