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
	input       int
	key         string
	hasValue    bool
	broken      bool
}

type scenario struct {
	size, slide, lateness int64 // milliseconds
	// patient is a finite input with no lateness, which may be in any order.
	patient, finite bool
	numericTimes    bool
	// ordered adds functions that depend on the order of records.
	ordered bool
	inputs  int
	events  []event
}

func randomScenario(random *rand.Rand) scenario {
	flip := func() bool { return random.IntN(2) == 0 }
	s := scenario{
		size: 1 + random.Int64N(50), lateness: random.Int64N(2) * random.Int64N(60),
		finite: flip(), numericTimes: flip(), ordered: flip(), inputs: 1 + random.IntN(3),
	}
	s.patient = s.finite && flip()
	s.slide = s.size
	if flip() {
		s.slide = 1 + random.Int64N(s.size)
	}
	clocks, disorder := slices.Repeat([]int64{[]int64{-100, 1_700_000_000_000}[random.IntN(2)]}, s.inputs), 1+random.Int64N(100)
	for range random.IntN(400) {
		input := random.IntN(s.inputs)
		clocks[input] += random.Int64N(5) + 200*int64(random.IntN(50)/49)
		s.events = append(s.events, event{
			time: clocks[input] - random.Int64N(2)*random.Int64N(disorder) + 5000*int64(random.IntN(60)/59), value: random.Int64N(2000) - 1000,
			key:   []string{"a", "b", "c", "a rather longer key than those"}[random.IntN(4)],
			input: input, hasValue: random.IntN(8) > 0, broken: random.IntN(30) == 0,
		})
	}
	if s.patient && flip() {
		random.Shuffle(len(s.events), func(i, j int) { s.events[i], s.events[j] = s.events[j], s.events[i] })
	}
	return s
}

func (s scenario) config() string {
	config := fmt.Sprintf(`{"by":"k","time":"t","window":"%dms","slide":"%dms",`, s.size, s.slide)
	if !s.patient {
		config += fmt.Sprintf(`"lateness":"%dms",`, s.lateness)
	}
	if s.numericTimes {
		config += `"time_layout":"unix_ms",`
	}
	config += `"values":{"n":"count()","c":"count(v)","s":"sum(v)","lo":"min(v)","hi":"max(v)"`
	if s.ordered {
		config += `,"f":"first(v)","l":"last(v)","d":"count_distinct(v)","m":"quantile(v, 0.5)"`
	}
	return config + "}}"
}

func hundredths(n int64) string { return strconv.FormatFloat(float64(n)/100, 'f', -1, 64) }

func rfc3339(ms int64) string { return time.UnixMilli(ms).UTC().Format(`"` + time.RFC3339Nano + `"`) }

func (e event) number() string {
	if !e.hasValue {
		return "null"
	}
	return hundredths(e.value)
}

func (s scenario) record(e event) string {
	when, value := rfc3339(e.time), e.number()
	if s.numericTimes {
		when = strconv.FormatInt(e.time, 10)
	}
	if e.broken {
		value = "0x"
	}
	return fmt.Sprintf(`{"t":%s,"k":%q,"v":%s}`, when, e.key, value)
}

// referenceClock is event time as documented.
type referenceClock struct {
	jump     int64
	times    []int64
	doubtful [][]int64 // by input, the record that waits to be confirmed
}

const beforeAll = math.MinInt64 / 2

func (c *referenceClock) observe(e event) (now int64) {
	own, waiting := &c.times[e.input], c.doubtful[e.input]
	c.doubtful[e.input] = nil
	switch {
	case e.time <= *own+c.jump:
		*own = max(*own, e.time)
	case waiting == nil:
		c.doubtful[e.input] = []int64{e.time}
	case max(waiting[0], e.time) <= min(waiting[0], e.time)+c.jump:
		*own = max(waiting[0], e.time)
	case waiting[0] < e.time:
		*own = waiting[0]
		c.doubtful[e.input] = []int64{e.time}
	default:
		*own = e.time
	}
	return slices.Min(c.times)
}

