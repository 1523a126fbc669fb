package decode

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

// placed returns each record under its line, and how many were dropped.
func placed(t *testing.T, name, input string, dropping float64, lapses time.Time) (records map[int64]string, shed int) {
	t.Helper()
	r, records := NewReader(Input{Reader: pieces{strings.NewReader(input), 5000}, Name: name, Live: true}, Options{}), map[int64]string{}
	for {
		const limit = 700
		chunk := connector.Chunk{Dropping: dropping, Lapses: lapses}
		err := r.Read(&chunk, limit)
		if errors.Is(err, io.EOF) {
			return records, shed
		}
		if err != nil || len(chunk.Rejected) > 0 || chunk.Count+chunk.Shed > limit {
			t.Fatalf("%v, with %d records, %d dropped and %d set aside", err, chunk.Count, chunk.Shed, len(chunk.Rejected))
		}
		for origin, record := range chunk.Records.All() {
			records[chunk.Place.First+int64(origin)] = string(record)
		}
		shed += chunk.Shed
	}
}

func TestRecordsDroppedUnreadAreCountedAndLeaveTheOthersWhole(t *testing.T) {
	const total = 20_000
	for name, c := range map[string]struct{ head, usual, odd string }{
		"in.jsonl": {"", `{"i":%d}` + "\n", `{"i":%d,"odd":[{"a":1},` + "\n{}]}\n\n"},
		"in.csv":   {"i,note\r\n", "%d,\"a, b\"\r\n", "%d,\"odd\r\n7,lines\"\r\n"},
		"in.txt":   {"", "line %d\n", "%d odd\n"},
	} {
		input := []byte(c.head)
		for i := range total {
			input = fmt.Appendf(input, []string{c.usual, c.odd}[i%10/9], i)
		}
		all, shed := placed(t, name, string(input), 0.9, time.Time{})
		if len(all) != total || shed != 0 {
			t.Fatalf("%s: after the chance lapsed, %d records were read and %d dropped", name, len(all), shed)
		}
		kept, shed := placed(t, name, string(input), 0.9, time.Now().Add(time.Hour))
		odd := 0.0
		for line, record := range kept {
			if all[line] != record {
				t.Fatalf("%s:%d: got %s, want %s", name, line, record, all[line])
			}
			odd += float64(strings.Count(record, "odd"))
		}
		// The bounds are six standard deviations.
		if len(kept)+shed != total || math.Abs(float64(len(kept))-total/10) > 255 || math.Abs(odd-total/100) > 81 {
			t.Errorf("%s: %d records were kept, %v of them odd, and %d dropped", name, len(kept), odd, shed)
		}
	}
}
