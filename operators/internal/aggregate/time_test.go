package aggregate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	counting = `{"values":{"n":"count()"},"time":"t",`
	// base is 2024-03-05T00:00:00Z.
	base = 1709596800
)

// at makes records, at seconds after base.
func at(seconds ...int) []string {
	var records []string
	for _, s := range seconds {
		records = append(records, fmt.Sprintf(`{"t":%d}`, base+s))
	}
	return records
}

// counts writes each row as its start, in seconds after base, and its count. A partial one ends in "?".
func counts(t *testing.T, result sdk.Result, want string) {
	t.Helper()
	var rows []string
	for _, row := range result.Records {
		text, _ := field.Get([]byte(row), "window_start").Text()
		start, _ := time.Parse(time.RFC3339, string(text))
		rows = append(rows, fmt.Sprintf("%d:%s", start.Unix()-base, field.Get([]byte(row), "n")))
		if strings.HasSuffix(row, `,"partial":true}`) {
			rows[len(rows)-1] += "?"
		}
	}
	if got := strings.Join(rows, " "); got != want {
		t.Errorf("got the windows %q, want %q; set aside %v", got, want, result.Rejected)
	}
}

// after is a batch of an open input, cut this long after the first.
func after(d time.Duration, records ...string) sdk.Batch {
	return sdk.Batch{Clock: today + int64(d), Records: records}
}

func TestArrivalWindowsCloseOnTheClock(t *testing.T) {
	p := start(t, `{"window":"1500ms","values":{"n":"count()"}}`)
	optest.Equal(t, p.Process(after(0, "{}")).Records)
	optest.Equal(t, p.Process(after(1499*time.Millisecond, "{}")).Records)
	result := p.Process(after(1500 * time.Millisecond))
	optest.Equal(t, result.Records, `{"n":2,"window_start":"2026-01-01T00:00:00Z","window_end":"2026-01-01T00:00:01.5Z"}`)
	if !result.WholeWindows {
		t.Error("later stages were not told that the window is whole")
	}
	optest.Equal(t, p.Process(after(time.Second, "{}")).Records) // the clock went back
	optest.Equal(t, p.Process(after(time.Hour)).Records, `{"n":1,"window_start":"2026-01-01T00:00:01.5Z","window_end":"2026-01-01T00:00:03Z"}`)

	_, err := start(t, `{"window":"1h","values":{"n":"count()"}}`).Try(sdk.Batch{Finite: true})
	says(t, err, "needs `time`")
}

func TestAFiniteInputMayBeInAnyOrder(t *testing.T) {
	p := start(t, counting+`"window":"10s"}`)
	for _, record := range at(30, 20, 9000, 10, 31) {
		counts(t, p.Process(sdk.Batch{Records: []string{record}, Finite: true}), "")
	}
	counts(t, p.Process(sdk.Batch{Finite: true, Last: true}), "10:1 20:1 30:2 9000:1")
}

func TestPastTheBudgetTheOldestWindowsClose(t *testing.T) {
	p := start(t, counting+`"window":"10s"}`)
	p.state.budget = 2
	counts(t, p.Process(sdk.Batch{Records: at(20, 0, 10), Finite: true}), "")
	counts(t, p.Process(sdk.Batch{Records: at(0, 30, 40), Finite: true}), "")
	counts(t, p.Process(sdk.Batch{Records: at(50), Finite: true}), "0:2 10:1")
	for s := 60; s < 5000; s += 10 {
		counts(t, p.Process(sdk.Batch{Records: at(s), Finite: true}), fmt.Sprintf("%d:1", s-40))
	}
	if p.state.groups.made > 6 || len(p.state.open.spare) > 2 {
		t.Errorf("it made %d groups and keeps %d spare windows", p.state.groups.made, len(p.state.open.spare))
	}
	_, err := p.Try(sdk.Batch{Records: at(15), Finite: true})
	says(t, err, "2024-03-05T00:00:10Z", "`lateness`")
}

func TestALateRecordIsSetAsideWithWhatWouldHaveKeptIt(t *testing.T) {
	records := at(0, 9, 14, 9, 15, 8, 25, 3)
	result := start(t, counting+`"window":"10s"}`).Process(after(0, records...))
	counts(t, result, "0:3 10:2")
	if result.Late != 2 || result.Rejected[0].Record != records[5] || result.Rejected[1].Record != records[7] {
		t.Fatalf("set aside %v", result.Rejected)
	}
	says(t, result.Rejected[0].Reason, "2024-03-05T00:00:10Z", "`lateness: 6s`")
	says(t, result.Logs, "`lateness: 16s`")
	for lateness, late := range map[string]int{"15s": 1, "16s": 0} {
		if result := run(t, counting+`"window":"10s","lateness":"`+lateness+`"}`, records...); result.Late != late {
			t.Errorf("with a lateness of %s, %d were late", lateness, result.Late)
		}
	}
	// The default is no longer than the window.
	counts(t, start(t, counting+`"window":"2s"}`).Process(after(0, at(0, 1, 3, 4)...)), "0:2")
}

