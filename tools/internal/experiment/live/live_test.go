package live

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble runs a test in virtual time, with stamps to match.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	defer func(was time.Time) { origin = was }(origin)
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		origin = time.Now()
		test(t)
	})
}

func TestALateReaderSeesTheScheduleAsLatency(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		t.Helper()
		feed, probe, began := &Feed{Every: 100 * time.Millisecond}, &Probe{}, time.Now()
		feed.SetRate(100)
		if _, err := io.CopyN(probe, feed, 5); err != nil {
			t.Fatal(err)
		}
		time.Sleep(950 * time.Millisecond)
		feed.SetRate(300)
		time.Sleep(time.Second)
		feed.End()
		if _, err := io.Copy(probe, feed); err != nil {
			t.Fatal(err)
		}
		got := Between(began, began.Add(2*time.Second), probe)
		if got.Count != 400 || feed.Sent() != 400 || got.Rate != 200 || got.P99 != 1.95 || math.Abs(got.Mean-0.75) > 1e-9 {
			t.Errorf("got %+v of %d", got, feed.Sent())
		}
		if early := Between(began, began.Add(time.Second), probe); early.Count != 0 || !math.IsNaN(early.Mean) {
			t.Errorf("before any line was whole: %+v", early)
		}
	})
}

func TestAProbeRefusesOtherRecords(t *testing.T) {
	if _, err := io.WriteString(&Probe{}, "{\"id\":1}\n"); err == nil {
		t.Error("a record with no stamp was timed")
	}
}

func TestAClusterCarriesAStream(t *testing.T) {
	spin, err := Calibrate(t.Context())
	if err != nil || spin <= 0 {
		t.Fatal(spin, err)
	}
	probe := &Probe{}
	c, err := Start(t.Context(), 2, 0.5, nil, App{
		Name: "a", Input: strings.NewReader(strings.Repeat("{\"t\":0,\"id\":0}\n", 50)), Outputs: map[string]io.Writer{"out": probe},
		Body: fmt.Sprintf("stages: [%s]\nsink: {stream: out}", spin.Stage(time.Millisecond, "h2")),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	report, err := c.Finish(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got := Between(origin, time.Now().Add(time.Second), probe).Count; got != 50 || report.Apps[0].Stages[0].Hosts["h2"] != 50 {
		t.Errorf("timed %d records of %+v", got, report.Apps[0])
	}
}
