package files

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/weir/weir/host/internal/connector/decode"
)

// tail reads a file that may grow or be truncated. It never waits.
type tail struct {
	*control
	file   *os.File
	offset int64
	// witness is the bytes just before offset. If they change, the file was
	// truncated, even if it has since grown back.
	witness, scratch []byte
	truncated        bool
	// atEnd means that the last read took all that there was.
	atEnd bool
	// end is what it returns when there is nothing to read.
	end error
}

func (t *tail) Read(p []byte) (int, error) {
	if err := t.interrupted(); err != nil {
		return 0, err
	}
	n, err := t.file.ReadAt(p[:min(len(p), tailBytes)], t.offset)
	t.atEnd = errors.Is(err, io.EOF)
	if err != nil && !t.atEnd {
		return 0, err
	}
	// Checked after the read, so that nothing of a newer file is taken for the old one's.
	if t.isTruncated() || n == 0 {
		return 0, t.end
	}
	t.offset += int64(n)
	t.witness = append(t.witness, p[max(n-witnessBytes, 0):n]...)
	t.witness = slices.Delete(t.witness, 0, max(len(t.witness)-witnessBytes, 0))
	return n, nil
}

func (t *tail) isTruncated() bool {
	t.scratch = slices.Grow(t.scratch[:0], len(t.witness))[:len(t.witness)]
	n, _ := t.file.ReadAt(t.scratch, t.offset-int64(len(t.witness))) // a short read does not match
	t.truncated = t.truncated || !bytes.Equal(t.scratch[:n], t.witness)
	return t.truncated
}

// hasGrown reports whether there is more to read.
func (t *tail) hasGrown() bool {
	info, err := t.file.Stat()
	return !t.isTruncated() && err == nil && info.Size() > t.offset
}

func (t *tail) rewind() {
	t.offset = 0
	t.witness = t.witness[:0]
}

func newTail(c *control, file *os.File) *tail {
	return &tail{control: c, file: file, end: decode.ErrIdle}
}
