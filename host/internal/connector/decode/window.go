package decode

import (
	"errors"
	"hash/crc32"
	"io"
	"time"

	"github.com/weir/weir/sdk/abi"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// window holds the input that is not yet consumed. Parsers look ahead by
// index and drop bytes only once a record is whole, so one that has to pause
// leaves no trace.
type window struct {
	in         io.Reader
	buf        []byte
	start, end int
	// base is the offset of buf[0] in the input. sum covers all before buf[summed].
	base   int64
	sum    uint32
	summed int
	// brimmed means that the last read filled the buffer.
	brimmed bool
	// hurried forbids reading, and starved says that this held a parser up.
	hurried, starved bool
	err              error
}

func (w *window) bytes() []byte { return w.buf[w.start:w.end] }
func (w *window) drop(n int)    { w.start += n }
func (w *window) offset() int64 { return w.base + int64(w.start) }

func (w *window) checksum() uint32 {
	w.sum = crc32.Update(w.sum, castagnoli, w.buf[w.summed:w.start])
	w.summed = w.start
	return w.sum
}

// has reads until n bytes are there, and reports whether they are.
func (w *window) has(n int) bool {
	for w.end-w.start < n {
		if !w.more() {
			return false
		}
	}
	return true
}

// more reads at least one byte, and reports whether it could. Slices from
// bytes are stale afterwards, but indexes into them hold.
func (w *window) more() bool {
	if w.err != nil {
		return false
	}
	if w.hurried {
		w.starved = true
		return false
	}
	w.makeRoom()
	var n int
	n, w.err = w.in.Read(w.buf[w.end:min(len(w.buf), w.end+readBytes)])
	w.end += n
	w.brimmed = w.end == len(w.buf)
	return n > 0
}

// readSome waits through reads of nothing, which an io.Pipe gives for each empty write.
func readSome(in io.Reader, p []byte) (int, error) {
	for empty := 0; ; empty++ {
		if n, err := in.Read(p); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		if empty > 100 {
			time.Sleep(time.Millisecond) // The reader may not block at all.
		}
	}
}

func (w *window) makeRoom() {
	held := w.bytes()
	if w.end+minRoom <= len(w.buf) && len(held) > len(w.buf)-w.end {
		return
	}
	size := len(w.buf)
	switch {
	case size > readBytes && len(held) < readBytes/2:
		size = readBytes
	case len(held) > size/2 || w.brimmed && size < readBytes:
		size = min(2*size, max(abi.MaxRecord, len(held))+sampleBytes)
	}
	w.checksum()
	size = max(size, minBuffer)
	if size != len(w.buf) {
		w.buf = make([]byte, size)
	}
	w.base += int64(w.start)
	w.start = 0
	w.summed = 0
	w.end = copy(w.buf, held)
}

// wake lets the window read again after a pause.
func (w *window) wake() {
	w.hurried = false
	w.starved = false
	if errors.Is(w.err, ErrIdle) {
		w.err = nil
	}
}

// idle reports whether the input has nothing new.
func (w *window) idle() bool { return errors.Is(w.err, ErrIdle) || errors.Is(w.err, ErrReopen) }

func (w *window) damaged() bool {
	_, damaged := errors.AsType[damagedError](w.err)
	return damaged
}

// cut reports whether the input broke off, so that its last bytes are not a line.
func (w *window) cut() bool { return errors.Is(w.err, ErrCut) }

// failed reports whether reading stopped short of the input's end.
func (w *window) failed() bool { return w.err != nil && !errors.Is(w.err, io.EOF) && !w.cut() }

// paused reports, when more has returned false, whether the input goes on.
func (w *window) paused() bool { return w.starved || w.failed() }
