package aggregate

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func startRunning(t *testing.T, config string) *optest.Keyed {
	t.Helper()
	return optest.StartKeyed(t, expr.Operator(RunningKeys), Running, config)
}

func TestRunningAddsToEachRecord(t *testing.T) {
	result := startRunning(t, `{"values":{"n":"count()","v":"sum(v)","before":"lag(v)"}}`).
		Process(after(0, `{}`, ` { "v" : 1 , "w":[1, 2] } `, `[1]`, `{"v":"13 C"}`, "{\"x\":1\n}"))
	optest.Equal(t, result.Records, `{"n":1,"v":0,"before":null}`, `{"v":1,"w":[1, 2],"n":2,"before":null}`,
		`{"v":1,"n":3,"before":1}`, `{"x":1,"n":4,"v":1,"before":"13 C"}`)
	says(t, result.Rejected, "[1] the record is not a JSON object", `v holds "13 C"`)
}

func TestAFrameKeepsOnlyWhatItNeeds(t *testing.T) {
	p := startRunning(t, `{"by":"k","values":{"a":"avg(v)"},"rows":2}`)
	p.Process(after(0, `{"k":"a","v":1}`, `{"k":"a","v":2}`, `{"k":"a","v":4}`))
	const step = `"a" {"by":"k","frame":"latest records","time":"2026-01-01T00:00:00Z",`
	optest.Equal(t, p.State(), step+`"number":2,"has":{"number(v)":2}}`, step+`"number":3,"has":{"number(v)":4}}`)

	says(t, p.Upgrade(`{"by":"k","values":{"a":"avg(v)"}}`), "all so far")
	says(t, p.Upgrade(`{"by":"k","values":{"a":"avg(w)"},"rows":2}`), "values.a needs number(w)")
	upgrade(t, p, `{"by":"k","values":{"m":"quantile(v, 0)"},"rows":3}`)
	optest.Equal(t, p.Process(after(0, `{"k":"a","v":5}`, `{"k":"a","v":6}`)).Records, `{"k":"a","v":5,"m":2}`, `{"k":"a","v":6,"m":4}`)

	p = startRunning(t, `{"values":{"n":"count()"},"over":"2s"}`)
	p.Process(after(0, `{}`))
	optest.Equal(t, p.Process(after(time.Second, `{}`)).Records, `{"n":2}`)
	optest.Equal(t, p.Process(after(2*time.Second, `{}`)).Records, `{"n":2}`)
	p.Process(after(4 * time.Second))
	optest.Equal(t, p.State())
}

func TestWhatRunningRefuses(t *testing.T) {
	const n = `{"values":{"n":"count()"},`
	optest.Refuses(t, Running, map[string]string{
		n + `"rows":0}`:                "rows: must be a whole number from 1",
		n + `"rows":2,"over":"1s"}`:    `cannot be used with "rows"`,
		n + `"lateness":"1s"}`:         `unless "time" is set`,
		`{"values":{"a":"lag(v, 0)"}}`: "as in lag(price)",
		`{"values":{"a":"lag()"}}`:     "as in lag(price)",
	})
	optest.Refuses(t, Merge, map[string]string{
		`{"values":{"a":"lag(v)"}}`:                    "for the built-in running",
		n + `"gap":"1s","window":"1s"}`:                `cannot be used with "window"`,
		n + `"gap":"1s","slide":"1s"}`:                 `unless "window" is set`,
		`{"values":{"partial":"count()"},"emit":"1s"}`: "another name",
	})
	_, err := startRunning(t, n+`"over":"1s"}`).Try(sdk.Batch{Finite: true})
	says(t, err, "`over` needs `time`")
	_, err = startRunning(t, n+`"by":"k"}`).Try(sdk.Batch{Sampled: true})
	says(t, err, "values.n", "`shed`")
	sampled := sdk.Batch{Records: []string{`{"v":1}`}, Sampled: true, Weight: 2}
	optest.Equal(t, startRunning(t, `{"values":{"hi":"max(v)"}}`).Process(sampled).Records, `{"v":1,"hi":1}`)
}

func TestRunningForgetsAKeyAfterItsTTL(t *testing.T) {
	for config, want := range map[string]string{
		`{"values":{"n":"count()"}}`:                          `{"n":1} {"n":2} {"n":3} {"n":1}`,
		`{"values":{"n":"count()"},"rows":2}`:                 `{"n":1} {"n":2} {"n":2} {"n":1}`,
		`{"values":{"n":"count()","l":"lag(1)"},"over":"2s"}`: `{"n":1,"l":null} {"n":1,"l":1} {"n":1,"l":1} {"n":1,"l":null}`,
	} {
		for seed := range uint64(4) {
			p := startRunning(t, config).Churn(seed)
			p.TTL = 10 * time.Second
			var rows []string
			for _, second := range []int{0, 9, 18, 28} {
				rows = append(rows, p.Process(after(time.Duration(second)*time.Second, `{}`)).Records...)
			}
			p.Process(after(38 * time.Second))
			optest.Equal(t, append([]string{strings.Join(rows, " ")}, p.State()...), want)
		}
	}
}
