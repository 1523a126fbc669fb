package profiler

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/statefile"
)

func wantWithin(t *testing.T, what string, got, want, fraction float64) {
	t.Helper()
	if !(math.Abs(got-want) <= fraction*want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// visit costs 100 µs a batch and 10 µs a record, and keeps half of the records at 30 bytes each.
func visit(records int) message.Visit {
	return message.Visit{In: records, Out: records / 2, OutBytes: 15 * records, CPU: time.Duration(100+10*records) * time.Microsecond}
}

func TestCostsOfBatches(t *testing.T) {
	var sums Sums
	if cost := sums.Cost(); cost.CPU != 0 || cost.Selectivity != 1 {
		t.Errorf("before any batch: %+v", cost)
	}
	for _, records := range []int{0, 0, 20, 180} {
		sums.Add(1, Of(visit(records)))
	}
	cost := sums.Cost()
	wantWithin(t, "the CPU of a record, without the empty batches", cost.CPU, 11e-6, 1e-9)
	wantWithin(t, "the CPU of a batch", cost.CPUPerBatch, 100e-6, 1e-9)
	wantWithin(t, "selectivity", cost.Selectivity, 0.5, 0)
	wantWithin(t, "bytes", cost.Bytes, 30, 0)
}

func TestOneBatchAfterAPauseDoesNotOutweighThePast(t *testing.T) {
	var sums Sums
	for range 100 {
		sums.Add(Fade(10*time.Millisecond, time.Second), Of(visit(100)))
	}
	sums.Add(Fade(time.Hour, time.Second), Of(message.Visit{In: 1, CPU: time.Millisecond}))
	wantWithin(t, "the CPU of a record", sums.Cost().CPU, 11e-6, 0.05)
}

func TestTheFilterFindsWhatHopsCost(t *testing.T) {
	truth, random, f := [causes]float64{perByte: 2e-9, perMessage: 120e-6, perBatch: 30e-6, perSecond: 0.02}, rand.New(rand.NewPCG(1, 2)), newFilter()
	interval := func(besides float64) {
		messages := 2000 * random.Float64()
		seen := [causes]float64{perByte: 5e7 * random.Float64(), perMessage: messages, perBatch: messages / 4, perSecond: hopInterval.Seconds()}
		for i, count := range seen {
			besides += count * truth[i] * (1 + 0.1*random.NormFloat64())
		}
		f.update(seen, besides)
	}
	for range 200 {
		interval(0)
	}
	before := f.cost()
	wantWithin(t, "a byte", before.PerByte, truth[perByte], 0.15)
	wantWithin(t, "a message", before.PerMessage, truth[perMessage], 0.15)
	for range 4 {
		interval(2)
	}
	wantWithin(t, "a message, after seconds of compiling", f.cost().PerMessage, before.PerMessage, 0.05)
}

func TestHistogramsMergeAndGiveQuantiles(t *testing.T) {
	var fast, slow Histogram
	fast.Add(2*time.Millisecond, 980)
	slow.Add(300*time.Millisecond, 20)
	fast.Merge(slow)
	s := fast.Summary()
	wantWithin(t, "the mean", s.Mean, 0.00796, 1e-9)
	wantWithin(t, "the median", s.P50, 0.002, 0.011)
	wantWithin(t, "p99", s.P99, 0.3, 0.011)
	var counts []int64
	for _, b := range s.Buckets {
		counts = append(counts, b.Count)
	}
	if want := []int64{0, 980, 980, 980, 980, 980, 980, 980, 1000, 1000, 1000, 1000, 1000}; !reflect.DeepEqual(counts, want) {
		t.Errorf("the buckets hold %v", counts)
	}
}

func TestSmallBatchesTellWhatFullOnesCost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	batches := func(count int, slowness, noise float64, size func() int) (sums Sums) {
		for range count {
			v := visit(size())
			v.CPU = time.Duration(float64(v.CPU) * slowness * (1 + noise*random.NormFloat64()))
			sums.Add(1, Of(v))
		}
		return sums
	}
	few := func() int { return 1 + random.IntN(4) }
	light := batches(5000, 1, 0.1, few)
	wantWithin(t, "the mean", light.Cost().CPU, 50e-6, 0.05)
	wantWithin(t, "a record in a full batch", light.InBatchesOf(500), 10.2e-6, 0.05)

	full := batches(100, 1, 0.1, func() int { return 500 })
	wantWithin(t, "a record in batches that are full already", full.InBatchesOf(100), full.Cost().CPU, 1e-9)
	both := light
	both.Add(1, full)
	wantWithin(t, "a host with small batches against one with large", both.Slowness(light), both.Slowness(full), 0.05)
	wantWithin(t, "a slow host", light.Slowness(batches(500, 2, 0.1, few)), 2, 0.05)

	halved := 0
	for range 100 {
		if batches(20, 1, 0.3, func() int { return 40 + random.IntN(2) }).InBatchesOf(500) < 5e-6 {
			halved++
		}
	}
	if halved > 5 {
		t.Errorf("noise alone halved the cost in %d of 100 trials", halved)
	}
}

func TestTheTableKeepsConfigsApartAndSurvivesARestart(t *testing.T) {
	var table, loaded Table
	path := filepath.Join(t.TempDir(), "costs")
	if err := table.Load(path); err != nil {
		t.Fatal(err)
	}
	use := func(generation uint64, config string) Use {
		return UseOf(&deployment.Deployment{Generation: generation}, deployment.Step{Service: "s", Module: "m", Config: []byte(config)})
	}
	table.Add(use(1, "removed"), visit(1), 1)
	table.Add(use(2, "a"), visit(20), 1)
	table.Add(use(2, "b"), visit(300), 1)
	table.Add(use(2, "b"), visit(0), 0)
	table.Prune(map[Use]bool{use(2, "a"): true, use(2, "b"): true})
	if err := errors.Join(table.Save(path), loaded.Load(path)); err != nil || !reflect.DeepEqual(loaded.entries, table.entries) {
		t.Errorf("loaded %+v (%v)", loaded.Entries(), err)
	}
	if b := loaded.entries[use(2, "b")]; len(loaded.entries) != 2 || b.Records != 300 || b.Recent.Batches != 1 {
		t.Errorf("got %+v", loaded.Entries())
	}
	loaded.Prune(nil)
	if len(loaded.entries) != 1 {
		t.Errorf("of a service that nothing uses there remain %+v", loaded.Entries())
	}
}

func TestATableOfTheFirstVersionOpens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "costs")
	stored := json.RawMessage(`{"s":{"module":"m","stateful":true,"records":7,"recent":{"batches":1,"in":7,"out":7,"cpu":0.7}}}`)
	var table Table
	if err := errors.Join(statefile.Format[json.RawMessage]{Kind: "costs", Version: 1}.Write(path, stored), table.Load(path)); err != nil {
		t.Fatal(err)
	}
	old := table.Entries()[0]
	wantWithin(t, "the stored cost", old.Recent.InBatchesOf(100), 0.1, 1e-9)
	table.Add(Use{Service: "s", Module: "m", Stateful: true, Config: "c", Generation: 1}, visit(10), 1)
	if now := table.Entries(); old.Service != "s" || len(now) != 1 || now[0].Records != 17 || now[0].Recent.In != 10 {
		t.Errorf("%+v became %+v", old, now)
	}
}

func TestBatchesTellTheCostOfAByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	entry := func(perByte time.Duration, full func(records, bytes int) bool) Entry {
		var table Table
		for range 500 {
			records, bytes := 0, 0
			for records == 0 || !full(records, bytes) {
				records++
				bytes += 100 + random.IntN(1800)
			}
			cpu := float64(time.Duration(20+10*records)*time.Microsecond + time.Duration(bytes)*perByte)
			table.Add(Use{}, message.Visit{In: records, CPU: time.Duration(cpu * (1 + 0.02*random.NormFloat64()))}, bytes)
		}
		return table.Entries()[0]
	}
	for name, full := range map[string]func(records, bytes int) bool{
		"small batches":        func(int, int) bool { return random.IntN(3) == 0 },
		"batches cut by bytes": func(_, bytes int) bool { return bytes >= 64<<10 },
	} {
		share, _ := entry(30, full).ByBytes()
		wantWithin(t, "the share of the bytes in "+name, share, 0.75, 0.1)
		if share, _ := entry(0, full).ByBytes(); share > 0.1 {
			t.Errorf("in %s bytes that cost nothing have the share %v", name, share)
		}
	}
}
