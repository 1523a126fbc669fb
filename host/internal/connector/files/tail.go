package files

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector/decode"
)

// tail reads one file of a log, and waits at its end until it grows or another
// file takes over the log's path.
type tail struct {
	*control
	file   *os.File
	path   string
	offset int64
	// modified is when the file was last written before it was opened. No copy of it is older.
	modified time.Time
	// witness is the bytes just before offset. If they change, the file was
	// truncated, even if it has since grown back.
	witness, scratch []byte
	// hasty makes the end of the file the end of the input.
	hasty     bool
	truncated bool
}

func (t *tail) Read(p []byte) (int, error) {
	var poll poller
	for replaced := false; ; {
		if err := t.interrupted(); err != nil {
			return 0, err
		}
		n, err := t.file.ReadAt(p, t.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		// Checked after the read, so that nothing of a newer file is taken for the old one's.
		switch {
		case !t.holdsWitness(t.file):
			if t.truncated = !t.switchToCopy(); t.truncated {
				return 0, decode.ErrCut
			}
			continue
		case n > 0:
			t.advance(p[:n])
			return n, nil
		case replaced || t.hasty:
			return 0, io.EOF
		}
		// Once the writer has moved on, one more look finds the last that it wrote here.
		replaced = t.replaced()
		if err := poll.wait(t.ctx, t.stopped); err != nil {
			return 0, err
		}
	}
}

func (t *tail) advance(read []byte) {
	t.offset += int64(len(read))
	t.witness = append(t.witness, read[max(len(read)-witnessBytes, 0):]...)
	t.witness = slices.Delete(t.witness, 0, max(len(t.witness)-witnessBytes, 0))
}

func (t *tail) holdsWitness(file *os.File) bool {
	t.scratch = slices.Grow(t.scratch[:0], len(t.witness))[:len(t.witness)]
	n, _ := file.ReadAt(t.scratch, t.offset-int64(len(t.witness))) // a short read does not match
	return bytes.Equal(t.scratch[:n], t.witness)
}

// switchToCopy goes on in the copy made before a truncation, if there is one.
func (t *tail) switchToCopy() bool {
	for _, old := range slices.Backward(rotated(t.path)) {
		if old.info.ModTime().Before(t.modified) {
			break
		}
		file, err := os.Open(old.path)
		if err != nil {
			continue
		}
		found := t.holdsWitness(file)
		if found {
			t.file, file = file, t.file
		}
		if _ = file.Close(); found { // it was only read
			return true
		}
	}
	return false
}

// replaced reports whether the writer has started on a later file. A new log
// that is still empty does not show that.
func (t *tail) replaced() bool {
	mine, err := t.file.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(t.path)
	if err == nil && (os.SameFile(mine, current) || current.Size() > 0) {
		return !os.SameFile(mine, current)
	}
	return slices.ContainsFunc(later(rotated(t.path), mine), func(old logFile) bool { return old.info.Size() > 0 })
}
