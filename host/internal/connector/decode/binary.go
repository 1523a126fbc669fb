package decode

import (
	"bytes"
	"errors"
	"strings"
)

const useBytes = "; to take it whole as one record, set format: bytes"

// binaryKinds are files that get mistaken for text, by their first bytes.
var binaryKinds = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive or a spreadsheet such as .xlsx; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an .xls spreadsheet or another Office document; save it as CSV"},
	{"PAR1\x15", "a Parquet file; convert it to CSV or JSON Lines"},
	{"SQLite format 3\x00", "an SQLite database; export it as CSV or JSON Lines"},
	{"\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4 -dc"},
	{"%PDF-", "a PDF document" + useBytes},
	{"\x89PNG", "a PNG image" + useBytes},
	{"\xff\xd8\xff", "a JPEG image" + useBytes},
}

var errBinary = errors.New("this is binary data, not text; if it is UTF-32, or UTF-16 with no byte-order mark, set encoding" + useBytes)

// refuseBinary looks at the start of the input.
func (r *Reader) refuseBinary() error {
	r.skipPadding()
	for _, kind := range binaryKinds {
		if r.startsWith(kind.magic) {
			return errors.New("this is not text: it is " + kind.what)
		}
	}
	// One run of zeros in a line is a hole, as a crash leaves in a log.
	var head []byte
	for line := range bytes.Lines(r.head()) {
		before, after, _ := bytes.Cut(line, make([]byte, 4))
		head = append(append(head, before...), bytes.TrimLeft(after, "\x00")...)
	}
	controls := 0
	for _, c := range head {
		if c < ' ' && !isSpace(c) && strings.IndexByte("\a\b\f\v\x1b\x1e\x1f", c) < 0 && string(c) != r.opts.Delimiter {
			controls++
		}
	}
	if controls >= 8 && controls*20 > len(head) || bytes.Count(head, []byte{0})*3 > len(head) {
		return errBinary
	}
	return nil
}

// head returns the first bytes of the window: of a live input, no more than a line.
func (r *Reader) head() []byte {
	const size = 1024
	for {
		b := r.win.bytes()
		b = b[:min(size, len(b))]
		if r.in.Live && (is(b, 0, '[') || is(b, 0, '{')) {
			r.win.has(2)
			return r.win.bytes()[:min(2, len(r.win.bytes()))] // JSON may yield a record before its line ends
		}
		if i := indexCROrLF(b); r.in.Live && i >= 0 {
			return b[:i]
		}
		if len(b) == size || !r.win.more() {
			return r.win.bytes()[:len(b)]
		}
	}
}

func (r *Reader) startsWith(prefix string) bool {
	for i := range len(prefix) {
		if !r.win.has(i+1) || r.win.bytes()[i] != prefix[i] {
			return false
		}
	}
	return true
}
