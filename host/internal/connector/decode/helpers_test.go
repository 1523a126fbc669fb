package decode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// outcome is all that came of reading an input.
type outcome struct {
	// records are "line: record", and rejected "line: bytes".
	records, rejected, reasons []string
	log                        string
	err                        error
}

func (o *outcome) add(chunk *connector.Chunk) {
	for origin, record := range chunk.Records.All() {
		o.records = append(o.records, fmt.Sprintf("%d: %s", chunk.Place.First+int64(origin), record))
	}
	for _, rejected := range chunk.Rejected {
		o.rejected = append(o.rejected, fmt.Sprintf("%d: %s", rejected.Position, rejected.Bytes))
		o.reasons = append(o.reasons, rejected.Reason)
	}
}

// bare returns the records without their lines.
func (o *outcome) bare() []string {
	var records []string
	for _, record := range o.records {
		_, record, _ = strings.Cut(record, ": ")
		records = append(records, record)
	}
	return records
}

func (o *outcome) equal(other *outcome) bool {
	return slices.Equal(o.records, other.records) && slices.Equal(o.rejected, other.rejected) &&
		slices.Equal(o.reasons, other.reasons) && fmt.Sprint(o.err) == fmt.Sprint(other.err)
}

func (o *outcome) String() string {
	return fmt.Sprintf("records %.200q\nrejected %.200q\nreasons %q\nerror %v\n%s", o.records, o.rejected, o.reasons, o.err, o.log)
}

// drain reads to the end, and calls after, if set, after each chunk.
func drain(tb testing.TB, r *Reader, limit int, into *outcome, after func()) {
	tb.Helper()
	for {
		var chunk connector.Chunk
		err := r.Read(&chunk, limit)
		count, valid := chunk.Records.Count()
		if !valid || count != chunk.Count || count > limit || (err == nil) != (count+len(chunk.Rejected) > 0) {
			tb.Fatalf("bad chunk: %d records, count %d, limit %d, valid %v, error %v", count, chunk.Count, limit, valid, err)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				into.err = err
			}
			return
		}
		if into.add(&chunk); after != nil {
			after()
		}
	}
}

func readFrom(tb testing.TB, in Input, opts Options, limit int) *outcome {
	tb.Helper()
	var log strings.Builder
	in.Log = slog.New(slog.NewTextHandler(&log, nil))
	got := &outcome{}
	drain(tb, NewReader(in, opts), limit, got, nil)
	got.log = log.String()
	return got
}

func read(tb testing.TB, name, input string, opts Options) *outcome {
	tb.Helper()
	return readFrom(tb, Input{Reader: strings.NewReader(input), Name: name}, opts, abi.MaxRecord)
}

// pieces hands out its input so many bytes at a time.
type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(into []byte) (int, error) { return p.Reader.Read(into[:min(len(into), p.size)]) }

// readEveryWay checks that neither the cuts of the input, nor the limit, nor
// resuming after any chunk changes the outcome, which it returns.
func readEveryWay(tb testing.TB, in Input, input string, opts Options) *outcome {
	tb.Helper()
	open := func(size int) Input {
		in.Reader = pieces{strings.NewReader(input), size}
		return in
	}
	want := readFrom(tb, open(1<<20), opts, 1<<20)
	for _, way := range [][2]int{{1, 1 << 20}, {1, 1}, {3, 2}, {7, 3}} {
		if got := readFrom(tb, open(way[0]), opts, way[1]); !got.equal(want) {
			tb.Fatalf("%q in pieces of %d with limit %d:\n%v\nwant\n%v", input, way[0], way[1], got, want)
		}
	}
	reader, before := NewReader(open(5), opts), &outcome{}
	drain(tb, reader, 1+len(input)/400, before, func() {
		var state State
		stored, err := json.Marshal(reader.State())
		if err = errors.Join(err, json.Unmarshal(stored, &state)); err != nil {
			tb.Fatal(err)
		}
		resumed := NewReader(open(1<<20), opts)
		if err := resumed.Resume(state); err != nil {
			tb.Fatalf("%q at %s: %v", input, stored, err)
		}
		got := &outcome{records: slices.Clone(before.records), rejected: slices.Clone(before.rejected), reasons: slices.Clone(before.reasons)}
		if drain(tb, resumed, 1<<20, got, nil); !got.equal(want) {
			tb.Fatalf("%q resumed at %s:\n%v\nwant\n%v", input, stored, got, want)
		}
	})
	return want
}

func zip(tb testing.TB, text string) string {
	tb.Helper()
	return packed(tb, "gzip", text)
}

func packed(tb testing.TB, how, text string) string {
	tb.Helper()
	var out bytes.Buffer
	var w io.WriteCloser
	var openErr error
	switch how {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zstd":
		w, openErr = zstd.NewWriter(&out, zstd.WithWindowSize(zstd.MinWindowSize))
	case "xz":
		w, openErr = xz.WriterConfig{DictCap: 4096}.NewWriter(&out)
	}
	_, err := io.WriteString(w, text)
	if err = errors.Join(openErr, err, w.Close()); err != nil {
		tb.Fatal(err)
	}
	return out.String()
}

// readHaltingly reads a live input that is idle before each piece.
func readHaltingly(tb testing.TB, in Input, input string, opts Options, size int) *outcome {
	tb.Helper()
	got, arrived := &outcome{}, 0
	var r *Reader
	var state *State
	reopen := func() {
		at := 0
		in.Reader = readerFunc(func(p []byte) (int, error) {
			n := copy(p, input[at:min(arrived, len(input))])
			at += n
			switch {
			case n > 0:
				return n, nil
			case arrived > len(input):
				return 0, io.EOF
			}
			return 0, ErrIdle
		})
		r = NewReader(in, opts)
		if state != nil {
			got.err = r.Resume(*state)
		}
	}
	for reopen(); got.err == nil; {
		var chunk connector.Chunk
		switch err := r.Read(&chunk, 3); {
		case err == nil:
			got.add(&chunk)
			state = new(r.State())
		case errors.Is(err, ErrIdle):
			arrived += size
		case errors.Is(err, ErrReopen):
			arrived += size
			reopen()
		case errors.Is(err, io.EOF):
			return got
		default:
			got.err = err
		}
	}
	return got
}

// example is an input with all that should come of it.
type example struct {
	name, file, input string
	opts              Options
	records, rejected []string
	// says is part of the error, the log or a reason.
	says  string
	fails bool
	// fileOnly marks what takes reading ahead.
	fileOnly bool
}

func checkExamples(t *testing.T, file string, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if err := e.opts.Validate(); err != nil {
				t.Fatal(err)
			}
			for _, live := range []bool{false, !e.fileOnly} {
				got := readEveryWay(t, Input{Name: cmp.Or(e.file, file), Live: live}, e.input, e.opts)
				if halting := readHaltingly(t, Input{Name: cmp.Or(e.file, file), Live: true}, e.input, e.opts, 3); live && !halting.equal(got) {
					t.Fatalf("with pauses:\n%v\nwant\n%v", halting, got)
				}
				said := fmt.Sprint(got.err, got.log, got.reasons)
				if !slices.Equal(got.records, e.records) || !slices.Equal(got.rejected, e.rejected) ||
					(got.err != nil) != e.fails || !strings.Contains(said, e.says) {
					t.Fatalf("live %v:\n%v\nwant %q, rejected %q, saying %q", live, got, e.records, e.rejected, e.says)
				}
			}
		})
	}
}

func list(items ...string) []string { return items }