func TestOneRecordFromTheFutureMakesNoOtherLate(t *testing.T) {
	const year = 365 * 24 * 3600
	for place := range 5 {
		batch := sdk.Batch{Records: at(slices.Insert([]int{0, 1, 2, 10}, place, year)...), Last: true}
		counts(t, start(t, counting+`"window":"10s"}`).Process(batch), "0:3 10:1 31536000:1")
	}
	// Ahead of the clock, even the next window needs a second record.
	live := sdk.Batch{Records: at(0, 1, 3700, 2), Clock: (base + 2) * 1e9, Last: true}
	counts(t, start(t, counting+`"window":"1h"}`).Process(live), "0:3 3600:1")

	p := start(t, counting+`"window":"10s"}`)
	counts(t, p.Process(after(0, at(0, 1, 1000)...)), "")
	counts(t, p.Process(after(0, at(1001)...)), "0:2")
}

func TestMaxAhead(t *testing.T) {
	records := []string{`{"t":"2025-12-31T10:00:00Z"}`, `{"t":"2099-01-01T00:00:00Z"}`}
	says(t, run(t, counting+`"window":"1d"}`, records...).Rejected, "2099", "max_ahead")
	if result := run(t, counting+`"window":"1d","max_ahead":"off"}`, records...); len(result.Records) != 2 {
		t.Errorf("with no limit, got %+v", result)
	}
	// The limit may fall inside a window.
	result := start(t, counting+`"window":"1d","max_ahead":"10s"}`).Process(sdk.Batch{Records: at(0, 10, 11, 1), Clock: base * 1e9})
	if len(result.Rejected) != 1 || result.Rejected[0].Record != at(11)[0] {
		t.Errorf("set aside %v", result.Rejected)
	}
}

// from gives a batch's records to one of some inputs, whose IDs are their indexes.
func from(input int, batch sdk.Batch, states ...sdk.InputState) sdk.Batch {
	for id, state := range states {
		batch.Inputs = append(batch.Inputs, sdk.Input{ID: uint64(id), State: state})
	}
	batch.From = slices.Repeat([]sdk.From{{Input: input}}, len(batch.Records))
	return batch
}

func TestAWindowClosesWhenAllInputsHavePassedIt(t *testing.T) {
	const open, caughtUp, ended = sdk.Open, sdk.CaughtUp, sdk.Ended
	p := start(t, counting+`"window":"10s","lateness":0}`)
	counts(t, p.Process(from(0, after(0, at(0, 10, 20, 30, 40)...), caughtUp, open)), "")
	counts(t, p.Process(from(0, after(time.Hour, at(41)...), caughtUp, open)), "") // a backlog is waited for however long
	counts(t, p.Process(from(1, after(time.Hour, at(0, 10)...), caughtUp, caughtUp)), "0:2")
	counts(t, p.Process(from(0, after(time.Hour+59*time.Second, at(42)...), caughtUp, caughtUp)), "")
	counts(t, p.Process(from(0, after(time.Hour+time.Minute), caughtUp, caughtUp)), "10:2 20:1 30:1")
	counts(t, p.Process(from(1, after(2*time.Hour, at(43)...), open, caughtUp)), "")
	counts(t, p.Process(from(0, after(2*time.Hour, at(50)...), caughtUp, caughtUp)), "") // once it speaks, it is waited for again
	counts(t, p.Process(from(0, after(2*time.Hour), caughtUp, ended)), "40:4")
}

func TestTheRowsOfAnEarlierStageAreOneInput(t *testing.T) {
	counts(t, start(t, counting+`"window":"10s","lateness":0}`).Process(from(-1, after(0, at(0, 10, 20)...), sdk.Open)), "0:1 10:1")
}

func TestWithIdleTimeFollowsTheClock(t *testing.T) {
	p := start(t, counting+`"window":"10s","idle":"2s","empty":true}`)
	counts(t, p.Process(from(0, after(0, at(3)...), sdk.CaughtUp)), "")
	counts(t, p.Process(from(0, after(11*time.Second), sdk.CaughtUp)), "")
	counts(t, p.Process(from(0, after(12*time.Second), sdk.Open)), "")
	counts(t, p.Process(from(0, after(12*time.Second), sdk.CaughtUp)), "0:1")
	counts(t, p.Process(from(0, after(32*time.Second), sdk.CaughtUp)), "10:0 20:0")

	p = start(t, counting+`"window":"10s"}`)
	p.Process(from(0, after(0, at(3, 4)...), sdk.CaughtUp))
	counts(t, p.Process(from(0, after(time.Hour), sdk.CaughtUp)), "")
}

