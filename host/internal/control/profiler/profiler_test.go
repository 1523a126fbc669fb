package profiler

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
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

func TestTheTableForgetsAnOldModuleAndSurvivesARestart(t *testing.T) {
	var table, loaded Table
	path := filepath.Join(t.TempDir(), "costs")
	if err := table.Load(path); err != nil {
		t.Fatal(err)
	}
	table.Add("service", "old", false, visit(1000))
	table.Add("service", "new", true, visit(10))
	table.Add("service", "new", true, visit(0))
	if entry := table.Entries()["service"]; entry.Records != 10 || entry.Recent.Batches != 1 || !entry.Stateful {
		t.Errorf("got %+v", entry)
	}
	if err := table.Save(path); err != nil {
		t.Fatal(err)
	}
	if err := loaded.Load(path); err != nil || !reflect.DeepEqual(loaded.Entries(), table.Entries()) {
		t.Errorf("loaded %+v (%v)", loaded.Entries(), err)
	}
}
