package top

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func start(t *testing.T, config string) *optest.Keyed {
	t.Helper()
	return optest.StartKeyed(t, expr.Operator(Keys), Setup, config)
}

func run(t *testing.T, config string, rows ...string) sdk.Result {
	t.Helper()
	return start(t, config).Process(sdk.Batch{Records: rows, Finite: true, Last: true})
}

func TestInterleavedWindowsAgainstAStableSort(t *testing.T) {
	type row struct{ window, score, n int }
	text := func(r row) string { return fmt.Sprintf(`{"window_start":"w%d","v":%d,"n":%d}`, r.window, r.score, r.n) }
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		k, ties := 1+random.IntN(12), seed%2 == 0
		h := start(t, fmt.Sprintf(`{"k":%d,"by":"v","ties":%t}`, k, ties)).Churn(seed)
		windows := make([][]row, 3)
		var batch, got, want []string
		for n := range 60 {
			r := row{min(n, random.IntN(3), len(windows[1])+1), random.IntN(10) - 5, n}
			windows[r.window], batch = append(windows[r.window], r), append(batch, text(r))
			if n == 59 || random.IntN(5) == 0 {
				got, batch = append(got, h.Process(sdk.Batch{Records: batch, Last: n == 59}).Records...), nil
			}
		}
		for _, rows := range windows {
			slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.score, a.score) })
			for i, r := range rows {
				if i < k || ties && r.score == rows[k-1].score {
					want = append(want, text(r))
				}
			}
		}
		optest.Equal(t, got, want...)
	}
}

func TestWholeWindowsAreEmittedAtOnce(t *testing.T) {
	h := start(t, `{"k":1,"by":"v"}`)
	rows := []string{`{"window_start":1,"v":1}`, `{"window_start":1,"v":2}`, `{"v":9}`, `{"window_start":2,"v":0}`}
	result := h.Process(sdk.Batch{Records: rows, WholeWindows: true})
	if optest.Equal(t, result.Records, rows[1], rows[3]); !result.WholeWindows {
		t.Error("the promise was not renewed")
	}
	optest.Equal(t, h.Process(sdk.Batch{Records: []string{`{"v":8}`}, WholeWindows: true, Last: true}).Records, rows[2])
}

func TestBadConfigs(t *testing.T) {
	optest.Refuses(t, expr.Operator(Keys), map[string]string{
		`{"by":"v"}`:                `"k" is required`,
		`{"k":1}`:                   `"by" is required`,
		`{"k":0,"by":"v"}`:          "k: must be a whole number from 1",
		`{"k":1,"by":"v +* 2."}`:    "by: ",
		`{"k":1,"by":"v","ties":1}`: "ties: must be true or false",
	})
}

func TestNumbersAndTimesRankExactly(t *testing.T) {
	rows := []string{`{"v":12345678901234567890}`, `{"v":null}`, `{"v":"x"}`, `{"v":"NA"}`, `{"v":1x}`, `{"v":12345678901234567891}`, `{"v":-1}`, `{"v":"08"}`}
	result := run(t, `{"k":5,"by":"v"}`, rows...)
	optest.Equal(t, result.Records, rows[5], rows[0], rows[7], rows[6])
	if len(result.Rejected) != 2 || len(optest.Warnings(result.Logs)) != 0 {
		t.Errorf("rejected %v and logged %v", result.Rejected, result.Logs)
	}
	times := []string{`{"t":"2024-03-05T09:00:00+08:00"}`, `{"t":"2024-03-05 02:00"}`, `{"t":"2024-03-05"}`}
	optest.Equal(t, run(t, `{"k":2,"by":"t"}`, times...).Records, times[1], times[0])
	optest.Equal(t, run(t, `{"k":1,"by":"-v"}`, `{"v":2}`, `{"v":1}`).Records, `{"v":1}`)
}

func TestPer(t *testing.T) {
	rows := []string{`{"window_start":1,"k":"a","v":1}`, `{"window_start":1,"k":1,"v":2}`, `{"window_start":2,"k":"a","v":4}`, `{"window_start":2,"k":1.0,"v":3}`}
	for per, want := range map[string]struct{ atOnce, atTheEnd []string }{
		`[]`:                   {nil, rows[2:3]},
		`"k"`:                  {nil, rows[2:]},
		`"window_start"`:       {rows[1:3], nil},
		`["k","window_start"]`: {rows, nil},
	} {
		h := start(t, `{"k":1,"by":"v","per":`+per+`}`)
		optest.Equal(t, h.Process(sdk.Batch{Records: rows, WholeWindows: true}).Records, want.atOnce...)
		optest.Equal(t, h.Process(sdk.Batch{WholeWindows: true, Last: true}).Records, want.atTheEnd...)
	}
}