// reference works a record at a time. It returns the rows that each record
// closes, and last those that the end of the input does, and the records to set aside.
func (s scenario) reference() (rows [][]string, setAside []string) {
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
	clock := referenceClock{2*s.size + s.lateness, slices.Repeat([]int64{beforeAll}, s.inputs), make([][]int64, s.inputs)}
	watermark := int64(beforeAll)
	for _, e := range s.events {
		missed := false
		for start := e.time - s.size + 1; start <= e.time && !e.broken; start++ {
			switch {
			case start%s.slide != 0:
			case start+s.size <= watermark:
				missed = true
			case open[start] == nil:
				open[start] = map[string][]event{e.key: {e}}
			default:
				open[start][e.key] = append(open[start][e.key], e)
			}
		}
		if missed || e.broken {
			setAside = append(setAside, s.record(e))
		}
		before := watermark
		if !e.broken && !s.patient {
			watermark = clock.observe(e) - s.lateness
		}
		if rows = append(rows, nil); watermark > before {
			rows[len(rows)-1] = closeUpTo(watermark)
		}
	}
	return append(rows, closeUpTo(math.MaxInt64)), setAside
}

func (s scenario) row(start int64, key string, events []event) string {
	var sum int64
	var values []int64
	for _, e := range events {
		if e.hasValue {
			sum += e.value
			values = append(values, e.value)
		}
	}
	slices.Sort(values)
	ranked := func(i int) string {
		if len(values) == 0 {
			return "null"
		}
		return hundredths(values[i])
	}
	row := fmt.Sprintf(`{"k":%q,"n":%d,"c":%d,"s":%s,"lo":%s,"hi":%s`, key, len(events), len(values), hundredths(sum), ranked(0), ranked(len(values)-1))
	if s.ordered {
		row += fmt.Sprintf(`,"f":%s,"l":%s,"d":%d,"m":%s`,
			events[0].number(), events[len(events)-1].number(), len(slices.Compact(slices.Clone(values))), ranked((len(values)-1)/2))
	}
	return row + fmt.Sprintf(`,"window_start":%s,"window_end":%s}`, rfc3339(start), rfc3339(start+s.size))
}

func (s scenario) batch(events []event) sdk.Batch {
	batch := from(0, sdk.Batch{Finite: s.finite}, slices.Repeat([]sdk.InputState{sdk.Open}, s.inputs)...)
	for _, e := range events {
		batch.Records = append(batch.Records, s.record(e))
		batch.From = append(batch.From, sdk.From{Input: e.input})
	}
	return batch
}

// However the input is cut, each batch emits just the rows that its records close.
func TestAnyCutsMatchTheReference(t *testing.T) {
	everLate := 0
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := randomScenario(random)
		rows, wantAside := s.reference()
		for _, maxBatch := range []int{1, 7, 1000} {
			p := start(t, s.config())
			if maxBatch == 7 && seed%2 == 0 {
				p.Churn(seed)
			}
			var setAside []string
			for at, last := 0, false; !last && !t.Failed(); {
				end := min(at+random.IntN(maxBatch+1), len(s.events))
				batch := s.batch(s.events[at:end])
				last = end == len(s.events)
				if last {
					batch.Last = true
					end++
				}
				result := p.Process(batch)
				optest.Equal(t, result.Records, slices.Concat(rows[at:end]...)...)
				for _, r := range result.Rejected {
					setAside = append(setAside, r.Record)
				}
				everLate += result.Late
				at = end
			}
			if optest.Equal(t, slices.Sorted(slices.Values(setAside)), slices.Sorted(slices.Values(wantAside))...); t.Failed() {
				t.Fatalf("seed %d, batches of up to %d: %s", seed, maxBatch, s.config())
			}
		}
	}
	if everLate == 0 {
		t.Error("no record was ever late")
	}
}
