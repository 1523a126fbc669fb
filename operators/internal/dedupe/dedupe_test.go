package dedupe

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

const base = 1709596800

func start(t *testing.T, config string) *optest.Keyed {
	t.Helper()
	return optest.StartKeyed(t, expr.Operator(Keys), Setup, config)
}

func record(id, key, second int) string {
	return fmt.Sprintf(`{"id":%d,"k":%d,"t":%d}`, id, key, base+second)
}

func TestTheFirstOfEachKeyAgreesWithDuckDB(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var records []string
	for id := range 1000 {
		records = append(records, record(id, random.IntN(200), random.IntN(3)))
	}
	const config = `{"by":["k","t"]}`
	rows := optest.AskDuckDB(t, records, "id: 'INT', k: 'INT', t: 'BIGINT'",
		[]optest.Query{{Select: "FROM records QUALIFY id = min(id) OVER (PARTITION BY k, t) ORDER BY id"}})
	optest.Agree(t, config, start(t, config).Churn(1).Feed(sdk.Batch{}, records, random).Records, rows[0], nil)
}

func TestWithinAgainstAPlainSearch(t *testing.T) {
	for seed := range uint64(30) {
		random, finite := rand.New(rand.NewPCG(seed, 2)), seed%2 == 0
		passed := map[int][]int{}
		var records, want []string
		for id := range 400 {
			key, second := random.IntN(3), id-random.IntN(10) // at most within and lateness behind
			if finite {
				second = random.IntN(6000)
			}
			records = append(records, record(id, key, second))
			if !slices.ContainsFunc(passed[key], func(s int) bool { return max(s-second, second-s) <= 5 }) {
				passed[key] = append(passed[key], second)
				want = append(want, records[id])
			}
		}
		p := start(t, `{"by":"k","time":"t","within":"5s"}`).Churn(seed)
		result := p.Feed(sdk.Batch{Finite: finite}, records, random)
		if optest.Equal(t, result.Records, want...); len(result.Rejected) > 0 || !finite && len(p.State()) > 12 {
			t.Fatalf("seed %d: set aside %v and kept %q", seed, result.Rejected, p.State())
		}
	}
}

func TestWhatCannotBeJudgedIsSetAside(t *testing.T) {
	p := start(t, `{"by":"k","time":"t","within":"5s","lateness":0}`)
	records := []string{record(0, 1, 0), record(1, 2, 9), record(2, 2, 18), record(3, 1, 1), `{"t":1709596818}`, `{"k":1}`}
	result := p.Process(sdk.Batch{Records: records})
	optest.Equal(t, result.Records, records[:3]...)
	optest.Says(t, result.Rejected, records[3]+" it is late", "`lateness: 12s`", "it has no k", `the time field "t" is missing`)
	optest.Says(t, p.State(), `2 {"by":"k","passed":"2024-03-05T00:00:18Z"}`)
	optest.Says(t, p.Upgrade(`{"by":"id"}`), "`by` was \"k\"")

	optest.Equal(t, start(t, `{"by":"k"}`).Process(sdk.Batch{Records: []string{`{"k":1}`, `{"k":1.0}`, `{"k":"1"}`}}).Records, `{"k":1}`, `{"k":"1"}`)
	_, err := start(t, `{"by":"k"}`).Try(sdk.Batch{Sampled: true})
	optest.Says(t, err, "`shed`")
	optest.Refuses(t, Setup, map[string]string{`{}`: `"by" is required`, `{"by":[]}`: "by: must be", `{"by":"k","time":"t"}`: `unless "within" is set`})
}

func TestATTLRunsFromAKeysLatestRecord(t *testing.T) {
	for seed := range uint64(5) {
		p := start(t, `{"by":"k"}`).Churn(seed)
		p.TTL = 10 * time.Second
		var passed []int64
		for _, second := range []int64{0, 9, 18, 28, 29} {
			if len(p.Process(sdk.Batch{Records: []string{`{"k":1}`}, Clock: optest.Today + second*1e9}).Records) > 0 {
				passed = append(passed, second)
			}
		}
		if p.Process(sdk.Batch{Clock: optest.Today + 39e9}); !slices.Equal(passed, []int64{0, 28}) || len(p.State()) > 0 {
			t.Errorf("passed those at %v, and keeps %q", passed, p.State())
		}
	}
}
