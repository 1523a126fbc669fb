package aggregate

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

const estimates = `{"by":"k","window":"1s","values":{"n":"count()","s":"sum(v)","a":"avg(v)"}}`

func TestRowsUnderShedding(t *testing.T) {
	const config = `{"by":"k",` + everything + `}`
	records := []string{`{"k":1,"v":1}`, `{"k":1,"v":3}`}
	result := start(t, config).process(sdk.Batch{Records: records, Sampled: true, Sample: 2, Last: true})
	optest.Equal(t, result.Records, `{"k":1,"n":2,"s":4,"a":2,"lo":1,"hi":3,"kept":1,"n_margin":0,"s_margin":0,"a_margin":0}`)

	// The sum's variance is N²(1 − n/N)s²/n = 80, and t is 12.706.
	result = start(t, config).process(sdk.Batch{Records: records, Sampled: true, Weight: 5, Sample: 2, Last: true})
	optest.Equal(t, result.Records, `{"k":1,"n":10,"s":20,"a":2,"lo":1,"hi":3,"kept":0.2,"n_margin":0,"s_margin":113.645918888,"a_margin":16.07195998}`)
	if result.Sampled || result.Weight != 1 {
		t.Errorf("later stages would scale again: %+v", result)
	}

	p := start(t, `{"values":{"kept":"count()"}}`)
	p.process(sdk.Batch{Records: records})
	optest.Equal(t, p.process(sdk.Batch{Records: records, Sampled: true, Weight: 5, Sample: 2, Last: true}).Records, `{"kept":12,"kept_margin":0}`)
}

// trial sheds four fifths of the arrivals, on average.
type trial struct {
	name        string
	sample      int // per batch; 0 keeps records independently
	keys        int
	rotation    bool // keys take turns, rather than being random
	filtered    bool // an earlier stage drops a third of the records
	unevenShare bool // the weight changes from batch to batch
}

type arrival struct {
	key   int
	value float64
}

// score tallies the estimates of one value.
type score struct{ rows, covered, estimated, truth, squaredErrors float64 }

func (s *score) add(estimate, margin, truth float64) {
	s.rows, s.estimated, s.truth = s.rows+1, s.estimated+estimate, s.truth+truth
	if s.squaredErrors += (estimate - truth) * (estimate - truth); math.Abs(estimate-truth) <= margin {
		s.covered++
	}
}

// batch draws arrivals and returns the sample of them that reaches the partial.
func (c trial) batch(random *rand.Rand, turn *int, count, sum []float64) (batch sdk.Batch, size int) {
	weight := 5
	if c.unevenShare {
		weight = 1 + random.IntN(9)
	}
	arrivals := make([]arrival, weight*c.sample)
	if c.sample == 0 {
		arrivals = make([]arrival, 50)
	}
	for i := range arrivals {
		*turn++
		a := arrival{key: *turn % c.keys}
		if !c.rotation {
			a.key = random.IntN(c.keys)
		}
		if a.value = float64(10*a.key + random.IntN(100)); c.filtered && random.IntN(3) == 0 {
			a.key = -1
		} else {
			count[a.key], sum[a.key] = count[a.key]+1, sum[a.key]+a.value
		}
		arrivals[i] = a
	}
	size = len(arrivals)
	if c.sample == 0 {
		arrivals = slices.DeleteFunc(arrivals, func(arrival) bool { return random.IntN(weight) > 0 })
	} else {
		random.Shuffle(size, func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
		arrivals = arrivals[:c.sample]
	}
	batch = sdk.Batch{Sampled: true, Weight: float64(weight), Sample: c.sample}
	for _, a := range arrivals {
		if a.key >= 0 {
			batch.Records = append(batch.Records, fmt.Sprintf(`{"k":%d,"v":%d}`, a.key, int(a.value)))
		}
	}
	return batch, size
}

func (c trial) run(t *testing.T, windows int) (scores [3]score) {
	t.Helper()
	random, p, turn := rand.New(rand.NewPCG(7, 7)), start(t, estimates), 0
	for window := range int64(windows) {
		count, sum := make([]float64, c.keys), make([]float64, c.keys)
		for arrived := 0; arrived < 100*c.keys; {
			batch, size := c.batch(random, &turn, count, sum)
			batch.Clock, arrived = today+window*1e9, arrived+size
			p.process(batch)
		}
		for _, text := range p.process(sdk.Batch{Sampled: true, Clock: today + (window+1)*1e9}).Records {
			var row struct {
				K       int
				N, S, A float64
				NMargin float64 `json:"n_margin"`
				SMargin float64 `json:"s_margin"`
				AMargin float64 `json:"a_margin"`
			}
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				t.Fatal(err)
			}
			scores[0].add(row.N, row.NMargin, count[row.K])
			scores[1].add(row.S, row.SMargin, sum[row.K])
			scores[2].add(row.A, row.AMargin, sum[row.K]/count[row.K])
		}
	}
	return scores
}

func TestEstimatesAreUnbiasedAndTheirIntervalsCover(t *testing.T) {
	for _, c := range []trial{
		{name: "large batches", sample: 40, keys: 4},
		{name: "rotation", sample: 10, keys: 5, rotation: true},
		{name: "pairs, filtered, uneven", sample: 2, keys: 3, filtered: true, unevenShare: true},
		{name: "singles in rotation", sample: 1, keys: 5, rotation: true},
		{name: "singles of two keys in rotation", sample: 1, keys: 2, rotation: true},
		{name: "singles, filtered, uneven", sample: 1, keys: 3, filtered: true, unevenShare: true},
		{name: "independent", keys: 4, filtered: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			for i, s := range c.run(t, 1000) {
				name, coverage := []string{"count", "sum", "avg"}[i], s.covered/s.rows
				t.Logf("%s: coverage %.3f, bias %+.4f", name, coverage, s.estimated/s.truth-1)
				if coverage < 0.92 || coverage > 0.98 || math.Abs(s.estimated-s.truth) > 4*math.Sqrt(s.squaredErrors) {
					t.Errorf("%s is biased, or its intervals cover too much or too little", name)
				}
			}
		})
	}
}

func TestWhatEachFunctionGivesUnderShedding(t *testing.T) {
	p := start(t, `{"values":{"c":"count_if(v > 1)","m":"quantile(v, 0.5)","d":"stddev(v)","l":"last(v)"}}`)
	p.process(sdk.Batch{Records: []string{`{"v":1}`, `{"v":1}`, `{"v":1}`}, Sampled: true, Sample: 3})
	optest.Equal(t, p.process(sdk.Batch{Records: []string{`{"v":5}`, `{"v":5}`}, Sampled: true, Weight: 4.5, Sample: 2, Last: true}).Records,
		`{"c":9,"m":4.993,"d":1.9364916731037085,"l":5,"kept":0.416666666667,"c_margin":0}`)

	for _, function := range []string{"count_distinct", "approx_count_distinct"} {
		_, err := start(t, `{"values":{"users":"`+function+`(v)"}}`).try(sdk.Batch{Sampled: true})
		says(t, err, "values.users", "`shed`")
	}
}
