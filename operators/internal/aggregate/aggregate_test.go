package aggregate

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

var today = optest.Today

// pipeline is both stages. state is the latest instance of the merge, unless it makes sessions.
type pipeline struct {
	*optest.Keyed
	state *merge
}

func start(t *testing.T, config string) *pipeline {
	t.Helper()
	p := new(pipeline)
	p.Keyed = optest.StartKeyed(t, expr.Operator(Partial), func(text []byte) (sdk.Operator, error) {
		q := parseQuery(parseConfig(text))
		if q.gap > 0 {
			return Merge(text)
		}
		p.state = newMerge(q)
		return p.state.operator(), nil
	}, config)
	return p
}

// run takes records as a finite input.
func run(t *testing.T, config string, records ...string) sdk.Result {
	t.Helper()
	return start(t, config).Process(sdk.Batch{Records: records, Finite: true, Last: true})
}

var says = optest.Says

const everything = `"values":{"n":"count()","s":"sum(v)","a":"avg(v)","lo":"min(v)","hi":"max(v)"}`

func TestWhatCountsAsANumber(t *testing.T) {
	result := run(t, `{"by":"k",`+everything+`}`,
		`{"k":1,"v":0.1}`, `{"k":1,"v":0.20}`, `{"k":2,"v":null}`, `{"k":2}`, `{"k":2,"v":""}`, `{"k":2,"v":"n/a"}`,
		`{"k":3,"v":12345678901234567891}`, `{"k":3,"v":12345678901234567890}`,
		`{"k":4,"v":"08"}`, `{"k":4,"v":"09.5"}`, `{"k":4,"v":10}`, `{"k":4,"v":"004.56"}`, `{"k":5,"v":true}`, `{"k":5,"v":false}`,
		`{"k":6,"v":1e0}`, `{"k":6,"v":1.00}`, `{"k":6,"v":1}`, `{"k":6,"v":999999999999999999}`, `{"k":6,"v":0.001}`)
	optest.Equal(t, result.Records,
		`{"k":1,"n":2,"s":0.3,"a":0.15,"lo":0.1,"hi":0.20}`,
		`{"k":2,"n":4,"s":0,"a":null,"lo":null,"hi":null}`,
		`{"k":3,"n":2,"s":24691357802469135781,"a":12345678901234567000,"lo":12345678901234567890,"hi":12345678901234567891}`,
		`{"k":4,"n":4,"s":32.06,"a":8.015,"lo":4.56,"hi":10}`,
		`{"k":5,"n":2,"s":1,"a":0.5,"lo":false,"hi":true}`,
		`{"k":6,"n":5,"s":1000000000000000002.001,"a":200000000000000000,"lo":0.001,"hi":999999999999999999}`)
	if len(result.Rejected)+len(result.Logs) != 0 {
		t.Errorf("set aside %v and logged %v", result.Rejected, result.Logs)
	}
}

func TestOtherTextIsLeftOutAndACopySetAside(t *testing.T) {
	result := run(t, `{"values":{"n":"count()","s":"sum(v)","a":"stddev(v)","w":"sum(w)"}}`, `{"v":1,"w":1}`, `{"v":"13 C","w":2}`, `{"v":1e999}`)
	optest.Equal(t, result.Records, `{"n":3,"s":1,"a":null,"w":3}`)
	if says(t, result.Rejected, `{"v":"13 C","w":2} v holds "13 C"`, "too large"); len(result.Rejected) != 2 {
		t.Errorf("set aside %v", result.Rejected)
	}
}

func TestEachFunction(t *testing.T) {
	records := []string{
		`{"v":null,"s":200,"t":"2024-03-05T09:00:00+08:00","u":1}`, `{"v":4,"s":404,"t":"2024-03-05 02:00","u":1.0}`,
		`{"v":1,"s":200,"t":"2024-03-05","u":"a"}`, `{"v":4,"s":301,"u":"\u0061"}`, `{"v":7,"u":[1, 2]}`,
	}
	for call, want := range map[string]string{
		"count(v)": "4", "count_if(v > 1)": "3", "avg(s >= 400)": "0.2", "sum(v * 0.1)": "1.6", "sum(if(s == 200, 1, null))": "2",
		"min(t)": `"2024-03-05"`, "max(t)": `"2024-03-05 02:00"`, "first(v)": "null", "first(s)": "200", "last(u)": "[1,2]", "last(s)": "null",
		"arg_min(s, v)": "200", "arg_max(s, v)": "404", "arg_max(v, t)": "4", "stddev(v)": "2.449489742783178",
		"quantile(v, 0)": "1", "quantile(v, 0.25)": "1", "quantile(v, 0.26)": "4", "quantile(v, 1)": "7",
		"count_distinct(u)": "3", "approx_count_distinct(u)": "3", "count_distinct(v)": "3",
	} {
		optest.Equal(t, run(t, `{"values":{"`+call+`":"`+call+`"}}`, records...).Records, `{"`+call+`":`+want+`}`)
	}
	optest.Equal(t, run(t, `{"by":"floor(s / 100)","values":{"n":"count()"}}`, records[:3]...).Records,
		`{"floor(s / 100)":2,"n":2}`, `{"floor(s / 100)":4,"n":1}`)
}

