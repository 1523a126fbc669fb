package burst

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// means is the mean over seeds of what a policy achieves.
type means struct{ missed, onTime, delay, reaction float64 }

func compare(t *testing.T, w workload, level float64, policies ...string) map[string]means {
	t.Helper()
	o := Defaults()
	o.Seeds, o.Levels, o.Policies, o.Warmup, o.Length = 2, []float64{level}, policies, time.Second, 4*time.Second
	s := newSweep(&o, w, Simulator{})
	if err := s.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	outcomes := map[string]means{}
	table, _ := s.tables()
	for _, row := range table.Rows {
		outcomes[row.Keys[1]] = means{row.Values[0].Mean, row.Values[1].Mean, row.Values[2].Mean, row.Values[4].Mean}
	}
	return outcomes
}

// Figures 14 to 16 of the paper: BARRE sustains an 80% burst, on time and with the least delay.
func TestPaperEightyPercentBurst(t *testing.T) {
	got := compare(t, workloads[0], 80, "barre", "none", "reserve", "dynamic")
	barre := got["barre"]
	if barre.missed > 0 || barre.onTime < 99.9 {
		t.Errorf("BARRE: %+v", barre)
	}
	for _, name := range []string{"none", "reserve", "dynamic"} {
		if other := got[name]; other.missed == 0 || other.onTime >= barre.onTime || other.delay <= barre.delay {
			t.Errorf("%s: %+v, against BARRE's %+v", name, other, barre)
		}
	}
}

// Figure 14: reservation sustains a burst of 20%.
func TestPaperReservationSustainsTwentyPercent(t *testing.T) {
	if got := compare(t, workloads[0], 20, "reserve"); got["reserve"].missed > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestABurstOfTwoNeedsTheOnlinePhase(t *testing.T) {
	got := compare(t, workloads[1], 70, "barre", "frozen")
	if got["barre"].missed > 0 || !(got["barre"].reaction < 100) || got["frozen"].missed < 5 {
		t.Errorf("got %+v", got)
	}
}

func TestLevelsMeanWhatTheySay(t *testing.T) {
	o := Defaults()
	o.Traces = [][]float64{{10, 12, 0, 90, 11, 9, 14}}
	p, err := Cluster(1, o.Apps, o.Hosts, o.Cores)
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		at, err := w.prepare(&o, p, rand.New(rand.NewPCG(1, 1)))
		if err != nil {
			t.Fatal(err)
		}
		l, least := at(100), math.Inf(1)
		for now := o.burstStart(); now < o.duration(); now += traceStep {
			room, _ := capacity(withRates(p, func(q int) float64 { return l.rates[p.Apps[q].Name].At(now, 0) }))
			least = min(least, room)
		}
		if math.Abs(least-1) > 1e-5 {
			t.Errorf("at level 100, %q leaves a factor of %v", w.name, least)
		}
	}
}

func TestReadTraces(t *testing.T) {
	for text, want := range map[string]string{
		"timestamp,value\nmonday,3\ntuesday,0\n": "",
		"5\n7\n":                                 "",
		"value\n5\nmany\n":                       `t.csv:3: "many" is not a count`,
		"-1\n":                                   `t.csv:1: "-1" is not a count`,
		"value\n":                                "no count above 0",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "t.csv"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		traces, err := ReadTraces(dir)
		if want == "" && (err != nil || len(traces[0]) != 2) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %v, %v", text, traces, err)
		}
	}
}
