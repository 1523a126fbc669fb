// Package decode turns a stream of bytes into records: JSON, CSV, lines of text, or one record of it all.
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
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// ErrCut is what an input returns to end early. The whole lines before it are
// read, a half line is set aside, and Read then returns io.EOF.
var ErrCut = errors.New("the input was cut short")

// ErrIdle is what a live input may return when it has nothing at present. Read passes it on
// if no record is at hand, and may be called again.
var ErrIdle = errors.New("the input has nothing new")

// ErrReopen is returned in place of ErrIdle where a reader cannot pause. A new one must take over at its last state.
var ErrReopen = errors.New("the input has nothing new, in the middle of something")

// Reasons that all formats share.
const (
	reasonCut     = "the input was cut short in the middle of this record"
	reasonTooLong = "the record is longer than 16 MiB"
)

// Input is a stream to decode. It may be compressed.
type Input struct {
	Reader io.Reader
	// Name appears in places and messages. Its extension suggests the format.
	Name string
	// Live means that Reader may wait for more bytes. It is then never read
	// while a record is at hand, and never read ahead to detect the layout.
	Live bool
	// WantsJSON means that lines of text are of no use, so that nothing is lost by holding them back.
	WantsJSON bool
	// Whole means that an end inside a JSON array is an error, rather than something to set aside.
	Whole bool
	// Headless means that CSV has no header. Unless the options name the columns, they are column1 and so on.
	Headless bool
	// Before, if set, is the last state of the file that this one took over from in a rotation.
	Before *State
	// Log is told of guesses that could be wrong. It may be nil.
	Log *slog.Logger
	// Told, if set, is shared by readers that log each kind of message once among them.
	Told *sync.Map
	// Limit, if set, wraps what gzip yields, which is then the only compression that is read.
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
	// takeMany consumes, within some room, the ordinary records at hand. It is a shortcut for many steps.
	takeMany func(room)
	// skippable says of a line of CSV whether it can be dropped unread.
	skippable func(line []byte) bool
	// err is why the reader cannot go on.
	err error
	// undecided means that a live input failed, or was stopped, before it had shown its layout.
	undecided bool
	chunk     *connector.Chunk
	shape     Shape
	// told holds the formats of the messages logged so far.
	told map[string]bool
	// compacted is scratch space for one record.
	compacted []byte
}

// NewReader returns a reader of in. The options must be valid.
func NewReader(in Input, opts Options) *Reader { return &Reader{in: in, opts: opts} }

// Start works out the format and any header, and reports an
// input that cannot be read at all. Read calls it if nobody has.
func (r *Reader) Start() error {
	if r.step == nil && r.err == nil && r.opts.Format != Bytes {
		r.err = r.start()
	}
	return r.err
}

func (r *Reader) start() error {
	if err := r.open(); err != nil {
		return err
	}
	err := r.findLayout()
	switch {
	case r.win.idle():
		return ErrReopen
	case err == nil && !r.undecided:
		return r.begin()
	case r.win.failed() || r.win.damaged():
		err = r.win.err
	}
	return r.wrap(err)
}

func (r *Reader) findLayout() error {
	if err := r.refuseBinary(); err != nil {
		return err
	}
	if r.in.Before != nil && r.inherit(*r.in.Before) {
		return nil
	}
	r.state.Format = r.guessFormat()
	if !r.in.Live && !r.win.has(1) && !r.win.failed() {
		r.tell(slog.LevelWarn, "the input is empty")
	}
	if r.state.Format == CSV {
		return r.readHeader()
	}
	return nil
}

// begin sets the reader up for the format in its state.
func (r *Reader) begin() error {
	switch r.state.Format {
	case JSON:
		r.step = r.stepJSON
		r.takeMany = r.takeAlike
	case Lines:
		r.step = r.stepLine
		r.takeMany = r.takeLines
	case CSV:
		t := newTable(r)
		r.step = t.step
		r.takeMany = t.takePlain
		r.skippable = t.isWholeRow
	default:
		return r.wrap(fmt.Errorf("unknown format %q", r.state.Format))
	}
	return nil
}

// Read fills the empty chunk's Records, Count, Rejected and Place with at most
// limit records. After the last chunk it returns io.EOF and no records.
func (r *Reader) Read(chunk *connector.Chunk, limit int) error {
	if r.opts.Format == Bytes {
		return r.readWhole(chunk)
	}
	if err := r.Start(); err != nil {
		return err
	}
	w := &r.win
	r.chunk = chunk
	w.wake()
	for r.empty() {
		if !r.next() {
			return r.end()
		}
	}
	chunk.CSV = r.state.Format == CSV
	full := max(connector.ChunkBytes, chunk.Room)
	w.hurried = r.in.Live
	if w.hurried {
		full += full / 4 // so that one read of a pipe makes one chunk, not one and a sliver
	}
	if chunk.Dropping > 0 && chunk.Count <= 1 && time.Now().Before(chunk.Lapses) {
		r.readThinned(limit, full)
		return nil
	}
	r.reserve(min(limit, full), full)
	stop := w.offset() + int64(full)
	for shortcut := true; ; shortcut = !shortcut {
		left := room{limit - chunk.Count - len(chunk.Rejected), full, int(stop - w.offset())}
		switch {
		case left.records <= 0 || len(chunk.Records) >= full || left.input <= 0 || len(chunk.Rejected) >= maxRejected:
			return nil
		case shortcut:
			r.takeMany(left)
		case !r.next():
			return nil
		}
	}
}

// room is what a chunk may still take: so many records, while it has under so many bytes, that start in so many bytes of input.
type room struct{ records, bytes, input int }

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

func (r *Reader) next() bool {
	if r.state.AfterCR && !r.finishCRLF() {
		return false
	}
	if b := r.win.bytes(); (len(b) == 0 || b[0] == 0 || b[0] == 0xef) && !r.skipPadding() {
		return false
	}
	return r.step()
}

func (r *Reader) empty() bool { return r.chunk.Count+r.chunk.Shed == 0 && len(r.chunk.Rejected) == 0 }

func (r *Reader) end() error {
	switch {
	case r.err != nil:
		return r.err
	case r.win.idle():
		return r.win.err
	case r.win.failed() || r.win.damaged():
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

// emit adds a record to the chunk, if it is UTF-8.
func (r *Reader) emit(record []byte) {
	if !isUTF8(record) {
		r.reject(record, reasonEncoding)
		return
	}
	if len(record) > abi.MaxRecord { // null is longer than NaN
		r.reject(record[:excerptBytes], reasonTooLong)
		return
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
	if r.in.Log == nil || r.told[format] || r.step == nil && r.win.idle() {
		return
	}
	if r.told == nil {
		r.told = map[string]bool{}
	}
	r.told[format] = true
	if r.in.Told != nil {
		if _, told := r.in.Told.LoadOrStore(format, true); told {
			return
		}
	}
	r.in.Log.Log(context.Background(), level, fmt.Sprintf("%s:%d: %s", r.in.Name, r.line(), fmt.Sprintf(format, args...)))
}

func (r *Reader) wrap(err error) error { return fmt.Errorf("%s: %w", r.in.Name, err) }
