package decode

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b"

// damagedError cuts the input short, and is reported once the rest is read.
type damagedError struct{ cause error }

func (e damagedError) Error() string {
	return "the gzip data is damaged or incomplete: " + e.cause.Error()
}

func (damagedError) Is(target error) bool { return target == ErrCut }

// gunzip reads gzip members one after another. Unlike gzip.Reader it hands over
// the end of a member before it waits for the next.
type gunzip struct {
	in       *bufio.Reader
	member   gzip.Reader
	inMember bool
}

func (g *gunzip) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !g.inMember {
			if err = g.member.Reset(g.in); err != nil {
				break
			}
			g.member.Multistream(false)
			g.inMember = true
		}
		if n, err = g.member.Read(p); errors.Is(err, io.EOF) {
			g.inMember, err = false, nil
		}
	}
	var corrupt flate.CorruptInputError
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) ||
		errors.Is(err, gzip.ErrHeader) || errors.As(err, &corrupt) {
		err = damagedError{err}
	}
	return n, err
}