func TestKeysFromCSVThatMergeGetAWarning(t *testing.T) {
	for _, keys := range [][2]string{{"1.1", "1.10"}, {"1.10", "1.1"}, {"1.100", "1.10"}, {"1e3", "1000"}} {
		for _, csv := range []bool{false, true} {
			p := start(t, `{"by":["site","fw"],"values":{"n":"count()"}}`)
			var result sdk.Result
			for i, key := range keys {
				result = p.Process(sdk.Batch{Records: []string{`{"site":"a","fw":` + key + `}`}, From: []sdk.From{{Input: -1, CSV: csv}}, Last: i == 1})
			}
			optest.Equal(t, result.Records, `{"site":"a","fw":`+keys[0]+`,"n":2}`)
			if csv {
				says(t, result.Logs, keys[0]+" and "+keys[1]+" of fw", "`text`")
			} else if len(result.Logs) != 0 {
				t.Errorf("JSON's numbers got %v", result.Logs)
			}
		}
	}
}

func TestKeysThatLookAlikeGetAWarning(t *testing.T) {
	for other, alike := range map[string]bool{
		"CAFÉ": true, " Café ": true, "Café.": true, "Ｃａｆé": true, "Cafe\u0301": true, "Cafè": false, "Cafe": false, "Cafés": false, //nolint:gocritic // the spaces are the case
	} {
		result := run(t, `{"by":"k","values":{"n":"count()"}}`, `{"k":"Café"}`, `{"k":"`+other+`"}`)
		if len(result.Records) != 2 || len(result.Logs) == 1 != alike {
			t.Errorf("beside %q: %q, and logged %v", other, result.Records, result.Logs)
		}
	}
}

