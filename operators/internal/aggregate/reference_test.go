package aggregate

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

// event has a time in milliseconds and a value in hundredths.
type event struct {
	time, value int64
	key         string
	hasValue    bool
	broken      bool
}

type scenario struct {
	size, slide, lateness int64 // milliseconds
	extremes              bool
	events                []event
}

func randomScenario(random *rand.Rand) scenario {
	s := scenario{size: 1 + random.Int64N(50), lateness: random.Int64N(2) * random.Int64N(60), extremes: random.IntN(2) == 0}
	if s.slide = s.size; random.IntN(2) == 0 {
		s.slide = 1 + random.Int64N(s.size)
	}
	now, disorder := []int64{-100, 1_700_000_000_000}[random.IntN(2)], 1+random.Int64N(100)
	for range random.IntN(200) {
		now += random.Int64N(5) + 200*int64(random.IntN(50)/49)
		s.events = append(s.events, event{
			time: now - random.Int64N(2)*random.Int64N(disorder), value: random.Int64N(2000) - 1000,
			key: []string{"a", "b", "c", "a rather longer key than those"}[random.IntN(4)], hasValue: random.IntN(8) > 0, broken: random.IntN(30) == 0,
		})
	}
	return s
}

func (s scenario) config(numericTimes bool) string {
	config := fmt.Sprintf(`{"by":"k","time":"t","window":"%dms","slide":"%dms","lateness":"%dms",`, s.size, s.slide, s.lateness)
	if numericTimes {
		config += `"time_layout":"unix_ms",`
	}
	if s.extremes {
		return config + `"values":{"n":"count()","s":"sum(v)","lo":"min(v)","hi":"max(v)"}}`
	}
	return config + `"values":{"n":"count()","s":"sum(v)"}}`
}

func hundredths(n int64) string { return strconv.FormatFloat(float64(n)/100, 'f', -1, 64) }

func rfc3339(ms int64) string { return time.UnixMilli(ms).UTC().Format(`"` + time.RFC3339Nano + `"`) }

func (e event) record(numericTime bool) string {
	when, value := rfc3339(e.time), "null"
	if numericTime {
		when = strconv.FormatInt(e.time, 10)
	}
	if e.hasValue {
		value = hundredths(e.value)
	}
	if e.broken {
		value = "0x"
	}
	return fmt.Sprintf(`{"t":%s,"k":%q,"v":%s}`, when, e.key, value)
}

// reference is the rule as documented, a record at a time. It returns the rows
// that each record closes, and last those that the end of the input does.
func (s scenario) reference() (rows [][]string, late int) {
	open := map[int64]map[string][]event{}
	closeUpTo := func(watermark int64) (closed []string) {
		for _, start := range slices.Sorted(maps.Keys(open)) {
			if start+s.size <= watermark {
				for _, key := range slices.Sorted(maps.Keys(open[start])) {
					closed = append(closed, s.row(start, key, open[start][key]))
				}
				delete(open, start)
			}
		}
		return closed
	}
	watermark := int64(math.MinInt64)
	for _, e := range s.events {
		missed := 0
		for start := e.time - s.size + 1; start <= e.time && !e.broken; start++ {
			switch {
			case start%s.slide != 0:
			case start+s.size <= watermark:
				missed = 1
			case open[start] == nil:
				open[start] = map[string][]event{e.key: {e}}
			default:
				open[start][e.key] = append(open[start][e.key], e)
			}
		}
		if late += missed; !e.broken {
			watermark = max(watermark, e.time-s.lateness)
		}
		rows = append(rows, closeUpTo(watermark))
	}
	return append(rows, closeUpTo(math.MaxInt64)), late
}

func (s scenario) row(start int64, key string, events []event) string {
	var sum int64
	var values []int64
	for _, e := range events {
		if e.hasValue {
			sum, values = sum+e.value, append(values, e.value)
		}
	}
	extremes := ""
	if s.extremes {
		if extremes = `,"lo":null,"hi":null`; len(values) > 0 {
			extremes = fmt.Sprintf(`,"lo":%s,"hi":%s`, hundredths(slices.Min(values)), hundredths(slices.Max(values)))
		}
	}
	return fmt.Sprintf(`{"k":%q,"n":%d,"s":%s%s,"window_start":%s,"window_end":%s}`,
		key, len(events), hundredths(sum), extremes, rfc3339(start), rfc3339(start+s.size))
}

// However the input is cut, each batch emits just the rows that its records close.
func TestAnyCutsMatchTheReference(t *testing.T) {
	everLate := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		s, numeric := randomScenario(random), seed%2 == 0
		rows, wantLate := s.reference()
		everLate += wantLate
		for _, maxBatch := range []int{1, 7, 1000} {
			p, late := start(t, s.config(numeric)), 0
			for at, last := 0, false; !last; {
				end := min(at+random.IntN(maxBatch+1), len(s.events))
				var records []string
				broken := 0
				for _, e := range s.events[at:end] {
					if records = append(records, e.record(numeric)); e.broken {
						broken++
					}
				}
				if last = end == len(s.events); last {
					end++
				}
				result := p.process(sdk.Batch{Records: records, Last: last})
				optest.Equal(t, result.Records, slices.Concat(rows[at:end]...)...)
				if late, at = late+result.Late, end; t.Failed() || len(result.Rejected) != broken {
					t.Fatalf("seed %d, batches of up to %d: rejected %v", seed, maxBatch, result.Rejected)
				}
			}
			if late != wantLate {
				t.Fatalf("seed %d, batches of up to %d: %d late, want %d", seed, maxBatch, late, wantLate)
			}
		}
	}
	if everLate == 0 {
		t.Error("no record was ever late")
	}
}
