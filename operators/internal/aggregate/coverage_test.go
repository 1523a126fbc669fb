package aggregate

import (
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk"
)

var seed = flag.Uint64("seed", 7, "of the simulations of shedding")

// arrival is a record. Its group is -1 if an earlier stage drops it.
type arrival struct {
	group int
	value float64
	class sampling.Class
}

func classOfKey(key int) sampling.Class {
	return sampling.ClassOf(appendSortKey(nil, []byte(strconv.Itoa(key)), 1))
}

// feed gives both stages the kept arrivals, by a design if there is one.
func (p *pipeline) feed(batch sdk.Batch, kept []arrival, design *sampling.Design) []string {
	var picks []sampling.Pick
	for i, a := range kept {
		if a.group < 0 {
			continue
		}
		if design != nil {
			picks = append(picks, design.Picks[i])
			picks[len(picks)-1].Origin = uint32(len(batch.Records))
		}
		batch.Records = append(batch.Records, `{"k":`+strconv.Itoa(a.group)+`,"v":`+strconv.FormatFloat(a.value, 'f', 3, 64)+`}`)
	}
	batch.Sampled = true
	if design != nil {
		batch.From = []sdk.From{{Meta: map[string]string{sampling.MetaName: string((&sampling.Design{Picks: picks, Loss: design.Loss}).Append(nil))}}}
	}
	return p.Process(batch).Records
}

// simulation sheds a stream whose windows have so many batches, of so many arrivals.
type simulation struct {
	name                       string
	windows, batches, arrivals int
	next                       func(r *rand.Rand, turn int) arrival
	// load is the arrivals for each that is kept, by batch. Nil means 10.
	load func(batch int) float64
	// strata uses the sampler, and join has each key's first record pair with the others. Otherwise batches are simple random samples.
	strata, join bool
	// alone starts afresh for each window.
	alone bool
	// boundedCount says that a count is never off by more than a stretch or two, so that its interval covers more.
	boundedCount bool
	// heavyPicks says that a pick or two weigh far more than the rest, for which a mean allows as if it had few.
	heavyPicks bool
}

type truth struct{ count, sum float64 }

// score tallies the estimates of one value, in rows that are not exact.
type score struct{ rows, covered, null, errors, squaredErrors, margins float64 }

func (s *score) add(estimate float64, margin *float64, truth float64) {
	s.errors += estimate - truth
	s.squaredErrors += (estimate - truth) * (estimate - truth)
	if margin == nil {
		s.null++
		return
	}
	s.rows++
	s.margins += *margin
	if math.Abs(estimate-truth) <= *margin {
		s.covered++
	}
}

type estimated struct {
	K             int
	N, S, A, Kept float64
	NMargin       *float64 `json:"n_margin"`
	SMargin       *float64 `json:"s_margin"`
	AMargin       *float64 `json:"a_margin"`
}

func (c simulation) run(t *testing.T) (scores [3]score) {
	t.Helper()
	random, p := rand.New(rand.NewPCG(*seed, 7)), start(t, estimates)
	sampler, lefts, turn := sampling.NewSampler(random), map[sampling.Class]bool{}, 0
	for window := range c.windows {
		if c.alone {
			p = start(t, estimates)
		}
		truths, clock := map[int]truth{}, today+int64(window)*1e9
		for batch := range c.batches {
			arrivals, load := make([]arrival, c.arrivals), 10.0
			for i := range arrivals {
				turn++
				arrivals[i] = c.next(random, turn)
				was := truths[arrivals[i].group]
				truths[arrivals[i].group] = truth{was.count + 1, was.sum + arrivals[i].value}
			}
			if c.load != nil {
				load = c.load(window*c.batches + batch)
			}
			if !c.strata {
				random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
				keep := max(1, int(float64(c.arrivals)/load))
				p.feed(sdk.Batch{Clock: clock, Weight: float64(c.arrivals) / float64(keep), Sample: keep}, arrivals[:keep], nil)
				continue
			}
			// A controller's budget wanders.
			kept, design := choose(sampler, arrivals, float64(c.arrivals)/load*(1+0.2*random.Float64()))
			if c.join {
				pair(kept, design, lefts)
			}
			p.feed(sdk.Batch{Clock: clock}, kept, design)
		}
		for _, text := range p.feed(sdk.Batch{Clock: clock + 1e9}, nil, nil) {
			var row estimated
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				t.Fatal(err)
			}
			switch truth := truths[row.K]; {
			case row.Kept < 1:
				scores[0].add(row.N, row.NMargin, truth.count)
				scores[1].add(row.S, row.SMargin, truth.sum)
				scores[2].add(row.A, row.AMargin, truth.sum/truth.count)
			case row.N != truth.count:
				t.Fatalf("%s says that it is exact, but had %v records", text, truth.count)
			}
		}
	}
	return scores
}

