package decode

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/weir/weir/host/internal/connector"
)

const byteOrderMark = "\ufeff"

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	utf32LE = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	utf32BE = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
)

func encode(t *testing.T, to encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := to.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestSameDataSavedEveryWay(t *testing.T) {
	want := list(`{"città":"Zürich €","co":2.5,"zip":"08123"}`, `{"città":"Köln","co":-1,"zip":null}`)
	layouts := map[string]string{
		"commas":       "città,co,zip\nZürich €,2.5,08123\nKöln,-1,\n",
		"semicolons":   "città;co;zip\nZürich €;2,5;08123\nKöln;-1;\n",
		"tabs":         "città\tco\tzip\nZürich €\t2.5\t08123\nKöln\t-1\t\n",
		"bars":         "città|co|zip\nZürich €|2.5|08123\nKöln|-1|\n",
		"quoted":       "\"città\",\"co\",\"zip\"\n\"Zürich €\",\"2.5\",\"08123\"\n\"Köln\",\"-1\",\"\"\n",
		"spaces":       " città , co , zip \nZürich €, 2.5, 08123\nKöln, -1, \n",
		"empty":        "\n,,,,\n,città,co,zip,\n,,,,\n,Zürich €,2.5,08123,\n\n,Köln,-1,,\n,,,,\n",
		"title":        "Air quality\nby the hour\n\ncittà,co,zip\nZürich €,2.5,08123\nKöln,-1,\n",
		"padded title": "Air quality, 2024;;\n;;\ncittà;co;zip\nZürich €;2,5;08123\nKöln;-1;\n",
		"json lines":   strings.Join(want, "\n") + "\n",
		"json array":   "[" + strings.Join(want, ", ") + "]\n",
		"json pretty":  strings.NewReplacer("{", "  {\n    ", `,"`, ",\n    \"", "}", "\n  }").Replace("[\n" + strings.Join(want, ",\n") + "\n]\n"),
	}
	savers := map[string]func(string) string{
		"utf-8":    func(s string) string { return s },
		"marked":   func(s string) string { return byteOrderMark + s },
		"1252":     func(s string) string { return encode(t, charmap.Windows1252, s) },
		"16le":     func(s string) string { return encode(t, utf16LE, byteOrderMark+s) },
		"16be":     func(s string) string { return encode(t, utf16BE, byteOrderMark+s) },
		"bare 16":  func(s string) string { return encode(t, utf16BE, s) },
		"32le":     func(s string) string { return encode(t, utf32LE, byteOrderMark+s) },
		"gzip":     func(s string) string { return zip(t, s[:9]) + zip(t, "") + zip(t, s[9:]) },
		"16, gzip": func(s string) string { return zip(t, encode(t, utf16LE, byteOrderMark+s)) },
	}
	declared := map[string]string{"1252": "windows-1252", "bare 16": "utf-16be", "32le": "utf-32", "16be": "windows-1250"}
	for layout, text := range layouts {
		name := "in.csv"
		if strings.HasPrefix(layout, "json") {
			name = "in"
		}
		for saver, save := range savers {
			for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
				ended := strings.ReplaceAll(text, "\n", end)
				for i, input := range []string{ended, strings.TrimSuffix(ended, end)} {
					got := readEveryWay(t, Input{Name: name, Live: i == 0}, save(input), Options{Encoding: declared[saver]})
					if !slices.Equal(got.bare(), want) || got.rejected != nil || got.err != nil {
						t.Fatalf("%s, %s, %q:\n%v", layout, saver, end, got)
					}
				}
			}
		}
		if got := read(t, "in.txt", text, Options{}); !slices.Equal(got.bare(), want) {
			t.Errorf("%s, with no hint of the format:\n%v", layout, got)
		}
		pipe := Input{Reader: pieces{strings.NewReader(text), 1}, Name: "stdin", Live: true, WantsJSON: true}
		if got := readFrom(t, pipe, Options{}, 100); !slices.Equal(got.bare(), want) {
			t.Errorf("%s, through a pipe:\n%v", layout, got)
		}
	}
}