func TestEmptyWindows(t *testing.T) {
	counts(t, run(t, counting+`"window":"10s","empty":true}`, at(30, 0)...), "0:1 10:0 20:0 30:1")
	result := run(t, counting+`"window":"1s","empty":true}`, at(0, 2*maxEmpty)...)
	counts(t, result, "0:1 2000000:1")
	says(t, result.Logs, "no rows")

	p := start(t, `{"values":{"n":"count()"},"window":"10s","empty":true}`)
	p.Process(sdk.Batch{Clock: base * 1e9})
	counts(t, p.Process(sdk.Batch{Clock: (base + 25) * 1e9}), "0:0 10:0")
}

func TestAStopMarksWhatItCutsShort(t *testing.T) {
	p := start(t, counting+`"window":"10s"}`)
	counts(t, p.Process(sdk.Batch{Records: at(0, 10, 16), Last: true, Stopped: true}), "0:1 10:2?")
	p = start(t, counting+`"window":"10s"}`)
	counts(t, p.Process(sdk.Batch{Records: at(0, 10, 16), Last: true}), "0:1 10:2")
	p = start(t, counting+`"window":"10s"}`)
	counts(t, p.Process(sdk.Batch{Records: at(0, 10, 16), Finite: true, Last: true, Stopped: true}), "0:1? 10:2?")
	for finite, want := range map[bool]string{false: `{"n":1}`, true: `{"n":1,"partial":true}`} {
		batch := sdk.Batch{Records: at(0), Finite: finite, Last: true, Stopped: true}
		optest.Equal(t, start(t, `{"values":{"n":"count()"}}`).Process(batch).Records, want)
	}
}

func TestCalendarWindows(t *testing.T) {
	for _, c := range []struct{ window, zone, time, start, end string }{
		{"1d", "Europe/Rome", "2024-07-01 00:30", "2024-06-30T22", "2024-07-01T22"},
		{"day", "Europe/Rome", "2024-10-27 23:30", "2024-10-26T22", "2024-10-27T23"},
		{"day", "America/Sao_Paulo", "2017-10-15 12:00", "2017-10-15T03", "2017-10-16T02"}, // it had no midnight
		{"day", "America/Havana", "2023-11-05 12:00", "2023-11-05T04", "2023-11-06T05"},    // it had two
		{"week", "UTC", "2024-07-07 23:59", "2024-07-01T00", "2024-07-08T00"},
		{"month", "Asia/Shanghai", "2024-02-29T16:00:00Z", "2024-02-29T16", "2024-03-31T16"},
		{"year", "-05:00", "1969-12-31 23:00", "1969-01-01T05", "1970-01-01T05"},
	} {
		optest.Equal(t, run(t, counting+`"window":"`+c.window+`","time_zone":"`+c.zone+`"}`, `{"t":"`+c.time+`"}`).Records,
			`{"n":1,"window_start":"`+c.start+`:00:00Z","window_end":"`+c.end+`:00:00Z"}`)
	}
	optest.Equal(t, run(t, `{"values":{"n":"count()"},"time":"make_time(2024, 7, d, h)","window":"day","time_zone":"+08:00"}`, `{"d":1,"h":23}`).Records,
		`{"n":1,"window_start":"2024-06-30T16:00:00Z","window_end":"2024-07-01T16:00:00Z"}`)
	if rows := run(t, counting+`"window":"year","slide":"month"}`, at(0)...).Records; len(rows) != 12 {
		t.Errorf("a year that slides by months gave %q", rows)
	}
	counts(t, run(t, counting+`"window":"36h","slide":"1d"}`, at(0)...), "-86400:1 0:1")
	counts(t, run(t, counting+`"window":"1d","slide":"12h"}`, at(0)...), "-43200:1 0:1")
	says(t, run(t, counting+`"window":"7d"}`, at(0)...).Logs, "Thursday", "`week`")
	says(t, run(t, counting+`"window":"8h","time_zone":"Europe/Rome"}`, at(0)...).Logs, "UTC")
}

func TestEveryTimeLiesInItsPane(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"America/St_Johns", "America/Sao_Paulo", "America/Havana", "Pacific/Apia", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		w := windowing{unit: days, size: 1, slide: 1, zone: zone}
		for change := time.Date(2005, 1, 1, 0, 0, 0, 0, zone); !change.IsZero() && change.Year() < 2015; _, change = change.ZoneBounds() {
			for range 20 {
				at := change.UnixNano() + random.Int64N(int64(4*time.Hour)) - int64(2*time.Hour)
				if p := w.paneOf(at); !p.holds(at) || w.paneOf(p.from) != p || w.paneOf(p.to-1) != p {
					t.Fatalf("%s: %s is in %+v", name, envelope.FormatTime(at), p)
				}
			}
		}
	}
}