func choose(sampler *sampling.Sampler, arrivals []arrival, budget float64) (kept []arrival, design *sampling.Design) {
	classes := make([]sampling.Class, len(arrivals))
	for i, a := range arrivals {
		classes[i] = a.class
	}
	picks, loss := sampler.Choose(classes, sampling.Budget{Ordinary: budget, Protected: math.Inf(1), Roomy: true})
	design = &sampling.Design{Loss: loss}
	for i, pick := range picks {
		if pick.Weight > 0 {
			kept = append(kept, arrivals[i])
			design.Picks = append(design.Picks, pick)
		}
	}
	return kept, design
}

// pair does what a join does: a right record comes out only if its left one was kept.
func pair(kept []arrival, design *sampling.Design, lefts map[sampling.Class]bool) {
	for i, a := range kept {
		design.Picks[i].Weight = design.Picks[i].Paired
		if a.class&sampling.Right == 0 {
			lefts[a.class.Key()] = true
		} else if !lefts[a.class.Key()] {
			kept[i].group = -1
		}
	}
}

type values func(*rand.Rand) float64

func even(r *rand.Rand) float64 { return 100 * r.Float64() }

func logNormal(sigma float64) values {
	return func(r *rand.Rand) float64 { return 10 * math.Exp(sigma*r.NormFloat64()) }
}

func pareto(shape float64) values {
	return func(r *rand.Rand) float64 { return math.Pow(1-r.Float64(), -1/shape) }
}

// spiky values are now and then so many times the others.
func spiky(chance, times float64) values {
	return func(r *rand.Rand) float64 {
		if r.Float64() < chance {
			return times * (1 + r.Float64())
		}
		return 1 + r.Float64()
	}
}

// scattered records fall in n groups, whose values have different sizes.
func scattered(n int, value values) func(*rand.Rand, int) arrival {
	return func(r *rand.Rand, _ int) arrival {
		group := r.IntN(n)
		return arrival{group: group, value: float64(1+group*group) * value(r)}
	}
}

func rotation(n int) func(*rand.Rand, int) arrival {
	return func(r *rand.Rand, turn int) arrival {
		return arrival{group: turn % n, value: float64(10*(turn%n)) + even(r)}
	}
}

func filtered(next func(*rand.Rand, int) arrival) func(*rand.Rand, int) arrival {
	return func(r *rand.Rand, turn int) arrival {
		a := next(r, turn)
		if r.IntN(3) == 0 {
			a.group = -1
		}
		return a
	}
}

// zipf sheds by one of so many keys, the k-th of which is k times as rare as the first. With no groups, the key is the group.
func zipf(keys, groups int, value values) func(*rand.Rand, int) arrival {
	var below []float64
	var classes []sampling.Class
	total := 0.0
	for k := range keys {
		total += 1 / float64(k+1)
		below = append(below, total)
		classes = append(classes, classOfKey(k))
	}
	return func(r *rand.Rand, _ int) arrival {
		key, _ := slices.BinarySearch(below, total*r.Float64())
		a := arrival{group: key, value: value(r), class: classes[key]}
		if groups > 0 {
			a.group = r.IntN(groups)
		}
		return a
	}
}

// orders are each followed, some 2,000 records later, by three payments in their group.
func orders(groups int) func(*rand.Rand, int) arrival {
	return func(r *rand.Rand, turn int) arrival {
		if turn%4 == 0 || turn < 4000 {
			return arrival{group: -1, class: classOfKey(turn/4) | sampling.Joined}
		}
		order := turn/4 - 300*(turn%4)
		return arrival{group: int(classOfKey(order) >> 8 % sampling.Class(groups)), value: even(r), class: classOfKey(order) | sampling.Joined | sampling.Right}
	}
}

// bursts begin and end within windows of ten batches.
func bursts(batch int) float64 {
	if batch%23 < 9 {
		return 1
	}
	return 10
}