func TestAGroupTakesFewBytes(t *testing.T) {
	const groups = 100_000
	for _, c := range []struct{ config, record string }{
		{`{"by":"k","values":{"n":"count()","a":"avg(v)"}}`, `{"k":"user-%07d","v":1.5}`},
		{`{"by":"k","values":{"n":"count()","a":"avg(v)"}}`, `{"k":"123e4567-e89b-12d3-a456-%012d","v":1.5}`},
		{`{"window":"1s","time":"t","values":{"n":"count()","a":"avg(v)"}}`, `{"t":17%08d,"v":1.5}`},
	} {
		before, p := liveBytes(), start(t, c.config)
		for i := 0; i < groups; {
			var records []string
			for ; len(records) < 1000; i++ {
				records = append(records, fmt.Sprintf(c.record, i))
			}
			p.Process(sdk.Batch{Records: records, Finite: true})
		}
		if each := (liveBytes() - before) / groups; each > 200 || p.state.groups.live != groups {
			t.Errorf("%s: %d groups took %d bytes each", c.record, p.state.groups.live, each)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestEmptyInput(t *testing.T) {
	optest.Equal(t, run(t, `{`+everything+`}`).Records, `{"n":0,"s":0,"a":null,"lo":null,"hi":null}`)
	optest.Equal(t, run(t, `{"by":"k",`+everything+`}`).Records)
	optest.Equal(t, run(t, `{"window":"1s","time":"t",`+everything+`}`).Records)
}

func TestKeysGroupAndSortByValue(t *testing.T) {
	// In order; those on one line are equal.
	spellings := [][]string{
		{"null"}, {"-1e30"}, {"-10"}, {"-9.5"}, {"-9"}, {"0", "-0.0"}, {"0.05"}, {"1", "1.0", "10e-1"}, {"9"}, {"10"},
		{"12345678901234567890"}, {"12345678901234567891"}, {`""`}, {`"1"`}, {`"B"`}, {`"a"`, `"\u0061"`}, {`"a\u0000"`},
		{`"a key longer than two words, 1"`}, {`"a key longer than two words, 2"`}, {`"é"`, `"\u00e9"`}, {"[1,2]", "[1, 2]"}, {"false"}, {"true"},
	}
	var records, want, wantPairs []string
	for i := range spellings {
		for _, key := range spellings[len(spellings)-1-i] {
			records = append(records, `{"k":`+key+`,"o":{"x":2}}`, `{"k":`+key+`}`)
		}
		key, n := spellings[i][0], len(spellings[i])
		want = append(want, fmt.Sprintf(`{"k":%s,"n":%d}`, key, 2*n))
		wantPairs = append(wantPairs, fmt.Sprintf(`{"k":%s,"o.x":null,"n":%d}`, key, n), fmt.Sprintf(`{"k":%s,"o.x":2,"n":%d}`, key, n))
	}
	optest.Equal(t, run(t, `{"by":"k","values":{"n":"count()"}}`, records...).Records, want...)
	optest.Equal(t, run(t, `{"by":["k","o.x"],"values":{"n":"count()"}}`, records...).Records, wantPairs...)
	optest.Equal(t, run(t, `{"by":"k","values":{"n":"count()"}}`, `{}`, `{"k":null}`).Records, `{"k":null,"n":2}`)
}

func TestManyKeysTakeSeveralChunks(t *testing.T) {
	for _, prefix := range []string{"", "a prefix that makes keys long "} {
		var records, want []string
		for i := range 5000 {
			records = append(records, fmt.Sprintf(`{"k":"%s%04d","v":%d}`, prefix, i*7%5000, i*7%5000))
			want = append(want, fmt.Sprintf(`{"k":"%s%04d","v":%d}`, prefix, i, i))
		}
		for _, value := range []string{"sum(v)", "max(v)"} {
			optest.Equal(t, run(t, `{"by":"k","values":{"v":"`+value+`"}}`, records...).Records, want...)
		}
	}
}

func TestALargeWindowFindsItsGroupsAgain(t *testing.T) {
	const groups = 3 * manyGroups
	var records, want []string
	for i := range 3 * groups {
		records = append(records, fmt.Sprintf(`{"k":%d,"v":%d.5}`, i*7%groups, i/groups))
	}
	for k := range groups {
		want = append(want, fmt.Sprintf(`{"k":%d,"n":3,"s":4.5}`, k))
	}
	optest.Equal(t, run(t, `{"by":"k","values":{"n":"count()","s":"sum(v)"}}`, records...).Records, want...)
}

func TestRejectsAndWarnings(t *testing.T) {
	result := run(t, `{"by":"station","window":"1h","time":"t","values":{"co":"avg(CO)"}}`,
		`{"station":"a","CO":1,"t":0}`, `{"t":"03/04/2024"}`, `{}`, `{"t":007}`)
	got := fmt.Sprint(result.Rejected, result.Logs)
	for _, want := range []string{"time_layout", `the time field "t" is missing`, "not valid JSON", "1970"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	long := `{"k":"` + strings.Repeat("x", maxText) + `"}`
	if result = run(t, `{"by":"k","values":{"n":"count()"}}`, long); len(result.Rejected) != 1 || len(result.Records) != 0 {
		t.Errorf("a long key gave %d rows", len(result.Records))
	}
}

func TestOddNames(t *testing.T) {
	optest.Equal(t, run(t, "{\"by\":\"the site\",\"values\":{\"a\":\"AVG( CO(GT) )\",\"b\":\"sum(`PM2.5`)\",\"n\":\"count(*)\"}}",
		`{"the site":"x","CO(GT)":2,"PM2.5":3}`).Records, `{"the site":"x","a":2,"b":3,"n":1}`)
}

func TestBadConfigs(t *testing.T) {
	const n = `{"values":{"n":"count()"},`
	shared := map[string]string{
		`{}`:                                       `"values" is required`,
		n + `"windows":"1s"}`:                      `did you mean "window"?`,
		`{"values":{"a":"mean(v)"}}`:               `values.a: unknown function "mean"; did you mean "avg"?`,
		`{"values":{"a":"v"}}`:                     "must be one function",
		`{"values":{"a":"sum()"}}`:                 "as in sum(price)",
		`{"values":{"a":"sum(a) / sum(b)"}}`:       "put a select after",
		`{"values":{"a":"quantile(v)"}}`:           "as in quantile(price, 0.95)",
		`{"values":{"a":"quantile(v, 95)"}}`:       "from 0 to 1",
		n + `"window":"1mo"}`:                      "day, week, month and year",
		n + `"window":"month","slide":"1d"}`:       "slide: must be month",
		n + `"window":"1s","by":"k","empty":true}`: `cannot be used with "by"`,
		n + `"window":"1s","idle":"1s"}`:           `unless "time" is set`,
		`{"values":{"a":"count(distinct v)"}}`:     "write count_distinct(v)",
		n + `"by":"n"}`:                            `two fields of the output would be named "n"`,
		n + `"by":[1]}`:                            "by: must be a name or a list",
		n + `"window":10}`:                         "window: must be a duration with a unit",
		n + `"window":"-1s"}`:                      "window: must be a duration",
		n + `"window":"0s"}`:                       "1ms or more",
		n + `"window":"1s","slide":"2s"}`:          "slide: must be from 1ms",
		n + `"window":"1d","slide":"1s"}`:          "more than 10000 windows",
		n + `"slide":"1s"}`:                        `unless "window" is set`,
		n + `"window":"1s","lateness":"1s"}`:       `unless "time" is set`,
	}
	optest.Refuses(t, Merge, shared)
	optest.Refuses(t, expr.Operator(Partial), shared)
	const timed = n + `"window":"1s","time":"t",`
	optest.Refuses(t, expr.Operator(Partial), map[string]string{
		`{"values":{"a":"sum(a *)"}}`:         "values.a: ",
		timed + `"time_zone":"Mars/Olympus"}`: "unknown zone",
		timed + `"time_zone":"Local"}`:        "unknown zone",
		timed + `"time_layout":"DD/MM/YYYY"}`: "%d/%m/%Y",
		timed + `"time_layout":"%Y %q"}`:      `unknown directive "%q"`,
		timed + `"max_ahead":"never"}`:        "max_ahead: must be a duration",
	})
}
