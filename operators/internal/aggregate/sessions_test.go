package aggregate

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func TestASessionClosesWhenItsGapHasPassed(t *testing.T) {
	p := start(t, counting+`"gap":"10s","lateness":0}`)
	counts(t, p.Process(after(0, at(0, 9, 18)...)), "")
	result := p.Process(after(0, at(28)...))
	optest.Equal(t, result.Records, `{"n":3,"window_start":"2024-03-05T00:00:00Z","window_end":"2024-03-05T00:00:28Z"}`)
	says(t, p.State(), `null {"window":"session","window_start":"2024-03-05T00:00:28Z","window_end":"2024-03-05T00:00:38Z","records":1}`)

	result = p.Process(after(0, at(27, 35, 29)...))
	if says(t, result.Rejected, "its session ended at 2024-03-05T00:00:28Z", "`lateness: 1s`"); result.Late != 1 {
		t.Errorf("%d were late", result.Late)
	}
	counts(t, p.Process(after(0, at(60, 55, 70, 71)...)), "28:3 55:2")
	counts(t, p.Process(sdk.Batch{Records: at(1), Last: true, Stopped: true}), "70:2?")
	optest.Equal(t, p.State())
}

func TestSessionsByTheClock(t *testing.T) {
	const config = `{"by":"k","values":{"n":"count()"},"gap":"2s","emit":"1s"}`
	p := start(t, config)
	p.Process(after(0, `{"k":2}`, `{"k":10}`))
	optest.Equal(t, p.Process(after(time.Second, `{"k":2}`)).Records,
		`{"k":10,"n":1,"window_start":"2026-01-01T00:00:00Z","window_end":"2026-01-01T00:00:02Z","partial":true}`,
		`{"k":2,"n":2,"window_start":"2026-01-01T00:00:00Z","window_end":"2026-01-01T00:00:03Z","partial":true}`)
	if rows := p.Process(after(3 * time.Second)).Records; len(rows) != 2 || len(p.State()) != 0 {
		t.Errorf("gave %q and kept %q", rows, p.State())
	}
	_, err := start(t, config).Try(sdk.Batch{Finite: true})
	says(t, err, "`gap` needs `time`")
	_, err = start(t, config).Try(sdk.Batch{Sampled: true})
	says(t, err, "`shed`")
}

// drifting returns records of an open input, some of them far behind.
func drifting(random *rand.Rand) (records []string) {
	for id := range 300 {
		records = append(records, fmt.Sprintf(`{"id":%d,"t":%d,"k":%d,"v":%.1f}`,
			id, base+id-random.IntN(3)*random.IntN(2)*random.IntN(9), random.IntN(6), random.NormFloat64()*100))
	}
	return records
}

// With enough lateness an open input gives what a finite one does. With too little, cuts and moves still change nothing.
func TestOpenInputsGiveOneAnswer(t *testing.T) {
	const values = `{"by":"k","time":"t","values":{"n":"count()","d":"stddev(v)","f":"first(id)","u":"count_distinct(round(v, -2))"},`
	for config, start := range map[string]func(*testing.T, string) *optest.Keyed{
		values + `"gap":"7s",`: startAggregate, values + `"over":"25s",`: startRunning, values + `"over":"3s",`: startRunning, values + `"rows":7,`: startRunning,
	} {
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 3))
			records := drifting(random)
			want := start(t, config+`"max_ahead":"off"}`).Feed(sdk.Batch{Finite: true}, records, random)
			optest.Equal(t, start(t, config+`"lateness":"16s"}`).Churn(seed).Feed(sdk.Batch{}, records, random).Records, want.Records...)

			want = start(t, config+`"lateness":"1s"}`).Feed(sdk.Batch{}, records, random)
			got := start(t, config+`"lateness":"1s"}`).Churn(seed).Feed(sdk.Batch{}, records, random)
			if optest.Equal(t, got.Records, want.Records...); got.Late != want.Late || got.Late == 0 || got.Late != len(got.Rejected) || t.Failed() {
				t.Fatalf("%s, seed %d: %d were late, and on one instance %d", config, seed, got.Late, want.Late)
			}
		}
	}
}

func TestPastTheBudgetTheOldestSessionsClose(t *testing.T) {
	defer func(budget int) { kept.Budget = budget }(kept.Budget)
	kept.Budget = 20
	p, rows := start(t, counting+`"gap":"1s"}`), 0
	for s := 0; s < 1000; s += 2 {
		rows += len(p.Process(sdk.Batch{Records: at(s), Finite: true}).Records)
	}
	if held := len(p.State()); held > 25 || rows < 475 {
		t.Errorf("it gave %d rows and holds %d sessions", rows, held)
	}
	_, err := p.Try(sdk.Batch{Records: at(1), Finite: true})
	says(t, err, "`order`", "`lateness`")
}
