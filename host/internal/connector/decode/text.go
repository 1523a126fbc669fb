package decode

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark  = "\xef\xbb\xbf"
	reasonEncoding = "not valid UTF-8; if the input is in another encoding, set encoding"
)

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	utf32LE = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	utf32BE = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
)

// lookUpEncoding returns the named encoding, or nil for no name.
func lookUpEncoding(name string) (encoding.Encoding, error) {
	name = strings.ToLower(name)
	switch name {
	case "":
		return nil, nil
	case "utf-32le":
		return utf32LE, nil
	case "utf-32be":
		return utf32BE, nil
	case "cp437":
		return charmap.CodePage437, nil
	case "cp850":
		return charmap.CodePage850, nil
	}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "-", "")} {
		if found, err := htmlindex.Get(spelling); err == nil && found != encoding.Replacement {
			return found, nil
		}
	}
	return nil, fmt.Errorf("unknown encoding %q; use a name such as utf-8, utf-16le, windows-1252 or shift_jis", name)
}

// open puts decompression and conversion to UTF-8 between the input and the window.
func (r *Reader) open() error {
	declared, err := lookUpEncoding(r.opts.Encoding)
	if err != nil {
		return r.wrap(err)
	}
	in := newLookahead(r.in.Reader)
	if in.startsWith(gzipMagic) {
		var plain io.Reader = &gunzip{in: bufio.NewReaderSize(in, 32<<10)}
		if r.in.Limit != nil {
			plain = r.in.Limit(plain)
		}
		in = newLookahead(plain)
	}
	found := in.markedEncoding()
	if found == nil {
		found = declared
	}
	if found == nil && (!r.in.Live || !in.startsWith("\n") && !in.startsWith("\r")) {
		found = in.unmarkedUTF16()
	}
	r.win.in, r.state.UTF8 = in, found != nil
	if found != nil && found != unicode.UTF8 {
		r.win.in = transform.NewReader(in, found.NewDecoder())
	}
	return nil
}

// lookahead shows the first bytes of an input, waiting for no more than it must.
type lookahead struct {
	in   io.Reader
	head []byte
	err  error
}

func newLookahead(in io.Reader) *lookahead { return &lookahead{in: in, head: make([]byte, 0, 4)} }

// at returns one of the first four bytes, or -1 if the input is shorter.
func (l *lookahead) at(i int) int {
	for len(l.head) <= i && l.err == nil {
		var n int
		n, l.err = readSome(l.in, l.head[len(l.head):cap(l.head)])
		l.head = l.head[:len(l.head)+n]
	}
	if len(l.head) <= i {
		return -1
	}
	return int(l.head[i])
}

func (l *lookahead) startsWith(prefix string) bool {
	for i := range len(prefix) {
		if l.at(i) != int(prefix[i]) {
			return false
		}
	}
	return true
}

func (l *lookahead) Read(p []byte) (int, error) {
	if len(l.head) > 0 {
		n := copy(p, l.head)
		l.head = l.head[n:]
		return n, nil
	}
	if l.err != nil {
		return 0, l.err
	}
	return readSome(l.in, p)
}

func (l *lookahead) markedEncoding() encoding.Encoding {
	switch {
	case l.startsWith(byteOrderMark):
		return unicode.UTF8
	case l.startsWith("\xff\xfe\x00\x00"):
		return utf32LE
	case l.startsWith("\x00\x00\xfe\xff"):
		return utf32BE
	case l.startsWith("\xff\xfe"):
		return utf16LE
	case l.startsWith("\xfe\xff"):
		return utf16BE
	}
	return nil
}

// unmarkedUTF16 recognises UTF-16 that starts with two Latin characters.
func (l *lookahead) unmarkedUTF16() encoding.Encoding {
	switch {
	case l.at(0) > 0 && l.at(1) == 0 && l.at(2) > 0 && l.at(3) == 0:
		return utf16LE
	case l.at(0) == 0 && l.at(1) > 0 && l.at(2) == 0 && l.at(3) > 0:
		return utf16BE
	}
	return nil
}

// binaryKinds are files that get mistaken for text, by their first bytes.
var binaryKinds = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive or a spreadsheet such as .xlsx; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an .xls spreadsheet or another Office document; save it as CSV"},
	{"PAR1\x15", "a Parquet file; convert it to CSV or JSON Lines"},
	{"SQLite format 3\x00", "an SQLite database; export it as CSV or JSON Lines"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstd -dc"},
	{"\xfd7zXZ", "compressed with xz; pipe it through xz -dc"},
	{"BZh91AY&SY", "compressed with bzip2; pipe it through bzip2 -dc"},
	{"%PDF-", "a PDF document"},
	{"\x89PNG", "a PNG image"},
	{"\xff\xd8\xff", "a JPEG image"},
}

var errBinary = errors.New("this is binary data, not text; if it is UTF-16 or UTF-32, set encoding")

// checkText consumes a byte-order mark and refuses binary data.
func (r *Reader) checkText() error {
	w := &r.win
	// A log that was truncated under its writer starts with a run of zeros.
	for r.in.Live && r.startsWith("\x00") {
		w.drop(1)
	}
	if r.startsWith(byteOrderMark) {
		w.drop(len(byteOrderMark))
	}
	for _, kind := range binaryKinds {
		if r.startsWith(kind.magic) {
			return errors.New("this is not text: it is " + kind.what)
		}
	}
	head := r.head()
	controls := 0
	for _, c := range head {
		if c < ' ' && !isSpace(c) && strings.IndexByte("\a\b\f\v\x1b\x1e\x1f", c) < 0 && string(c) != r.opts.Delimiter {
			controls++
		}
	}
	if controls >= 8 && controls*20 > len(head) {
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
		if i := indexCROrLF(b); r.in.Live && i >= 0 {
			return b[:i]
		}
		if r.in.Live && is(b, 0, '[') {
			return nil // an array yields its elements before its line ends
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

// toUTF8 returns text that is not ASCII as UTF-8, valid until the next call.
// What is not UTF-8 is Windows-1252, unless the input has shown itself to be UTF-8.
func (r *Reader) toUTF8(text []byte) ([]byte, bool) {
	if utf8.Valid(text) {
		r.state.UTF8 = r.state.UTF8 || !r.state.Windows1252
		return text, true
	}
	if r.state.UTF8 || !r.state.Windows1252 && mostlyUTF8(text) {
		return nil, false
	}
	out := r.converted[:0]
	for _, c := range text {
		char := charmap.Windows1252.DecodeByte(c)
		if char == utf8.RuneError {
			return nil, false
		}
		out = utf8.AppendRune(out, char)
	}
	r.converted, r.state.Windows1252 = out, true
	r.tell(slog.LevelWarn, "the text is not UTF-8, so it is read as Windows-1252; if that is wrong, set encoding")
	return out, true
}

// mostlyUTF8 reports whether text has well-formed wide characters, and no more flaws than those.
func mostlyUTF8(text []byte) bool {
	wide, flaws := 0, 0
	for len(text) > 0 {
		_, size := utf8.DecodeRune(text)
		if size > 1 {
			wide++
		} else if text[0] >= 0xc0 {
			flaws++
		}
		text = text[size:]
	}
	return wide >= max(flaws, 1)
}

// trimMark removes the byte-order mark that joining files leaves at the start of a line.
func trimMark(line []byte) []byte {
	for bytes.HasPrefix(line, []byte(byteOrderMark)) {
		line = line[len(byteOrderMark):]
	}
	return line
}
