package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/text"
)

const reasonEncoding = "not valid UTF-8; if the input is in another encoding, such as windows-1252, set encoding"

// newDecoder returns what converts an input that is declared to be in the named encoding, or in none.
func newDecoder(name string) (transform.Transformer, error) {
	name = strings.ToLower(name)
	switch name {
	case "":
		return text.NewDecoder(encoding.Nop), nil
	case "utf-32", "utf-32le": // whose mark starts like that of UTF-16
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder(), nil
	case "utf-32be":
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM).NewDecoder(), nil
	case "cp437":
		return text.NewDecoder(charmap.CodePage437), nil
	case "cp850":
		return text.NewDecoder(charmap.CodePage850), nil
	}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "-", "")} {
		switch found, err := htmlindex.Get(spelling); {
		case found == unicode.UTF8: // whose decoder would hide bad bytes
			return newDecoder("")
		case err == nil && found != encoding.Replacement:
			return text.NewDecoder(found), nil
		}
	}
	return nil, fmt.Errorf("unknown encoding %q; use a name such as utf-8, utf-16le, windows-1252 or shift_jis", name)
}

// open puts decompression and conversion to UTF-8 between the input and the window.
func (r *Reader) open() error {
	name := cmp.Or(r.state.Encoding, r.opts.Encoding)
	decoder, err := newDecoder(name)
	if err != nil {
		return r.wrap(err)
	}
	known := compressions
	if r.in.Limit != nil {
		known = known[:1] // the others take as much memory as their data asks for
	}
	plain, compressed := unpack(r.in.Reader, known)
	if compressed && r.in.Limit != nil {
		plain = r.in.Limit(plain)
	}
	r.win.in = &converter{in: plain, decoder: decoder, declared: name != ""}
	return nil
}

// converter is transform.Reader for an input that may pause, and in pieces as large as the caller's.
type converter struct {
	in       io.Reader
	decoder  transform.Transformer
	declared bool
	// rest is what is not yet converted of raw, and err is what came after it.
	raw, rest []byte
	err       error
	// begun means that the decoder has taken something, and needless that it then changed nothing, so that it never will.
	begun, needless bool
}

// Read needs room for minRoom bytes.
func (c *converter) Read(p []byte) (int, error) {
	if c.needless && len(c.rest) == 0 && c.err == nil {
		c.raw = nil
		return c.in.Read(p)
	}
	for {
		// The decoder would hold back a first line that is shorter than a mark.
		shortLine := !c.begun && !c.declared && len(c.rest) < 3 && indexCROrLF(c.rest) >= 0
		ended := errors.Is(c.err, io.EOF) || errors.Is(c.err, ErrCut)
		n, used, _ := c.decoder.Transform(p, c.rest, ended || shortLine) // it only ever lacks input or room
		c.needless = c.needless || !c.begun && !c.declared && n > 0 && bytes.Equal(p[:n], c.rest[:used])
		c.rest = c.rest[used:]
		c.begun = c.begun || used > 0
		if n > 0 {
			return n, nil
		}
		if err := c.err; err != nil {
			c.err = nil
			return 0, err
		}
		c.raw = slices.Grow(append(c.raw[:0], c.rest...), len(p))
		n, c.err = c.in.Read(c.raw[len(c.raw):][:len(p)])
		c.rest = c.raw[:len(c.raw)+n]
	}
}

// paddingOf counts what stands before a line and is no part of it: the zeros of a log that
// was truncated under its writer, and the mark of a file that was joined to another.
func paddingOf(line []byte) int {
	rest := bytes.TrimLeft(line, "\x00")
	for len(rest) >= 3 && rest[0] == 0xef && len(text.Decode(rest[:3])) == 0 {
		rest = bytes.TrimLeft(rest[3:], "\x00")
	}
	return len(line) - len(rest)
}

// skipPadding consumes that, and reports whether it could tell where it ends.
func (r *Reader) skipPadding() bool {
	w := &r.win
	for w.has(1) {
		w.drop(paddingOf(w.bytes()))
		b := w.bytes()
		if len(b) > 0 && (b[0] != 0xef || len(b) >= 3 || isLineEnd(b[len(b)-1])) {
			return true
		}
		if !w.more() {
			break
		}
	}
	return !w.paused()
}
