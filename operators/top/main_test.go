package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func TestInterleavedWindowsAgainstAStableSort(t *testing.T) {
	type row struct{ window, score, n int }
	text := func(r row) string { return fmt.Sprintf(`{"window_start":"w%d","v":%d,"n":%d}`, r.window, r.score, r.n) }
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		k := 1 + random.IntN(12)
		h := optest.Start(t, fmt.Sprintf(`{"k":%d,"by":"v"}`, k))
		windows := make([][]row, 3)
		var batch, got, want []string
		for n := range 60 {
			r := row{min(n, random.IntN(3), len(windows[1])+1), random.IntN(10) - 5, n}
			windows[r.window], batch = append(windows[r.window], r), append(batch, text(r))
			if n == 59 || random.IntN(5) == 0 {
				got, batch = append(got, optest.Process(t, h, sdk.Batch{Records: batch, Last: n == 59}).Records...), nil
			}
		}
		for _, rows := range windows {
			slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.score, a.score) })
			for _, r := range rows[:min(k, len(rows))] {
				want = append(want, text(r))
			}
		}
		optest.Equal(t, got, want...)
	}
}

func TestWholeWindowsAreEmittedAtOnce(t *testing.T) {
	h := optest.Start(t, `{"k":1,"by":"v"}`)
	rows := []string{`{"window_start":1,"v":1}`, `{"window_start":1,"v":2}`, `{"v":9}`, `{"window_start":2,"v":0}`}
	result := optest.Process(t, h, sdk.Batch{Records: rows, WholeWindows: true})
	if optest.Equal(t, result.Records, rows[1], rows[3]); !result.WholeWindows {
		t.Error("the promise was not renewed")
	}
	optest.Equal(t, optest.Process(t, h, sdk.Batch{Records: []string{`{"v":8}`}, WholeWindows: true, Last: true}).Records, rows[2])
}

func TestOnlyNumbersRankAndExactly(t *testing.T) {
	rows := []string{`{"v":12345678901234567890}`, `{"v":null}`, `{"v":"x"}`, `{}`, `{"v":1x}`, `{"v":12345678901234567891}`, `{"v":-1}`}
	result := optest.Run(t, `{"k":5,"by":"v"}`, rows...)
	if optest.Equal(t, result.Records, rows[5], rows[0], rows[6]); len(result.Rejected) != 1 || len(result.Logs) != 0 {
		t.Errorf("rejected %v and logged %v", result.Rejected, result.Logs)
	}
}

func TestBadConfigs(t *testing.T) {
	optest.Refuses(t, setup, map[string]string{
		`{"by":"v"}`:          `"k" is required`,
		`{"k":1}`:             `"by" is required`,
		`{"k":0,"by":"v"}`:    "k: must be a whole number from 1",
		`{"k":1,"by":"a..b"}`: "is not a field",
	})
}
