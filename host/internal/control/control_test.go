package control

import (
	"log/slog"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

func member(name, machine string, cpu, net float64) catalog.Member {
	return catalog.Member{Member: overlay.Member{Name: name}, Offer: catalog.Offer{CPU: cpu, Net: net, Machine: machine, Cores: 4}}
}

// flow has one stage, which may run on the given hosts.
func profileOf(name, at string, hosts ...string) map[string]flow.Profile {
	stage := planner.Stage{Parent: planner.Ingress, Hosts: hosts}
	return map[string]flow.Profile{name: {App: planner.App{Name: name, Host: at, Stages: []planner.Stage{stage}}}}
}

func TestTheProblemHasWhatHostsReallyGet(t *testing.T) {
	cluster := []catalog.Member{
		member("busy", "m1", 4, 0), member("left", "m2", 3, 1000), member("right", "m2", 3, 0), member("unused", "m3", 1, 0),
	}
	p := buildProblem(cluster, map[string]*report{
		"busy": {Available: 1.5, Profiles: profileOf("app", "busy", "left", "right", "unheard")},
		"left": {Available: 8},
	})
	want := []planner.Host{{Name: "busy", CPU: 1.5}, {Name: "left", CPU: 3, Net: 1000, Machine: "m2"}, {Name: "right", CPU: 3, Machine: "m2"}}
	if !reflect.DeepEqual(p.Hosts, want) || !reflect.DeepEqual(p.Machines, map[string]float64{"m2": 4}) {
		t.Errorf("hosts %+v on machines %v", p.Hosts, p.Machines)
	}
	if hosts := p.Apps[0].Stages[0].Hosts; !reflect.DeepEqual(hosts, []string{"left", "right"}) {
		t.Errorf("the stage may run on %v", hosts)
	}
}

func TestEachFlowIsPlannedOnceAndOnlyIfItsHostsAreKnown(t *testing.T) {
	now := time.Now()
	p := buildProblem([]catalog.Member{member("old", "m", 1, 0), member("new", "m", 1, 0), member("third", "m", 1, 0)}, map[string]*report{
		"old":     {at: now.Add(-time.Second), Profiles: profileOf("moved", "old", "old")},
		"new":     {at: now, Profiles: profileOf("moved", "new", "new")},
		"third":   {at: now, Profiles: profileOf("stranded", "third", "unheard")},
		"unheard": {at: now, Profiles: profileOf("early", "unheard", "new")},
	})
	if len(p.Apps) != 1 || p.Apps[0].Name != "moved" || p.Apps[0].Host != "new" {
		t.Errorf("got %+v", p.Apps)
	}
}

func TestSpeedsComeFromOneStageOnTwoMachines(t *testing.T) {
	for records, ratio := range map[float64]float64{100_000: 2, 1: 1} {
		profile := profileOf("app", "fast", "fast", "slow")["app"]
		profile.Components = []flow.Component{
			{Host: "fast", Records: 3 * records, CPU: 3 * records * 1e-4}, {Host: "slow", Records: records, CPU: records * 2e-4},
		}
		speeds := fitSpeeds([]flow.Profile{profile}, func(host string) string { return host })
		if got := speeds["fast"] / speeds["slow"]; math.Abs(got/ratio-1) > 0.02 {
			t.Errorf("after %v records the speeds differ by %v, want %v", records, got, ratio)
		}
		if cost := profile.App.Stages[0].CPU / speeds["fast"]; records > 1 && math.Abs(cost/1e-4-1) > 0.02 {
			t.Errorf("a record costs %v on the fast machine", cost)
		}
	}
}

func TestOnlyAChangeOfShapeHurriesTheNextProblem(t *testing.T) {
	term := &term{reports: map[string]*report{}, lost: map[string]string{}}
	dearer := profileOf("app", "a", "a")
	dearer["app"].App.Stages[0].CPU = 1
	for i, step := range []struct {
		profiles map[string]flow.Profile
		reshaped bool
		kept     int
	}{
		{profileOf("app", "a", "a"), true, 1}, {nil, false, 1}, {dearer, false, 1}, {profileOf("app", "a", "a", "b"), true, 1}, {map[string]flow.Profile{}, true, 0},
	} {
		term.reshaped = false
		if term.take(report{Host: "a", Profiles: step.profiles}); term.reshaped != step.reshaped || len(term.reports["a"].Profiles) != step.kept {
			t.Errorf("report %d: reshaped is %v, with %v", i, term.reshaped, term.reports["a"].Profiles)
		}
	}
}

func TestTheStatusKeepsTheLatestReplans(t *testing.T) {
	var term term
	for i := range keptReplans + 5 {
		term.adopt(time.Now(), planner.Decision{Plan: &planner.Plan{Headroom: float64(i)}})
	}
	if s := term.status; s.Count != keptReplans+5 || len(s.Replans) != keptReplans || s.Replans[0].Headroom != 5 {
		t.Errorf("%d of %d re-plans are kept, from %+v", len(s.Replans), s.Count, s.Replans[0])
	}
}

func TestRoutineReplansStayOutOfTheHostsLog(t *testing.T) {
	for name, c := range map[string]struct {
		age   time.Duration
		live  bool
		shift float64
		want  slog.Level
	}{
		"a new flow":       {time.Second, true, 1, slog.LevelDebug},
		"a live flow":      {time.Minute, true, 0.05, slog.LevelInfo},
		"a file, adjusted": {time.Minute, false, 0.05, slog.LevelDebug},
		"a file, moved":    {time.Minute, false, 0.5, slog.LevelInfo},
	} {
		if got := replanLevel(c.age, c.live, c.shift); got != c.want {
			t.Errorf("%s is logged at %v", name, got)
		}
	}
}

func TestAnIngressThatFallsSilentIsNamed(t *testing.T) {
	now := time.Now()
	gone := now.Add(-2 * reportAge)
	term := term{lost: map[string]string{}, reports: map[string]*report{
		"idle": {at: gone}, "ada": {at: gone, Profiles: map[string]flow.Profile{"air": {}}}, "bob": {at: now, Profiles: map[string]flow.Profile{"wind": {}}},
	}}
	if got := term.dropSilent(now); got != "host ada, the ingress of air, does not answer" || len(term.reports) != 1 {
		t.Errorf("got %q, and %d reports are left", got, len(term.reports))
	}
}

func TestAFlowThatWaitsHasNotStopped(t *testing.T) {
	term := &term{reports: map[string]*report{}, lost: map[string]string{}}
	for _, c := range []struct {
		waiting []string
		want    string
	}{{[]string{"app"}, "application app waits for its hosts"}, {nil, ""}} {
		term.take(report{Host: "a", Profiles: profileOf("app", "a")})
		term.take(report{Host: "a", Profiles: map[string]flow.Profile{}, Waiting: c.waiting})
		if got := term.lost[stopped("app")]; got != c.want {
			t.Errorf("the cause is %q, want %q", got, c.want)
		}
	}
}

func TestAShortfallIsNotToldAsLessThanIsDelivered(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		planned float64
		short   time.Duration
		want    float64
	}{
		"a plan that is borne out": {900, shortfallAfter, 900},
		"old costs":                {0, shortfallAfter, -1},
		"costs that stay wrong":    {0, costsSettle, 800},
	} {
		if rate, sure := capacity(c.planned, 800, c.short); sure != (c.want >= 0) || sure && rate != c.want {
			t.Errorf("%s: %v, %v", name, rate, sure)
		}
	}
}