func TestText(t *testing.T) {
	noise := make([]byte, 2000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	zipped, hole := zip(t, "a\nb\nhalf"), strings.Repeat("\x00", 300)
	checkExamples(t, "in.log", []example{
		{name: "lines", input: "a\r\n\n b \nc\rd\n", records: list("1: a", "2: ", "3:  b ", "4: c\rd")},
		{name: "declared encoding", input: encode(t, japanese.ShiftJIS, "東京\n大阪\n"), opts: Options{Encoding: "Shift_JIS"}, records: list("1: 東京", "2: 大阪")},
		{name: "Polish is not guessed at", input: "a\n\xa3\xf3d\x9f\n", records: list("1: a"), rejected: list("2: \xa3\xf3d\x9f"), says: "set encoding"},
		{name: "Polish", input: "\xa3\xf3d\x9f\n", opts: Options{Encoding: "windows-1250"}, records: list("1: Łódź")},
		{name: "header that is not UTF-8", file: "in.csv", input: "\xa3,b\n1,2\n", fails: true, says: "set encoding"},
		{name: "mark over the declaration", input: "\ufeffé\n", opts: Options{Encoding: "windows-1250"}, records: list("1: é")},
		{name: "UTF-16 with no mark", input: encode(t, utf16LE, "a,b\n1,2\n"), fails: true, says: "set encoding"},
		{name: "big UTF-16 with no mark", input: encode(t, utf16BE, "{}\n"), fails: true, says: "set encoding"},
		{name: "undeclared UTF-32", input: encode(t, utf32LE, "\ufeffa,b\n"), fails: true, says: "set encoding"},
		{name: "undeclared big UTF-32", input: encode(t, utf32BE, "\ufeffa,b\n"), fails: true, says: "set encoding"},
		{name: "holes", input: hole + "a\n" + hole + "b\n" + hole, records: list("1: a", "2: b")},
		{name: "hole after a crash", input: "{}\n{\"a" + hole + "{}\n{}\n", records: list("1: {}", "3: {}"), rejected: list("2: {\"a" + hole + "{}")},
		{name: "zstd", input: packed(t, "zstd", "a\n") + packed(t, "zstd", "b\n"), records: list("1: a", "2: b")},
		{name: "xz", file: "in.csv.xz", input: packed(t, "xz", "a\n1\n"), records: list(`2: {"a":1}`)},
		{name: "bzip2", input: "BZh91AY&SY\x3c\x85\x41\x12\x00\x00\x01\x41\x00\x00\x10\x30\x00\x20\x00\x30\xcc\x0c\x7a\x82\x71\x77\x24\x53\x85\x09\x03\xc8\x54\x11\x20", records: list("1: a", "2: b")},
		{name: "zstd cut short", input: packed(t, "zstd", "a\n")[:8], fails: true, says: "zstd data is damaged"},
		{name: "flaw in UTF-8", input: "é\ncaf\xe9\nb\n", records: list("1: é", "3: b"), rejected: list("2: caf\xe9"), says: "set encoding"},
		{name: "flaw in the first UTF-8", input: "é \xe2\x82\n", rejected: list("1: é \xe2\x82")},
		{name: "declared UTF-8", input: "caf\xe9\n", opts: Options{Encoding: "utf-8"}, rejected: list("1: caf\xe9")},
		{name: "spreadsheet", file: "in.csv", input: "PK\x03\x04abc", fails: true, says: ".xlsx"},
		{name: "noise", input: string(noise), fails: true, says: "binary", fileOnly: true},
		{name: "gzip cut short", input: zipped[:len(zipped)-4], records: list("1: a", "2: b"), rejected: list("3: half"), fails: true, says: "gzip data is damaged"},
	})
}

func TestGuesses(t *testing.T) {
	checkExamples(t, "stdin", []example{
		{name: "json", input: "\n {\"a\":1}\nx\n", records: list(`2:  {"a":1}`), rejected: list("3: x")},
		{name: "json after junk", input: "x\n{}\n{}\n", records: list("2: {}", "3: {}"), rejected: list("1: x"), fileOnly: true},
		{name: "csv", input: "a,b\nx,y\n", records: list(`2: {"a":"x","b":"y"}`)},
		{name: "csv with a short first row", input: "a,b\n1\n2,3\n", records: list(`3: {"a":2,"b":3}`), rejected: list("2: 1")},
		{name: "csv from a spreadsheet", input: "Report,,\n,,\na,b,c\n1,2,3\n", records: list(`4: {"a":1,"b":2,"c":3}`)},
		{name: "csv by an option", input: "v\nNA\n", opts: Options{Missing: Words{"NA"}}, records: list(`2: {"v":null}`)},
		{name: "bracketed log", input: "[INFO] a, b\n[WARN] c, d\n", records: list("1: [INFO] a, b", "2: [WARN] c, d"), says: "set format"},
		{name: "timed log", input: "2024-01-31 09:00:00,123 up\n2024-01-31 09:00:01,456 down\n",
			records: list("1: 2024-01-31 09:00:00,123 up", "2: 2024-01-31 09:00:01,456 down")},
		{name: "sentences", input: "Hello, world\nBye, world\n", records: list("1: Hello, world", "2: Bye, world")},
		{name: "numbers", input: "1\n2\n", records: list("1: 1", "2: 2")},
		{name: "log by its name", file: "app.log.1", input: "a,b\nc,d\n", records: list("1: a,b", "2: c,d")},
	})
}

var errIdle = errors.New("the pipe is idle")

func TestLiveInputIsNotReadAhead(t *testing.T) {
	for input, want := range map[string]string{
		"x\n": "x", "Hello, world\n": "Hello, world", "[INFO] up\n": "[INFO] up", "{}\n": "{}", "{}\r": "{}", "{}\n{\"a\":": "{}",
		"{\n \"a\": 1\n}": `{"a":1}`, `[{"a":1}`: `{"a":1}`, "a,b\n1,2\n": `{"a":1,"b":2}`, "a;b\rx;y\r": `{"a":"x","b":"y"}`,
		"a,b\n1,2\n3,\"x\n": `{"a":1,"b":2}`, "\xff\xfex\x00\n\x00": "x", zip(t, "{}\n"): "{}",
	} {
		wantAtOnce(t, Input{}, input, want)
	}
}

func TestABrokenLineIsSetAsideAtOnce(t *testing.T) {
	in := io.MultiReader(strings.NewReader("{}\n{broken\n{\"a\":1\n"), iotest.ErrReader(errIdle))
	if got := readFrom(t, Input{Reader: in, Live: true}, Options{}, 10); len(got.rejected) != 2 {
		t.Fatal(got)
	}
}

func TestTextThatIsOfNoUseWaitsForATable(t *testing.T) {
	text := strings.Repeat("the pump is running\n", titleLines)
	for input, want := range map[string][]string{
		"Air quality\n\na,b\n1,2\n":      {`{"a":1,"b":2}`},
		"Air, daily\na,b\n1,2\n":         {`{"a":1,"b":2}`},
		"# staff\nname;city\nBo;Rome\n":  {`{"name":"Bo","city":"Rome"}`},
		"name, city\nBo, Rome\n":         {`{"name":"Bo","city":"Rome"}`},
		"v\n1\n":                         {`{"v":1}`},
		"connected\n{\"a\":1,\"b\":2}\n": {"connected", `{"a":1,"b":2}`},
		text:                             strings.Split(strings.TrimSpace(text), "\n"),
	} {
		wantAtOnce(t, Input{WantsJSON: true}, input, want...)
	}
}

// wantAtOnce checks that a pipe which goes idle after some input yields its records without being read again.
func wantAtOnce(t *testing.T, pipe Input, input string, want ...string) {
	t.Helper()
	idle := false
	pipe.Name, pipe.Live = "stdin", true
	pipe.Reader = io.MultiReader(strings.NewReader(input), readerFunc(func([]byte) (int, error) {
		idle = true
		return 0, errIdle
	}))
	var chunk connector.Chunk
	var got outcome
	err := NewReader(pipe, Options{}).Read(&chunk, 100)
	if got.add(&chunk); err != nil || idle || !slices.Equal(got.bare(), want) {
		t.Errorf("%q: got %q and %v; waited: %v", input, got.records, err, idle)
	}
}

func TestEmptyWritesToAPipeEndNothing(t *testing.T) {
	for _, input := range []string{"{}\n", zip(t, "{}\n")} {
		in, feed := io.Pipe()
		go func() {
			half := len(input) / 2
			for _, part := range slices.Concat([]string{input[:half]}, make([]string, 120), []string{input[half:]}) {
				_, _ = io.WriteString(feed, part)
			}
		}()
		var chunk connector.Chunk
		if err := NewReader(Input{Reader: in, Name: "stream", Live: true}, Options{}).Read(&chunk, 1); err != nil || chunk.Count != 1 {
			t.Errorf("%q: got %d records and %v", input, chunk.Count, err)
		}
		_ = in.Close()
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestHalfRecords(t *testing.T) {
	for _, c := range []struct{ input, half string }{
		{"x\nhalf", "2: half"}, {"{}\n{}", "2: {}"}, {"a,b\n1,2\n3,4", "3: 3,4"}, {"[{},\n12", "2: 12"}, {"{\n}\n{\n\"a\"", "3: {\n\"a\""},
	} {
		for _, cause := range []error{ErrCut, errIdle} {
			in := io.MultiReader(strings.NewReader(c.input), iotest.ErrReader(cause))
			got := readFrom(t, Input{Reader: in, Live: true}, Options{}, 100)
			setAside := got.err == nil && slices.Equal(got.rejected, list(c.half)) && got.reasons[0] == reasonCut
			leftUnread := errors.Is(got.err, errIdle) && got.rejected == nil
			if len(got.records) != 1 || setAside != errors.Is(cause, ErrCut) || setAside == leftUnread {
				t.Errorf("%q, then %v:\n%v", c.input, cause, got)
			}
		}
	}
}

func TestResumeNoticesChanges(t *testing.T) {
	r := NewReader(Input{Reader: strings.NewReader("one\ntwo")}, Options{})
	drain(t, r, 10, &outcome{}, nil)
	for input, want := range map[string][]string{
		"one\ntwo": {}, "one\ntwo\r\nsix\n": {"3: six"}, "one\n": nil, "One\ntwo": nil, "one\ntwofold\n": nil,
	} {
		resumed, got := NewReader(Input{Reader: strings.NewReader(input)}, Options{}), &outcome{}
		err := resumed.Resume(r.State())
		if err == nil {
			drain(t, resumed, 10, got, nil)
		}
		if errors.Is(err, ErrChanged) != (want == nil) || !slices.Equal(got.records, want) {
			t.Errorf("%q: got %q and %v", input, got.records, err)
		}
	}
}

// checkAnyInput asserts what holds for every input.
func checkAnyInput(t *testing.T, input string, mode uint8) {
	t.Helper()
	opts := Options{Format: []string{"", JSON, CSV, Lines}[mode%4]}
	if opts.Format == CSV && mode&8 != 0 {
		opts.Columns, opts.Missing = Words{"a", "b"}, Words{"-1"}
	}
	got := readEveryWay(t, Input{Name: "in", Live: mode&4 != 0, WantsJSON: mode&8 != 0}, input, opts)
	for _, record := range got.bare() {
		structured := opts.Format == JSON || opts.Format == CSV
		if !utf8.ValidString(record) || strings.Contains(record, "\n") || structured && !ValidJSON([]byte(record)) {
			t.Fatalf("%q gave the record %q", input, record)
		}
	}
}

func TestRandomInputs(t *testing.T) {
	tokens := strings.Fields(`{ } [ ] " , ; : \ a b 1 1,234 2,5 -1 . {"a":1} "x" "" é`)
	tokens = append(tokens, "\n", "\n", "\n", "\r", "\r\n", " ", "\t", "\xe9", byteOrderMark, "Total", "NaN", "\x00")
	random := rand.New(rand.NewPCG(7, 7))
	for range 4000 {
		var input strings.Builder
		for range random.IntN(30) {
			input.WriteString(tokens[random.IntN(len(tokens))])
		}
		checkAnyInput(t, input.String(), uint8(random.Uint32()))
	}
}

func FuzzReader(f *testing.F) {
	for mode := range uint8(16) {
		f.Add("T\r\n\r\na;b\r\n1,5;\"x\ny\"\"\"\r\n1.234;caf\xe9", mode)
		f.Add("[\n  {\"a\": [1,\n 2]},\n  {\"b\": \"x}\n]\n{}\n", mode)
		f.Add("\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00", mode)
	}
	f.Fuzz(func(t *testing.T, input string, mode uint8) {
		if len(input) < 2000 {
			checkAnyInput(t, input, mode)
		}
	})
}

func TestOptionsAreChecked(t *testing.T) {
	for says, opts := range map[string]Options{
		"use jsonl, csv, lines or bytes": {Format: "xml"}, "unknown encoding": {Encoding: "klingon"}, "one ASCII character": {Delimiter: "::"},
		"use point or comma": {Decimal: "dot"}, "listed twice": {Columns: Words{"a", "a"}}, "from 1": {Header: -1},
		"missing applies to format csv": {Format: JSON, Missing: Words{"NA"}}, "array applies": {Format: CSV, Array: "keep"},
	} {
		if err := opts.Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want %q", opts, err, says)
		}
	}
}
