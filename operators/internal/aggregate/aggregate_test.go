package aggregate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

var today = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// pipeline is both stages. Two partials take turns, as on two hosts.
type pipeline struct {
	t        *testing.T
	partials [2]*sdk.Harness
	merge    *sdk.Harness
}

func start(t *testing.T, config string) *pipeline {
	t.Helper()
	harness := func(s sdk.Service) *sdk.Harness {
		h, err := s.Harness(config)
		if err != nil {
			t.Fatalf("%s: %v", config, err)
		}
		return h
	}
	partial := sdk.Service{Setup: Partial}
	return &pipeline{t, [2]*sdk.Harness{harness(partial), harness(partial)}, harness(sdk.Service{Setup: Merge, Stateful: true})}
}

func (p *pipeline) process(batch sdk.Batch) sdk.Result {
	p.t.Helper()
	if batch.Clock == 0 {
		batch.Clock = today
	}
	p.partials[0], p.partials[1] = p.partials[1], p.partials[0]
	first := optest.Process(p.t, p.partials[0], batch)
	result := optest.Process(p.t, p.merge, first.Batch)
	if first.Late != 0 || len(result.Rejected) != 0 {
		p.t.Fatalf("the partial counted %d late and the merge rejected %q", first.Late, result.Rejected)
	}
	result.Rejected, result.Logs = first.Rejected, first.Logs
	return result
}

func run(t *testing.T, config string, records ...string) sdk.Result {
	t.Helper()
	return start(t, config).process(sdk.Batch{Records: records, Last: true})
}

const everything = `"values":{"n":"count()","s":"sum(v)","a":"avg(v)","lo":"min(v)","hi":"max(v)"}`

func TestValuesPassOverWhatIsNotANumber(t *testing.T) {
	optest.Equal(t, run(t, `{"by":"k",`+everything+`}`,
		`{"k":1,"v":0.1}`, `{"k":1,"v":"7"}`, `{"k":1,"v":0.20}`, `{"k":1,"v":1e999}`, `{"k":2,"v":null}`, `{"k":2}`,
		`{"k":3,"v":12345678901234567891}`, `{"k":3,"v":12345678901234567890}`).Records,
		`{"k":1,"n":4,"s":0.3,"a":0.15,"lo":0.1,"hi":0.20}`,
		`{"k":2,"n":2,"s":0,"a":null,"lo":null,"hi":null}`,
		`{"k":3,"n":2,"s":24691357802469135781,"a":12345678901234567000,"lo":12345678901234567890,"hi":12345678901234567891}`)
}

func TestTextAmongNumbersGetsOneWarning(t *testing.T) {
	logs := run(t, `{`+everything+`}`, `{"v":1}`, `{"v":null}`, `{"v":""}`, `{"v":"n/a"}`, `{"v":"about 3"}`, `{"v":"#REF!"}`).Logs
	if len(logs) != 1 || !strings.Contains(logs[0].Text, `holds text, "about 3"`) {
		t.Errorf("logged %v", logs)
	}
}

