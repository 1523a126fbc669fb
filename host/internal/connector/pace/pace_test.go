package pace

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/internal/strict"
)

// counter is a source of empty records whose mark is their count.
type counter struct {
	next, end int
	committed string
	// late is how long the first record takes to come.
	late time.Duration
}

func (c *counter) Read(_ context.Context, chunk *connector.Chunk, limit int) error {
	if c.next >= c.end {
		return io.EOF
	}
	if c.next == 0 {
		time.Sleep(c.late)
	}
	chunk.Count = min(limit, c.end-c.next)
	c.next += chunk.Count
	chunk.Mark = connector.Mark(strconv.Itoa(c.next))
	return nil
}

func (c *counter) Commit(_ context.Context, mark connector.Mark) error {
	c.committed = string(mark)
	return nil
}

func (c *counter) Live() bool   { return false }
func (c *counter) Stop()        { c.end = min(c.end, c.next+3) } // as if it had three in a buffer
func (c *counter) Close() error { return nil }

func open(text string, inner *counter, from connector.Mark) (connector.Source, error) {
	var options Options
	if err := strict.Decode("pace", []byte(text), &options); err != nil {
		return nil, err
	}
	return options.Open(allow.FS{}, from, func(from connector.Mark) (connector.Source, error) {
		inner.next, _ = strconv.Atoi(string(from))
		return inner, nil
	})
}

func mustOpen(t *testing.T, text string, inner *counter, from connector.Mark) connector.Source {
	t.Helper()
	source, err := open(text, inner, from)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// run reads up to n records, in virtual time. It returns how many came in each second.
func run(t *testing.T, source connector.Source, n int) (seconds []int, reads int, last connector.Chunk) {
	t.Helper()
	for start := time.Now(); n > 0; reads++ {
		var chunk connector.Chunk
		if err := source.Read(t.Context(), &chunk, n); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		second := int(time.Since(start) / time.Second)
		seconds = append(seconds, make([]int, second+1-len(seconds))...)
		seconds[second] += chunk.Count
		n, last = n-chunk.Count, chunk
	}
	return seconds, reads, last
}

func writeTrace(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "trace: '" + path + "'\n"
}

func TestKeepsToItsSchedule(t *testing.T) {
	for text, want := range map[string][]int{
		"100": {100, 100, 50},
		"steps: [{rate: 10, for: 1s}, {rate: 0, for: 1s}, {rate: 50, for: 2s}]":     {10, 0, 50, 50},
		"steps: [{rate: 0, for: 1s}, {rate: 200}]":                                  {0, 200, 50},
		"steps: [{rate: 0.5, for: 5s}]":                                             {1, 0, 1, 0, 1},
		writeTrace(t, "\ufefftime,value\r\na,4\r\nb, 0\r\nc,10"):                    {4, 0, 10},
		writeTrace(t, "Load, by the second\n\nt;n\na;2,0\nb;3\nTotal;5\n"):          {2, 3},
		writeTrace(t, "\xff\xfea\x00,\x004\x00\r\x00b\x00,\x005\x00"):               {4, 5},
		writeTrace(t, "n;other\n1;9\n2;9\n") + "column: n\nstep: 2s\nscale: 10":     {5, 5, 10, 10},
		writeTrace(t, strings.Repeat("0.1\n", 30)) + "step: 100ms\nbuffer: 250ms\n": {1, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			source := mustOpen(t, text, &counter{end: 250}, nil)
			time.Sleep(time.Hour) // the schedule starts at the first Read
			got, _, _ := run(t, source, math.MaxInt)
			if !slices.Equal(got, want) || !source.Live() {
				t.Fatalf("%s: got %v, want %v", text, got, want)
			}
		})
	}
}

func TestWakesOnceAMillisecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner, start := &counter{end: math.MaxInt}, time.Now()
		_, reads, last := run(t, mustOpen(t, "steps: [{rate: 1e6, for: 1s}]", inner, nil), math.MaxInt)
		if inner.next != 1e6 || reads > 1001 || last.Done != 1 || time.Since(start) > time.Second+tick {
			t.Errorf("%d records in %d reads and %v, done %v", inner.next, reads, time.Since(start), last.Done)
		}
	})
}

func TestTellsHowFarBehindItIsAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, start := mustOpen(t, "1000", &counter{end: math.MaxInt}, nil), time.Now()
		run(t, source, 1)
		time.Sleep(2 * time.Second)
		if _, _, chunk := run(t, source, 10); chunk.Backlog != 1990 || chunk.Arrived.Sub(start) != time.Millisecond {
			t.Errorf("backlog %d, arrived at %v", chunk.Backlog, chunk.Arrived.Sub(start))
		}
		if _, _, chunk := run(t, source, 1990); chunk.Backlog != 0 || time.Since(start) != 2*time.Second || time.Since(chunk.Arrived) > maxSpan {
			t.Errorf("backlog %d after %v", chunk.Backlog, time.Since(start))
		}
	})
}

func TestTheWaitForTheFirstRecordIsNoBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := mustOpen(t, "100", &counter{end: math.MaxInt, late: time.Hour}, nil)
		if _, _, chunk := run(t, source, 1); chunk.Backlog != 0 || time.Since(chunk.Arrived) != 0 {
			t.Errorf("backlog %d, arrived %v ago", chunk.Backlog, time.Since(chunk.Arrived))
		}
		if got, _, _ := run(t, source, 149); !slices.Equal(got, []int{99, 50}) {
			t.Errorf("then %v came each second", got)
		}
	})
}

func TestReopensAtItsPlaceInTheSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "steps: [{rate: 10, for: 1s}, {rate: 0, for: 2s}, {rate: 20, for: 1s}]"
		first, second := &counter{end: 100}, &counter{end: 100}
		source := mustOpen(t, text, first, nil)
		_, _, last := run(t, source, 10)
		if err := source.Commit(t.Context(), last.Mark); err != nil || first.committed != "10" {
			t.Errorf("committed %q, %v", first.committed, err)
		}
		time.Sleep(time.Hour)
		start := time.Now()
		got, _, _ := run(t, mustOpen(t, text, second, last.Mark), math.MaxInt)
		if second.next != 30 || got[0]+got[1] != 0 || time.Since(start).Round(tick) != 3100*time.Millisecond {
			t.Errorf("got %v in %v, up to record %d", got, time.Since(start), second.next)
		}
	})
}

func TestStopEndsAWaitAndDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner, start := &counter{end: 100}, time.Now()
		source := mustOpen(t, "0.001", inner, nil)
		run(t, source, 1)
		time.AfterFunc(time.Second, source.Stop)
		if run(t, source, 100); inner.next != 4 || time.Since(start) != time.Second {
			t.Errorf("%d records in %v", inner.next, time.Since(start))
		}
	})
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"0":                                      "needs a rate above 0",
		"-5":                                     "needs a rate above 0",
		"1e10":                                   "a rate must be from 0 to",
		"fast":                                   "rate must be a number",
		"{rate: 1, trace: a.csv}":                "only one of",
		"{rate: 1, scale: 2}":                    "belong to a trace",
		"{trace: a.csv, scale: 0}":               "above 0",
		"steps:\n- {rate: 1}\n- {rate: 2}":       "pace:2: every step but the last",
		"steps: [{rate: 1, for: 4000d}]":         "10 years",
		writeTrace(t, "value\n"):                 "has no counts",
		writeTrace(t, "value\n1\nNaN\n"):         `trace.csv:3: "NaN" is not a count`,
		writeTrace(t, "a,b\n1\n"):                "trace.csv:2: the row has 1 cells",
		writeTrace(t, "value\n") + "column: val": `did you mean "value"?`,
	} {
		if _, err := open(text, new(counter), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := open("1", new(counter), connector.Mark(`{"pace":2}`)); err == nil {
		t.Error("a later release's mark was taken")
	}
}
