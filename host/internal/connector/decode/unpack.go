package decode

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// compression is a way to compress that is recognised by an input's first bytes.
type compression struct {
	name, extension, magic string
	open                   func(*bufio.Reader) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", ".gz", "\x1f\x8b", func(in *bufio.Reader) (io.Reader, error) {
		member, err := gzip.NewReader(in)
		if err == nil {
			member.Multistream(false) // or it would wait for the next member before it hands over the end of this one
		}
		return member, err
	}},
	{"zstd", ".zst", "\x28\xb5\x2f\xfd", func(in *bufio.Reader) (io.Reader, error) {
		return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}},
	{"xz", ".xz", "\xfd7zXZ\x00", func(in *bufio.Reader) (io.Reader, error) { return xz.NewReader(in) }},
	{"bzip2", ".bz2", "BZh?1AY&SY", func(in *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(in), nil }},
}

// Uncompressed returns a file's name without the extension of a compression that can be read.
func Uncompressed(name string) string {
	for _, c := range compressions {
		if stem := len(name) - len(c.extension); stem >= 0 && strings.EqualFold(name[stem:], c.extension) {
			return name[:stem]
		}
	}
	return name
}

// Unpack returns the bytes of an input that may be compressed.
func Unpack(in io.Reader) io.Reader {
	plain, _ := unpack(in, compressions)
	return plain
}

func unpack(in io.Reader, known []compression) (plain io.Reader, compressed bool) {
	source := &watchedReader{in: in}
	head := bufio.NewReaderSize(source, 16)
	for _, c := range known {
		if hasMagic(head, c.magic) {
			return &unpacker{compression: c, source: source, in: bufio.NewReaderSize(head, 32<<10)}, true
		}
	}
	return head, false
}

// hasMagic waits for no more bytes than it must. A question mark stands for any byte.
func hasMagic(in *bufio.Reader, magic string) bool {
	for i := range len(magic) {
		if head, _ := in.Peek(i + 1); len(head) <= i || head[i] != magic[i] && magic[i] != '?' { // an error comes again
			return false
		}
	}
	return true
}

// watchedReader keeps its input's error, to tell that from a fault in the data. All but ErrIdle are final.
type watchedReader struct {
	in  io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (n int, _ error) {
	if w.err == nil || errors.Is(w.err, ErrIdle) {
		n, w.err = readSome(w.in, p)
	}
	return n, w.err
}

// damagedError cuts the input short, and is reported once the rest is read.
type damagedError struct {
	compression string
	cause       error
}

func (e damagedError) Error() string {
	return fmt.Sprintf("the %s data is damaged or incomplete: %v", e.compression, e.cause)
}

func (damagedError) Is(target error) bool { return target == ErrCut }

// unpacker decompresses one stream after another.
type unpacker struct {
	compression
	source *watchedReader
	in     *bufio.Reader
	// stream is nil between two of them, which is the only place where it can pause.
	stream io.Reader
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if u.stream == nil {
			if _, err = u.in.Peek(1); err != nil {
				return 0, err
			}
			u.stream, err = u.open(u.in)
			if err != nil {
				break
			}
		}
		n, err = u.stream.Read(p)
		if errors.Is(err, io.EOF) {
			u.stream = nil
			err = nil
		}
	}
	switch {
	case err == nil:
	case u.source.err == nil || errors.Is(u.source.err, io.EOF):
		err = damagedError{u.name, err}
	case errors.Is(u.source.err, ErrIdle):
		err = ErrReopen
	default:
		err = u.source.err
	}
	return n, err
}
