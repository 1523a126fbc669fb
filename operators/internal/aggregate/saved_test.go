package aggregate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func upgrade(t *testing.T, k *optest.Keyed, config string) {
	t.Helper()
	if err := k.Upgrade(config); err != nil {
		t.Fatalf("%s: %v", config, err)
	}
}

func TestGroupsOutliveACompatibleChange(t *testing.T) {
	const window = `"by":"k","time":"t","window":"1m",`
	p := start(t, `{`+window+`"values":{"a":"avg(v*2)","hi":"max(v)","u":"count_distinct(v)"}}`)
	p.Process(after(0, fmt.Sprintf(`{"k":1.50,"v":2,"t":%d}`, base), fmt.Sprintf(`{"k":1.5,"v":0.5,"t":%d}`, base)))
	const settings = `1.5 {"by":"k","window":"1m",`
	optest.Equal(t, p.State(), settings+`"count_distinct(v)":[2,0.5]}`,
		settings+`"written":1.50,"window_start":"2024-03-05T00:00:00Z","records":2,"values":{"sum(v*2)":{"sum":5,"count":2},"max(v)":2,"count_distinct(v)":2}}`)

	const count = `"values":{"n":"count()"}}`
	for config, why := range map[string]string{
		`{` + window + `"values":{"lo":"min(v)"}}`:    "values.lo needs min(v), which was not kept",
		`{"by":"j","time":"t","window":"1m",` + count: "`by` was \"k\" when it was kept, and is now \"j\"",
		`{"by":"k","time":"t","window":"2m",` + count: "`window` was \"1m\"",
		`{"by":"k","time":"t","gap":"1m",` + count:    "is now \"session\"",
		`{` + window + `"slide":"30s",` + count:       "`slide` was not set",
	} {
		says(t, p.Upgrade(config), why)
	}
	upgrade(t, p.Keyed, `{"by":"k","time":"t","window":"60s","lateness":"1h","values":{"n":"count()","s":"sum(v * 2)"}}`)
	p.Process(after(0))
	if state := p.State(); len(state) != 1 || strings.Contains(state[0], "max") {
		t.Errorf("what is of no more use is still saved: %q", state)
	}
	optest.Equal(t, p.Process(sdk.Batch{Records: []string{fmt.Sprintf(`{"k":1.5,"v":1,"t":%d}`, base)}, Last: true}).Records,
		`{"k":1.50,"n":3,"s":7,"window_start":"2024-03-05T00:00:00Z","window_end":"2024-03-05T00:01:00Z"}`)
	optest.Equal(t, p.State())
}

func TestAChangeOfZoneThatMovesAWindowIsRefused(t *testing.T) {
	p := start(t, counting+`"window":"day"}`)
	p.Process(after(0, at(0)...))
	says(t, p.Upgrade(counting+`"window":"day","time_zone":"Europe/Rome"}`), "2024-03-05T00:00:00Z", "`time_zone`")
}

func TestMoreLatenessOpensNoWindowAgain(t *testing.T) {
	p := start(t, counting+`"window":"10s","lateness":0}`)
	counts(t, p.Process(after(0, at(0, 1, 12)...)), "0:2")
	upgrade(t, p.Keyed, counting+`"window":"10s","lateness":"1m"}`)
	result := p.Process(sdk.Batch{Records: at(2, 25, 13), Last: true})
	if counts(t, result, "10:2 20:1"); result.Late != 1 {
		t.Errorf("%d were late", result.Late)
	}
}

func TestOddStatesComeBackTheSame(t *testing.T) {
	long := strings.Repeat("x", 50<<10)
	var records []string
	for _, key := range []string{`"` + long + `a"`, `"` + long + `b"`, `null`, `{"b":1, "a":[1.0]}`, `"\u0061"`} {
		for _, v := range []string{"1e300", "-1e-300", "0.10", "true", `"2024-03-05 10:00"`, "12345678901234567890", "null", "[1,\n2]"} {
			records = append(records, `{"k":`+key+`,"v":`+v+`}`)
		}
	}
	for i := range 3000 {
		records = append(records, fmt.Sprintf(`{"k":"many","v":%d.25}`, i*i))
	}
	const values = `"values":{"s":"sum(v)","lo":"min(v)","hi":"max(v)","f":"first(v)","l":"last(v)","a":"arg_max(k, v)","d":"stddev(v)",` +
		`"q":"quantile(v, 0.3)","u":"count_distinct(v)","x":"approx_count_distinct(v)"}}`
	for _, by := range []string{`{"by":"k",`, `{"by":["k","none"],`, `{`} {
		p := start(t, by+values)
		for i := 0; i < len(records); i += 1 + i/4 {
			p.Process(sdk.Batch{Records: records[i:min(len(records), i+1+i/4)], Finite: true})
			upgrade(t, p.Keyed, by+values)
		}
		p.State()
		if got, want := p.Process(sdk.Batch{Finite: true, Last: true}).Records, run(t, by+values, records...).Records; !slices.Equal(got, want) {
			t.Errorf("%s: %s", by, strings.ReplaceAll(firstDifference(got, want), long, "x"))
		}
	}
}

func TestEstimatesAndEmptyWindowsOutliveTheirInstance(t *testing.T) {
	const config = `{"by":"k",` + everything + `}`
	sampled := sdk.Batch{Records: []string{`{"k":1,"v":1}`, `{"k":1,"v":3}`}, Sampled: true, Weight: 5, Sample: 2}
	p, q := start(t, config), start(t, config)
	p.Process(sampled)
	q.Process(sampled)
	upgrade(t, p.Keyed, config)
	end := sdk.Batch{Sampled: true, Last: true}
	optest.Equal(t, p.Process(end).Records, q.Process(end).Records...)

	for seed := range uint64(10) {
		empty := start(t, counting+`"window":"10s","empty":true,"lateness":0}`).Churn(seed)
		counts(t, empty.Feed(sdk.Batch{}, at(0, 1, 20, 21, 22, 50, 51, 52, 80), rand.New(rand.NewPCG(seed, 0))), "0:2 10:0 20:3 30:0 40:0 50:3 60:0 70:0 80:1")
	}
}

func TestEmitGivesOpenWindowsByTheClock(t *testing.T) {
	for seed := range uint64(10) {
		p := start(t, counting+`"window":"10s","emit":"5s"}`).Churn(seed)
		counts(t, p.Process(after(time.Second, at(0, 1, 11)...)), "")
		counts(t, p.Process(after(4*time.Second, at(2)...)), "")
		counts(t, p.Process(after(5*time.Second)), "0:3? 10:1?")
		counts(t, p.Process(after(6*time.Second, at(12)...)), "")
		counts(t, p.Process(after(time.Minute, at(16)...)), "0:3 10:3?")
		counts(t, p.Process(sdk.Batch{Clock: today + int64(time.Minute), Last: true}), "10:3")

		p = start(t, `{"by":"k","values":{"n":"count()"},"emit":"1s"}`).Churn(seed)
		p.Process(after(0, `{"k":"b"}`, `{"k":10}`, `{"k":9}`))
		optest.Equal(t, p.Process(after(time.Second)).Records, `{"k":9,"n":1,"partial":true}`, `{"k":10,"n":1,"partial":true}`, `{"k":"b","n":1,"partial":true}`)
	}
}