func TestWindowsThatLostTheirStartGetAWarning(t *testing.T) {
	result := start(t, `{"k":1,"by":"v"}`).Process(sdk.Batch{Records: []string{`{"hour":1,"v":1}`}, WholeWindows: true, Last: true})
	if logs := optest.Warnings(result.Logs); len(logs) != 1 || !strings.Contains(logs[0].Text, "`per`") {
		t.Errorf("logged %v", result.Logs)
	}
}

func TestAStopMarksWhatItCutsShort(t *testing.T) {
	const plain, windowed, marked = `{"v":1}`, `{"v":1,"window_start":1}`, `{"v":1,"window_start":1,"partial":true}`
	for _, c := range []struct {
		row           string
		finite, whole bool
		want          string
	}{
		{row: plain, want: plain},
		{row: plain, finite: true, want: `{"v":1,"partial":true}`},
		{row: windowed, want: marked},
		{row: windowed, whole: true, want: windowed},
		{row: marked, whole: true, finite: true, want: marked},
	} {
		batch := sdk.Batch{Records: []string{c.row}, Finite: c.finite, WholeWindows: c.whole, Last: true, Stopped: true}
		optest.Equal(t, start(t, `{"k":1,"by":"v"}`).Process(batch).Records, c.want)
	}
}

func TestRowsOutliveAChangeOfK(t *testing.T) {
	h := start(t, `{"k":3,"by":"v","per":"k"}`)
	rows := []string{`{"k":"a","v":1}`, `{"k":"b","v":9}`, ` {"k":"a", "v":4} `, `{"k":"a","v":3}`, `{"k":"a","v":2}`}
	h.Process(sdk.Batch{Records: rows})
	optest.Says(t, h.State(), `"b" {"by":"v","per":"k","since_row":2,"score":9,"record":{"k":"b","v":9}}`)
	optest.Says(t, h.Upgrade(`{"k":3,"by":"-v","per":"k"}`), "`by` was \"v\" when it was kept, and is now \"-v\"")
	for _, k := range []string{"2", "4"} {
		if err := h.Upgrade(`{"k":` + k + `,"by":"v","per":"k"}`); err != nil {
			t.Fatal(err)
		}
		h.Process(sdk.Batch{})
	}
	optest.Equal(t, h.Process(sdk.Batch{Records: rows[:1], Last: true}).Records, rows[2], rows[3], rows[0], rows[1])
	optest.Equal(t, h.State())
}

func TestEarlyRowsAreRankedByThemselves(t *testing.T) {
	h := start(t, `{"k":1,"by":"v","per":[]}`).Churn(1)
	early := []string{`{"v":1,"partial":true}`, `{"v":7,"partial":true}`}
	optest.Equal(t, h.Process(sdk.Batch{Records: early, WholeWindows: true}).Records, early[1])
	optest.Equal(t, h.Process(sdk.Batch{Records: early[:1], WholeWindows: true}).Records, early[0])
	optest.Equal(t, h.Process(sdk.Batch{Records: []string{`{"v":2}`}, Last: true}).Records, `{"v":2}`)
}

func TestScoresThatOneFloatStandsForAreToldApart(t *testing.T) {
	for _, scores := range [][3]string{
		{`"2024-01-01T00:00:00.000000001Z"`, `"2024-01-01T00:00:00.000000003Z"`, `"2024-01-01T00:00:00.000000002Z"`},
		{`9007199254740992`, `9007199254740993`, `9007199254740992`},
		{`0.1`, `0.10000000000000001`, `0.10`},
		{`900000000000000000`, `"1970-01-20T00:00:00Z"`, `5`},
	} {
		var rows []string
		for _, score := range scores {
			rows = append(rows, `{"v":`+score+`}`)
		}
		optest.Equal(t, run(t, `{"k":1,"by":"v"}`, rows...).Records, rows[1])
	}
}
