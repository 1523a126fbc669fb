package decode

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/sdk/abi"
)

// filler is so many bytes of "x".
func filler(size int64) io.Reader {
	block := strings.Repeat("x", 1<<16)
	return io.LimitReader(readerFunc(func(p []byte) (int, error) { return copy(p, block), nil }), size)
}

func TestLongRecords(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		size                int64
		// lengths are those of the records, and lastLine is the line of the last.
		lengths  []int
		lastLine string
	}{
		{"70KB.jsonl", "1\n\"", "\"\n2\n", 70_000, []int{1, 70_002, 1}, "3"},
		{"70KB.csv", "a,b\n1,2\n3,", "\n4,5\n", 70_000, []int{13, 70_014, 13}, "4"},
		{"at the limit.log", "a\r\n", "\r\nb", abi.MaxRecord, []int{1, abi.MaxRecord, 1}, "3"},
		{"past the limit.log", "a\n", "\nb", abi.MaxRecord + 1, []int{1, 1}, "3"},
		{"huge.jsonl", "1\n\"", "\"\n2\n", 3 * abi.MaxRecord, []int{1, 1}, "3"},
		{"huge element.json", "[1,\n{\"a\":\n\"", "\"},2]", abi.MaxRecord + 2*sampleBytes, []int{1, 1}, "3"},
		{"huge first row.csv", "a,b\r3,\"", "\"\r4,5\r", abi.MaxRecord + 2*sampleBytes, []int{13}, "3"},
		{"too long as JSON.csv", "a,b\n1,2\n3,", "\n4,5\n", abi.MaxRecord - 5, []int{13, 13}, "4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := io.MultiReader(strings.NewReader(c.before), filler(c.size), strings.NewReader(c.after))
			var r *Reader
			r = NewReader(Input{Name: c.name, Live: true, Reader: readerFunc(func(p []byte) (int, error) {
				if len(r.win.buf) > abi.MaxRecord+2*sampleBytes {
					t.Fatalf("the buffer has grown to %d bytes", len(r.win.buf))
				}
				return in.Read(p)
			})}, Options{})
			got := &outcome{}
			drain(t, r, 100, got, nil)
			var lengths []int
			for _, record := range got.bare() {
				lengths = append(lengths, len(record))
			}
			if !slices.Equal(lengths, c.lengths) || !strings.HasPrefix(got.records[len(lengths)-1], c.lastLine+":") || got.err != nil {
				t.Fatalf("lengths %v:\n%v", lengths, got)
			}
			if len(lengths) < 3 && (len(got.reasons) != 1 || !strings.Contains(got.reasons[0], "16 MiB")) {
				t.Fatal(got)
			}
		})
	}
}

// Each line opens something that the lines after it keep open.
func TestRescanningIsBounded(t *testing.T) {
	const lines = 20_000
	for name, input := range map[string]string{
		"in.jsonl": strings.Repeat("{\"a\":[\n", lines),
		"in.csv":   strings.Repeat("c,", lines) + "c\n" + strings.Repeat("a\",\"b\n", lines),
	} {
		r, got := NewReader(Input{Reader: strings.NewReader(input), Name: name}, Options{Header: 1}), &outcome{}
		if err := r.Start(); err != nil {
			t.Fatal(err)
		}
		r.state.Rescanned = rescanAllowance
		drain(t, r, lines, got, nil)
		if rescanned := r.state.Rescanned - rescanAllowance; len(got.rejected) != lines || rescanned == 0 || rescanned > 6*int64(len(input)) {
			t.Errorf("%s: %d lines set aside, %d bytes scanned again of %d", name, len(got.rejected), rescanned, len(input))
		}
	}
}

// steadyInputs are a head and a line to repeat for ever.
var steadyInputs = map[string][2]string{
	"in.jsonl":      {"", `{"station":"Riverside","time":1700000000123,"co":1234.5,"no2":41,"ok":true}` + "\n"},
	"in.log":        {"", "2024-01-31T09:00:00Z INFO station Riverside reported 1234.5 and is healthy\n"},
	"in.csv":        {"station,time,co,no2,ok\n", "Riverside,1700000000123,1234.5,41,true\n"},
	"semicolon.csv": {"station;time;co;no2;ok\r\n", "\"Riverside\";1700000000123;1234,5;41;true\r\n"},
	"array.json":    {"[", `{"station":"Riverside","time":1700000000123,"co":1234.5,"no2":41,"ok":true},` + "\n"},
}

// steady returns a function that reads the next chunk of an endless input.
func steady(tb testing.TB, name string) func() int {
	tb.Helper()
	block, at := strings.Repeat(steadyInputs[name][1], 4000), 0
	endless := readerFunc(func(p []byte) (int, error) {
		n := copy(p, block[at:])
		at = (at + n) % len(block)
		return n, nil
	})
	r := NewReader(Input{Reader: io.MultiReader(strings.NewReader(steadyInputs[name][0]), endless), Name: name}, Options{})
	var chunk connector.Chunk
	return func() int {
		chunk = connector.Chunk{Records: chunk.Records[:0]}
		if err := r.Read(&chunk, 1<<20); err != nil || chunk.Rejected != nil {
			tb.Fatal(err, chunk.Rejected)
		}
		return chunk.Count
	}
}

func TestSteadyReadingDoesNotAllocate(t *testing.T) {
	for name := range steadyInputs {
		next := steady(t, name)
		for range 20 {
			next()
		}
		if allocations := testing.AllocsPerRun(10, func() { next() }); allocations > 0 {
			t.Errorf("%s: %v allocations a chunk", name, allocations)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for name := range steadyInputs {
		b.Run(name, func(b *testing.B) {
			next, records, start := steady(b, name), 0, cpuclock.Process()
			for b.Loop() {
				records += next()
			}
			b.ReportMetric(float64(cpuclock.Process()-start)/float64(records), "cpu-ns/record")
		})
	}
}

func BenchmarkValidJSON(b *testing.B) {
	line := []byte(strings.TrimSpace(steadyInputs["in.jsonl"][1]))
	for name, valid := range map[string]func([]byte) bool{"decode": ValidJSON, "standard": json.Valid} {
		b.Run(name, func(b *testing.B) {
			start := cpuclock.Process()
			for b.Loop() {
				valid(line)
			}
			b.ReportMetric(float64(cpuclock.Process()-start)/float64(b.N), "cpu-ns/record")
		})
	}
}

// BenchmarkStart is the cost of each file of a pattern, and of each pass of a repeat.
func BenchmarkStart(b *testing.B) {
	input := steadyInputs["in.csv"][0] + strings.Repeat(steadyInputs["in.csv"][1], sampleLines)
	for b.Loop() {
		if err := NewReader(Input{Reader: strings.NewReader(input), Name: "in.csv"}, Options{}).Start(); err != nil {
			b.Fatal(err)
		}
	}
}
