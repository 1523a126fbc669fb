// Package decode turns a stream of bytes into records: JSON, CSV or lines of text.
package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// ErrCut is what an input returns to end early. The whole lines before it are
// read, a half line is set aside, and Read then returns io.EOF.
var ErrCut = errors.New("the input was cut short")

// Reasons that all formats share.
const (
	reasonCut     = "the input was cut short in the middle of this record"
	reasonTooLong = "the record is longer than 16 MiB"
)

// Input is a stream to decode. It may be compressed with gzip.
type Input struct {
	Reader io.Reader
	// Name appears in places and messages. Its extension suggests the format.
	Name string
	// Live means that Reader may wait for more bytes. It is then never read
	// while a record is at hand, and never read ahead to detect the layout.
	Live bool
	// WantsJSON means that lines of text are of no use, so that nothing is lost by holding them back.
	WantsJSON bool
	// Log is told of guesses that could be wrong. It may be nil.
	Log *slog.Logger
	// Told, if set, is shared by readers that log each kind of message once among them.
	Told *sync.Map
	// Limit, if set, wraps what gzip yields.
	Limit func(io.Reader) io.Reader
}

// Reader decodes one input. What it yields depends neither on the sizes of
// chunks nor on how the input cuts its bytes.
type Reader struct {
	in    Input
	opts  Options
	win   window
	state State
	// step consumes a record or some padding. It returns false if it cannot now.
	step func() bool
	// err is why the reader could not start.
	err error
	// undecided means that a live input failed, or was stopped, before it had shown its layout.
	undecided bool
	chunk     *connector.Chunk
	shape     Shape
	// told holds the formats of the messages logged so far.
	told map[string]bool
	// converted and compacted are scratch space for one record.
	converted, compacted []byte
}

// NewReader returns a reader of in. The options must be valid.
func NewReader(in Input, opts Options) *Reader { return &Reader{in: in, opts: opts} }

// Start works out the encoding, the format and any header, and reports an
// input that cannot be read at all. Read calls it if nobody has.
func (r *Reader) Start() error {
	if r.step == nil && r.err == nil {
		r.err = r.start()
	}
	return r.err
}

func (r *Reader) start() error {
	if err := r.open(); err != nil {
		return err
	}
	err := r.checkText()
	if err == nil {
		r.state.Format = r.guessFormat()
	}
	if !r.in.Live && !r.win.has(1) && !r.win.failed() {
		r.tell(slog.LevelWarn, "the input is empty")
	}
	if r.state.Format == CSV {
		err = r.readHeader()
	}
	if err != nil || r.undecided {
		if r.win.failed() {
			err = r.win.err
		}
		return r.wrap(err)
	}
	return r.begin()
}

// begin sets the reader up for the format in its state.
func (r *Reader) begin() error {
	switch r.state.Format {
	case JSON:
		r.step = r.stepJSON
	case Lines:
		r.step = r.stepLine
	case CSV:
		r.step = newTable(r).step
	default:
		return r.wrap(fmt.Errorf("unknown format %q", r.state.Format))
	}
	return nil
}

// Read fills the empty chunk's Records, Count, Rejected and Place with at most
// limit records. After the last chunk it returns io.EOF and no records.
func (r *Reader) Read(chunk *connector.Chunk, limit int) error {
	if err := r.Start(); err != nil {
		return err
	}
	w := &r.win
	r.chunk, w.hurried, w.starved = chunk, false, false
	for r.empty() {
		if !r.next() {
			return r.end()
		}
	}
	full := connector.ChunkBytes
	if w.hurried = r.in.Live; w.hurried {
		full += full / 4 // so that one read of a pipe makes one chunk, not one and a sliver
	}
	r.reserve(min(limit, full), full)
	stop := w.offset() + int64(full)
	hasRoom := func() bool {
		return chunk.Count+len(chunk.Rejected) < limit && len(chunk.Records) < full &&
			len(chunk.Rejected) < maxRejected && w.offset() < stop
	}
	for hasRoom() {
		if r.takeAlike(limit, full, stop); !hasRoom() || !r.next() {
			break
		}
	}
	return nil
}

// reserve sizes a chunk by its first record, which spares a caller without a buffer many copies.
func (r *Reader) reserve(limit, full int) {
	first := min(len(r.chunk.Records), full)
	size := int(min(int64(first)*int64(limit-1), int64(full)))
	if r.in.Live || r.win.err != nil || len(r.win.buf) < readBytes {
		size = min(size, 2*r.Buffered())
	}
	if cap(r.chunk.Records) < size/2 {
		r.chunk.Records = slices.Grow(r.chunk.Records, size)
	}
}

func (r *Reader) next() bool { return (!r.state.AfterCR || r.finishCRLF()) && r.step() }

func (r *Reader) empty() bool { return r.chunk.Count == 0 && len(r.chunk.Rejected) == 0 }

func (r *Reader) end() error {
	var damage damagedError
	if r.win.failed() || errors.As(r.win.err, &damage) {
		return fmt.Errorf("%s:%d: %w", r.in.Name, r.line(), r.win.err)
	}
	return io.EOF
}

// Buffered returns how many bytes were taken from the input but are in no chunk yet.
func (r *Reader) Buffered() int { return len(r.win.bytes()) }

// line returns the number of the line that the window starts in.
func (r *Reader) line() int64 { return r.state.Lines + 1 }

// origin returns the origin of a record that starts the window. The first one places the chunk.
func (r *Reader) origin() uint32 {
	if r.empty() {
		r.chunk.Place = connector.Place{Name: r.in.Name, Unit: "line", First: r.line()}
	}
	return uint32(r.line() - r.chunk.Place.First)
}

// emit adds a record to the chunk, as UTF-8.
func (r *Reader) emit(record []byte) {
	if !isASCII(record) {
		text, ok := r.toUTF8(record)
		switch {
		case !ok:
			r.reject(record, reasonEncoding)
			return
		case len(text) > abi.MaxRecord:
			r.reject(record, reasonTooLong)
			return
		}
		record = text
	}
	r.chunk.Records = r.chunk.Records.Append(r.origin(), record)
	r.chunk.Count++
}

func (r *Reader) reject(input []byte, reason string) {
	r.origin()
	r.chunk.Rejected = append(r.chunk.Rejected,
		connector.Rejected{Position: r.line(), Bytes: bytes.Clone(input), Reason: reason})
}

// tell logs a message the first time that its format comes up.
func (r *Reader) tell(level slog.Level, format string, args ...any) {
	if r.in.Log == nil || r.told[format] {
		return
	}
	if r.told == nil {
		r.told = map[string]bool{}
	}
	if r.told[format] = true; r.in.Told != nil {
		if _, told := r.in.Told.LoadOrStore(format, true); told {
			return
		}
	}
	r.in.Log.Log(context.Background(), level, fmt.Sprintf("%s:%d: %s", r.in.Name, r.line(), fmt.Sprintf(format, args...)))
}

func (r *Reader) wrap(err error) error { return fmt.Errorf("%s: %w", r.in.Name, err) }
