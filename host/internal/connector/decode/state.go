package decode

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
)

// ErrChanged means that an input no longer starts with what was read from it.
var ErrChanged = errors.New("the part that was already read has changed")

// ErrShorter is the ErrChanged of an input that ends before what was read from it does.
var ErrShorter = fmt.Errorf("%w: the file is shorter now", ErrChanged)

// State is all that a Reader knows between two chunks. It round-trips through
// encoding/json, and whoever stores it gives it a version.
type State struct {
	// Offset counts the bytes read, after decompression and conversion to
	// UTF-8, which drops a byte-order mark. Sum is their CRC-32C.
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
	// Encoding, if set, stands in for the option. See State1.
	Encoding string `json:"encoding,omitempty"`
	// Rescanned is counted against rescanAllowance.
	Rescanned int64 `json:"rescanned,omitempty"`

	// JSONLines means that a value has stood alone on a line.
	JSONLines bool `json:"json_lines,omitempty"`
	// InArray means that elements are being read, on a line with this Indent.
	// Outside an array, Indent is that of the lines on which values start.
	InArray bool `json:"in_array,omitempty"`
	Indent  int  `json:"indent,omitempty"`
	// Broken means that the lines at hand may be the insides of a broken value.
	// Scalars means that the last value was no object or array.
	Broken  bool `json:"broken,omitempty"`
	Scalars bool `json:"scalars,omitempty"`

	Delimiter byte     `json:"delimiter,omitempty"`
	Columns   []string `json:"columns,omitempty"`
	// Header holds the file's own names for the Columns, if the options replace them.
	Header []string `json:"header,omitempty"`
	// BareHeader means that the header's first cell is not in needless quotes.
	BareHeader bool `json:"bare_header,omitempty"`
	// Units means that the next row holds the columns' units.
	Units bool `json:"units,omitempty"`
	// Sums adds up each column's numbers since the header.
	Sums []float64 `json:"sums,omitempty"`
	// Point and Comma say which decimal marks were seen beyond doubt.
	Point bool `json:"point,omitempty"`
	Comma bool `json:"comma,omitempty"`
}

// header returns the names that the file has for its columns.
func (s *State) header() []string {
	if s.Header != nil {
		return s.Header
	}
	return s.Columns
}

// State returns the state just after the last chunk.
func (r *Reader) State() State {
	state := r.state
	if state.Format == Bytes {
		return state
	}
	state.Offset = r.win.offset()
	state.Sum = r.win.checksum()
	state.Sums = slices.Clone(state.Sums)
	return state
}

// Resume takes a new reader of the same input to a saved state. It reads the
// input up to there, and returns ErrChanged if that is not as it was.
func (r *Reader) Resume(state State) error {
	r.state = state
	r.state.Sums = slices.Clone(state.Sums)
	if state.Format == Bytes { // Its one record was read.
		r.err = io.EOF
		return nil
	}
	if err := r.open(); err != nil {
		return err
	}
	w := &r.win
	for w.offset() < state.Offset && w.has(1) {
		w.drop(int(min(int64(len(w.bytes())), state.Offset-w.offset())))
	}
	switch {
	case w.failed() && !w.idle():
		return r.wrap(w.err)
	case w.offset() < state.Offset:
		return r.wrap(ErrShorter)
	case w.checksum() != state.Sum:
		return r.wrap(ErrChanged)
	case !state.Unended || !w.has(1):
	case isLineEnd(w.bytes()[0]): // it has arrived since
		r.state.Unended = false
		r.dropLine(1)
	case r.in.Live:
		r.state.Unended = false
		r.tell(slog.LevelWarn, "this line was taken as complete when the file was rotated, but has grown since; its rest is read as a line of its own")
	default:
		return r.wrap(ErrChanged)
	}
	return r.begin()
}

func (r *Reader) mayRescan() bool {
	return r.state.Rescanned <= 4*r.win.offset()+rescanAllowance
}
