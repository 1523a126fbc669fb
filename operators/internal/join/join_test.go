package join

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

const (
	base   = 1709596800
	bySide = `{"left":{"where":"side == 0","key":"k"},"right":{"where":"side == 1","key":"k"}`
)

func start(t *testing.T, config string) *optest.Keyed {
	t.Helper()
	return optest.StartKeyed(t, expr.Operator(Keys), Setup, config)
}

func record(id, side int, key string, second int) string {
	return fmt.Sprintf(`{"id":%d,"side":%d,"k":%s,"t":%d}`, id, side, key, base+second)
}

func randomRecords(random *rand.Rand, second func(id int) int) (records []string) {
	for id := range 500 {
		records = append(records, record(id, random.IntN(3), optest.Pick(random, "null", strconv.Itoa(random.IntN(9)), strconv.Itoa(random.IntN(90))), second(id)))
	}
	return records
}

func TestAFiniteInputInAnyOrderAgreesWithDuckDB(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	records := randomRecords(random, func(int) int { return random.IntN(100) })
	var configs []string
	var queries []optest.Query
	for _, kind := range []string{"inner", "left"} {
		for within, wait := range map[string]string{"": "l.id", `,"time":"t","within":"4s"`: "l.t"} {
			configs = append(configs, bySide+`,"kind":"`+kind+`"`+within+`}`)
			// A pair comes with its second record, a null key at once, and the rest at the end.
			queries = append(queries, optest.Query{Select: fmt.Sprintf(`SELECT l AS left, if(r.id IS NULL, NULL, r) AS right
				FROM (FROM records WHERE side = 0) l %s JOIN (FROM records WHERE side = 1) r ON l.k = r.k AND (%t OR abs(l.t - r.t) <= 4)
				ORDER BY if(r.id IS NULL AND l.k IS NOT NULL, 1000 + %s, greatest(l.id, r.id)), least(l.id, r.id)`, kind, within == "", wait)})
		}
	}
	for i, rows := range optest.AskDuckDB(t, records, "id: 'INT', side: 'INT', k: 'INT', t: 'BIGINT'", queries) {
		for seed := range uint64(4) {
			optest.Agree(t, configs[i], start(t, configs[i]).Churn(seed).Feed(sdk.Batch{Finite: true}, records, random).Records, rows, nil)
		}
	}
}

func TestOpenInputsGiveOneAnswer(t *testing.T) {
	const config = bySide + `,"kind":"left","time":"t","within":"20s"`
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 2))
		records := randomRecords(random, func(id int) int { return id/2 - random.IntN(6) })
		finite := start(t, config+`}`).Feed(sdk.Batch{Finite: true}, records, random).Records
		open := start(t, config+`}`).Churn(seed).Feed(sdk.Batch{}, records, random).Records
		optest.Equal(t, slices.Sorted(slices.Values(open)), slices.Sorted(slices.Values(finite))...)

		want := start(t, config+`,"lateness":"2s"}`).Feed(sdk.Batch{}, records, random)
		got := start(t, config+`,"lateness":"2s"}`).Churn(seed).Feed(sdk.Batch{}, records, random)
		if optest.Equal(t, got.Records, want.Records...); got.Late != want.Late || got.Late == 0 || t.Failed() {
			t.Fatalf("seed %d: %d were late, and on one instance %d", seed, got.Late, want.Late)
		}
	}
}

func TestARecordIsHeldUntilNothingCanMatchIt(t *testing.T) {
	p := start(t, bySide+`,"kind":"left","time":"t","within":"10s","lateness":0}`)
	a, b, c := record(0, 0, `"a"`, 0), record(1, 0, `"b"`, 10), record(2, 1, `"c"`, 11)
	optest.Equal(t, p.Process(sdk.Batch{Records: []string{a, b}}).Records)
	optest.Says(t, p.State(), `"a" {"left.key":"k","right.key":"k","side":"left","time":"2024-03-05T00:00:00Z","record":`+a+`}`)
	result := p.Process(sdk.Batch{Records: []string{c, record(3, 1, `"a"`, 9)}})
	optest.Equal(t, result.Records, `{"left":`+a+`,"right":null}`)
	if optest.Says(t, result.Rejected, "it is late", "`lateness: 2s`"); len(p.State()) != 2 {
		t.Errorf("it keeps %q", p.State())
	}
	optest.Says(t, p.Upgrade(strings.Replace(bySide, `"k"`, `"id"`, 1)+`}`), "`left.key` was \"k\"")
	optest.Equal(t, p.Process(sdk.Batch{Last: true, Stopped: true}).Records, `{"left":`+b+`,"right":null,"partial":true}`)
}

func TestSidesBySource(t *testing.T) {
	p := start(t, `{"left":{"source":"air","key":["a","b"]},"right":{"source":"wind","where":"x > 0","key":["x","lower(y)"]}}`)
	batch := sdk.Batch{Records: []string{`{"a":1.0,"b":"n"}`, `{"x":1,"y":"N"}`, `{"x":1,"y":"n"}`, `{"x":"1","y":"n"}`}}
	for _, input := range []int{0, 1, 2, 1} {
		batch.From = append(batch.From, sdk.From{Input: -1, Meta: map[string]string{"source": []string{"air", "wind", "rain"}[input]}})
	}
	optest.Equal(t, p.Process(batch).Records, `{"left":{"a":1.0,"b":"n"},"right":{"x":1,"y":"N"}}`)
}

func TestWhatJoinRefuses(t *testing.T) {
	const left = `{"left":{"source":"a","key":"k"}`
	optest.Refuses(t, expr.Operator(Keys), map[string]string{
		left + `}`:                                        `"right" is required`,
		left + `,"right":"b"}`:                            "right: must be a mapping",
		left + `,"right":{"key":"k"}}`:                    `right: source: or "where" is required`,
		left + `,"right":{"source":"b","keys":"k"}}`:      `did you mean "key"?`,
		left + `,"right":{"source":"b","key":["k","j"]}}`: "no two could be equal",
		left + `,"right":{"where":"a >","key":"k"}}`:      "right: where: ",
		bySide + `,"kind":"full"}`:                        "inner or left",
		bySide + `,"time":"t"}`:                           `unless "within" is set`,
	})
	_, err := start(t, bySide+`,"kind":"left"}`).Try(sdk.Batch{Sampled: true})
	optest.Says(t, err, "`shed`")
	_, err = start(t, bySide+`,"within":"1s"}`).Try(sdk.Batch{Finite: true})
	optest.Says(t, err, "`within` needs `time`")
}

// A host with no data folder may ask for changes once, and then not for a long time.
func TestWhatHasGoneIsLetGoBetweenCheckpoints(t *testing.T) {
	p := start(t, bySide+`,"time":"t","within":"1s","lateness":0}`)
	p.State()
	liveAfter := func(from, to int) int64 {
		for second := from; second < to; second++ {
			p.Process(sdk.Batch{Records: []string{record(0, 0, `"`+strings.Repeat("k", 4<<10)+`"`, second)}})
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := liveAfter(0, 10), liveAfter(10, 1000); after-before > 1<<20 || len(p.State()) != 2 {
		t.Errorf("memory grew by %d bytes, for %d records", after-before, len(p.State()))
	}
}