// squalls shed a tenth of each window of 30 batches five times as hard, at a place that moves.
func squalls(batch int) float64 {
	if batch%31 < 3 {
		return 50
	}
	return 10
}

func TestEstimatesAreUnbiasedAndTheirIntervalsCover(t *testing.T) {
	uneven := func(batch int) float64 { return float64(2 + batch*batch%7) }
	for _, c := range []simulation{
		{name: "large batches", windows: 300, batches: 3, arrivals: 500, next: scattered(8, even)},
		{name: "rotation", windows: 400, batches: 10, arrivals: 100, next: rotation(5)},
		{name: "a few in a batch, filtered, uneven", windows: 500, batches: 30, arrivals: 12, next: filtered(scattered(3, even)), load: uneven},
		{name: "singles in rotation", windows: 600, batches: 50, arrivals: 10, next: rotation(2)},
		{name: "singles, filtered", windows: 400, batches: 80, arrivals: 10, next: filtered(scattered(3, even))},
		{name: "through bursts", windows: 200, batches: 10, arrivals: 200, next: scattered(10, even), load: bursts},

		{name: "log-normal 1", windows: 100, batches: 10, arrivals: 600, next: scattered(20, logNormal(1))},
		{name: "log-normal 2", windows: 100, batches: 10, arrivals: 600, next: scattered(20, logNormal(2))},
		{name: "log-normal 2, large rows", windows: 60, batches: 10, arrivals: 3000, next: scattered(20, logNormal(2))},
		{name: "log-normal 2, the only row", alone: true, windows: 400, batches: 2, arrivals: 500, next: filtered(scattered(1, logNormal(2)))},
		{name: "Pareto 1.2", windows: 100, batches: 10, arrivals: 600, next: scattered(20, pareto(1.2))},
		{name: "Pareto 2", windows: 100, batches: 10, arrivals: 600, next: scattered(20, pareto(2))},
		{name: "1% spikes", windows: 100, batches: 10, arrivals: 600, next: scattered(20, spiky(0.01, 1000))},
		{name: "5% spikes", windows: 100, batches: 10, arrivals: 600, next: scattered(20, spiky(0.05, 50))},

		{name: "strata that are the groups", strata: true, boundedCount: true, windows: 20, batches: 30, arrivals: 1000, next: zipf(100, 0, even)},
		{name: "strata that are the groups, filtered", strata: true, windows: 20, batches: 30, arrivals: 1000, next: filtered(zipf(100, 0, even))},
		{name: "strata, skewed", strata: true, boundedCount: true, windows: 20, batches: 30, arrivals: 1000, next: zipf(100, 0, logNormal(1.5))},
		{name: "strata across groups", strata: true, windows: 100, batches: 10, arrivals: 1000, next: zipf(30, 15, even)},
		{name: "strata through bursts", strata: true, windows: 100, batches: 10, arrivals: 400, next: filtered(zipf(20, 0, even)), load: bursts},
		{name: "strata through squalls", strata: true, heavyPicks: true, windows: 31, batches: 30, arrivals: 1000, next: zipf(100, 0, even), load: squalls},
		{name: "one stratum", strata: true, windows: 300, batches: 10, arrivals: 150, next: zipf(1, 5, even)},
		{name: "join", strata: true, join: true, windows: 100, batches: 10, arrivals: 1000, next: orders(15)},
		{name: "join through bursts", strata: true, join: true, windows: 100, batches: 10, arrivals: 500, next: orders(15), load: bursts},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for i, s := range c.run(t) {
				name, coverage, deviation := []string{"count", "sum", "avg"}[i], s.covered/s.rows, math.Sqrt(s.squaredErrors/s.rows)
				t.Logf("%-5s covers %.1f%% of %v rows, %v null; the margin is %.1f deviations", name, 100*coverage, s.rows, s.null, s.margins/s.rows/deviation)
				// So many rows show a coverage only to within about a point.
				most := 0.98
				if name == "count" && c.boundedCount {
					most = 1
				} else if name == "avg" && c.heavyPicks {
					most = 0.99
				}
				if coverage < 0.92 || coverage > most || s.null > s.rows/20 {
					t.Errorf("the intervals of %s cover too much or too little", name)
				}
				if i < 2 && math.Abs(s.errors) > 4*math.Sqrt(s.squaredErrors) {
					t.Errorf("%s is biased by %.3g a row", name, s.errors/s.rows)
				}
			}
		})
	}
}