func TestEmptyInput(t *testing.T) {
	optest.Equal(t, run(t, `{`+everything+`}`).Records, `{"n":0,"s":0,"a":null,"lo":null,"hi":null}`)
	optest.Equal(t, run(t, `{"by":"k",`+everything+`}`).Records)
	optest.Equal(t, run(t, `{"window":"1s",`+everything+`}`).Records)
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

func TestArrivalWindowsCloseOnTheClock(t *testing.T) {
	p := start(t, `{"window":"1500ms","values":{"n":"count()"}}`)
	at := func(d time.Duration, records ...string) []string {
		result := p.process(sdk.Batch{Clock: today + int64(d), Records: records})
		if !result.WholeWindows || result.Late != 0 {
			t.Errorf("got %+v", result)
		}
		return result.Records
	}
	optest.Equal(t, at(0, "{}"))
	optest.Equal(t, at(1499*time.Millisecond, "{}"))
	optest.Equal(t, at(1500*time.Millisecond), `{"n":2,"window_start":"2026-01-01T00:00:00Z","window_end":"2026-01-01T00:00:01.5Z"}`)
	optest.Equal(t, at(time.Second, "{}")) // the clock went back
	optest.Equal(t, at(time.Hour), `{"n":1,"window_start":"2026-01-01T00:00:01.5Z","window_end":"2026-01-01T00:00:03Z"}`)
}

func TestATimeFarAheadMakesNothingLate(t *testing.T) {
	const config = `{"window":"1d","time":"t","values":{"n":"count()"}`
	records := []string{`{"t":"2025-12-31T10:00:00Z"}`, `{"t":"2099-01-01T00:00:00Z"}`, `{"t":"2025-12-31T11:00:00Z"}`}
	result := run(t, config+"}", records...)
	optest.Equal(t, result.Records, `{"n":2,"window_start":"2025-12-31T00:00:00Z","window_end":"2026-01-01T00:00:00Z"}`)
	if len(result.Rejected) != 1 || !strings.Contains(result.Rejected[0].Reason, "max_ahead") || result.Late != 0 {
		t.Errorf("rejected %v, with %d late", result.Rejected, result.Late)
	}
	if result = run(t, config+`,"max_ahead":"off"}`, records...); len(result.Records) != 2 || result.Late != 1 {
		t.Errorf("with no limit, got %+v", result)
	}
	// The limit may fall inside a window.
	at := func(seconds int64) string { return fmt.Sprintf(`{"t":%d}`, today/1e9+seconds) }
	if result = run(t, config+`,"max_ahead":"10s"}`, at(0), at(10), at(11), at(1)); len(result.Rejected) != 1 || result.Rejected[0].Record != at(11) {
		t.Errorf("rejected %v", result.Rejected)
	}
}

func TestRejectsAndWarnings(t *testing.T) {
	result := run(t, `{"by":"Station","window":"1h","time":"t","values":{"co":"avg(C0)"}}`,
		`{"station":"a","CO":1,"t":0}`, `{"t":"03/04/2024"}`, `{}`, `{"t":007}`)
	got := fmt.Sprint(result.Rejected, result.Logs)
	for _, want := range []string{"time_layout", `the time field "t" is missing`, "not valid JSON", `did you mean "station"?`, `did you mean "CO"?`} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	long := `{"k":"` + strings.Repeat("x", maxKey) + `"}`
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
		`{}`:                                  `"values" is required`,
		n + `"windows":"1s"}`:                 `did you mean "window"?`,
		`{"values":{"a":"mean(v)"}}`:          `values.a: unknown function "mean"; did you mean "avg"?`,
		`{"values":{"a":"v"}}`:                "must be count(), sum(f)",
		`{"values":{"a":"sum()"}}`:            "needs a field",
		`{"values":{"a":"sum(a * b)"}}`:       "select stage",
		`{"values":{"a":"count(v)"}}`:         "takes no field",
		n + `"by":"n"}`:                       `two fields of the output would be named "n"`,
		n + `"by":[1]}`:                       "by: must be a name or a list",
		n + `"window":10}`:                    "window: must be a duration with a unit",
		n + `"window":"-1s"}`:                 "window: must be a duration",
		n + `"window":"0s"}`:                  "1ms or more",
		n + `"window":"1s","slide":"2s"}`:     "slide: must be from 1ms",
		n + `"window":"1d","slide":"1s"}`:     "more than 10000 windows",
		n + `"slide":"1s"}`:                   `unless "window" is set`,
		n + `"window":"1s","lateness":"1s"}`:  `unless "time" is set`,
		n + `"window":"1s","time":"a.` + `"}`: "is not a field",
	}
	optest.Refuses(t, Merge, shared)
	optest.Refuses(t, Partial, shared)
	const timed = n + `"window":"1s","time":"t",`
	optest.Refuses(t, Partial, map[string]string{
		timed + `"time_zone":"Mars/Olympus"}`: "unknown zone",
		timed + `"time_zone":"Local"}`:        "unknown zone",
		timed + `"time_layout":"DD/MM/YYYY"}`: "%d/%m/%Y",
		timed + `"time_layout":"%Y %q"}`:      `unknown directive "%q"`,
		timed + `"max_ahead":"never"}`:        "max_ahead: must be a duration",
	})
}
