package decode

import (
	"bufio"
	"cmp"
	"errors"
	"hash/crc32"
	"io"

	"golang.org/x/text/transform"
)

// State1 is a State of version 1. That version detected encodings, counted the
// byte-order mark, and counted Windows-1252 before converting it.
type State1 struct {
	State
	Windows1252 bool `json:"windows_1252"`
}

// version1Starts are the first bytes by which version 1 knew an encoding. A question mark is any byte.
var version1Starts = []struct {
	magic, encoding string
	marked          bool
}{
	{"\xef\xbb\xbf", "utf-8", true},
	{"\xff\xfe\x00\x00", "utf-32le", true}, {"\x00\x00\xfe\xff", "utf-32be", true},
	{"\xff\xfe", "utf-16le", true}, {"\xfe\xff", "utf-16be", true},
	{"?\x00?\x00", "utf-16le", false}, {"\x00?\x00?", "utf-16be", false},
}

// Migrate reads an input up to the old state, and returns the State at that place, or ErrChanged.
// The rest of the input is then read in the encoding that was detected.
func (old State1) Migrate(input io.Reader, opts Options) (State, error) {
	state, in := old.State, bufio.NewReader(Unpack(input))
	oldSum, newSum := crc32.New(castagnoli), crc32.New(castagnoli)
	left := old.Offset
	for _, start := range version1Starts {
		if !hasMagic(in, start.magic) || !start.marked && (opts.Encoding != "" || hasMagic(in, "\x00\x00")) {
			continue
		}
		state.Encoding = start.encoding
		if start.marked {
			n, _ := io.WriteString(oldSum, "\ufeff") // a hash does not fail
			left -= int64(n)
		}
		break
	}
	decoder, err := newDecoder(cmp.Or(state.Encoding, opts.Encoding))
	if err != nil {
		return state, err
	}
	counted := &io.LimitedReader{R: transform.NewReader(in, decoder), N: left}
	read := io.TeeReader(counted, oldSum)
	if old.Windows1252 {
		state.Encoding = "windows-1252"
		decoder, _ = newDecoder(state.Encoding) // it is known
		read = transform.NewReader(read, decoder)
	}
	state.Offset, err = io.Copy(newSum, read)
	state.Sum = newSum.Sum32()
	if (err == nil || errors.Is(err, ErrCut)) && (counted.N != 0 || oldSum.Sum32() != old.Sum) {
		err = ErrChanged
	}
	return state, err
}
