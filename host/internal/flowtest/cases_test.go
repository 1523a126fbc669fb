package flowtest

import (
	"testing"
	"time"

	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

// script is a world that a test sets up and disturbs by hand. At its end the output must be the reference's.
type script struct {
	*world
	t *testing.T
}

func newScript(t *testing.T, hosts int) script {
	t.Parallel()
	s := script{newWorld(1, nil), t}
	s.calm(hosts)
	s.scripted = true
	return s
}

// stream adds a live source of so many records a second.
func (s script) stream(perSecond, seconds int) {
	s.addSource(&source{Input: flow.Input{Live: true}, length: perSecond * seconds, interval: time.Second / time.Duration(perSecond), open: true})
}

func stage(op operator, hosts []string, children ...*node) *node {
	return &node{id: string(op), operator: op, hosts: hosts, children: children}
}

func (s script) start(roots ...*node) {
	s.deploy(roots)
	s.boot()
}

func (s script) wait(span time.Duration) status.App {
	s.runUntil(span, func() bool { return false })
	return s.report()
}

// longestPause runs for a while, and returns the longest time in which a count stood still.
func (s script) longestPause(span time.Duration, count func() int64) (longest time.Duration) {
	last, since := count(), s.now
	s.runUntil(span, func() bool {
		longest = max(longest, s.now-since)
		if now := count(); now != last {
			last = now
			since = s.now
		}
		return false
	})
	return max(longest, s.now-since)
}

func (s script) written(sink string) func() int64 {
	return func() int64 { return int64(len(s.files[sink].items)) }
}

func (s script) checkpointed() int64 { return s.disk.checkpoint.Totals.Read }

func (s script) end() status.App {
	s.t.Helper()
	s.finish()
	if s.failure != nil {
		s.t.Fatal(s.failure)
	}
	return s.report()
}

// remoteState runs a stateful stage on h2 or h3 for a while, and returns its home.
func remoteState(t *testing.T) (script, *host) {
	s := newScript(t, 3)
	s.stream(100, 20)
	s.start(stage(scramble, nil, stage(running, []string{"h2", "h3"}, s.sink("out", "h1"))))
	return s, s.named(s.wait(3 * time.Second).Stages[1].Home)
}

func TestAHomeThatIsLostIsLeftWithinTwoSeconds(t *testing.T) {
	for name, lose := range map[string]func(*host){
		"crashed": (*host).crash,
		"cut off": func(h *host) { h.linkTo(h.hosts[0]).stopped = true },
	} {
		t.Run(name, func(t *testing.T) {
			s, home := remoteState(t)
			lose(home)
			pause := s.longestPause(8*time.Second, s.written("out"))
			if app := s.report(); pause < time.Second || pause > 2*time.Second || app.Recoveries != 1 || app.Stages[1].Home == home.name {
				t.Errorf("after a pause of %v: %+v", pause, app)
			}
			home.linkTo(s.hosts[0]).mend() // What it had to say is stale.
			s.end()
		})
	}
}

func TestAHomeThatFreezesBrieflyKeepsItsState(t *testing.T) {
	s, home := remoteState(t)
	home.frozen = true
	s.wait(time.Second)
	home.thaw()
	if app := s.end(); app.Recoveries != 0 {
		t.Errorf("%d returns to a checkpoint", app.Recoveries)
	}
}

func TestADrainMovesStateWithNoReplay(t *testing.T) {
	s, home := remoteState(t)
	home.draining = true
	pause := s.longestPause(time.Second, s.written("out"))
	if moving, pinned := s.ingress.core.Holds(home.name); moving || len(pinned) > 0 || pause > 100*ms {
		t.Errorf("after a pause of %v, moving: %v, pinned: %v", pause, moving, pinned)
	}
	home.crash()
	if app := s.end(); app.Recoveries != 0 || app.Resent != 0 {
		t.Errorf("got %+v", app)
	}
}

func TestAStatelessHostThatIsSilentIsRoutedRound(t *testing.T) {
	s := newScript(t, 3)
	s.stream(100, 10)
	s.start(stage(scramble, []string{"h2", "h3"}, s.sink("out", "h1")))
	s.wait(time.Second)
	s.ingress.step(flow.Planned{Plan: planner.AppPlan{Routes: []planner.Route{{Hosts: []string{"h3", "h1"}, Share: 1}}}})
	if app := s.wait(time.Second); app.Stages[0].Hosts["h3"] < 90 {
		t.Fatalf("the plan was not followed: %+v", app.Stages)
	}
	s.named("h3").frozen = true
	if pause := s.longestPause(2*time.Second, s.written("out")); pause > 600*ms {
		t.Errorf("the output paused for %v", pause)
	}
	if app := s.end(); app.Recoveries != 0 {
		t.Errorf("%d returns to a checkpoint", app.Recoveries)
	}
}

func TestCheckpointsGoOnWhileAFileIsHalfCutAndALiveSourceSheds(t *testing.T) {
	s := newScript(t, 1)
	s.sheds = true
	s.recordCost = 2 * ms
	s.overread = 100
	s.addSource(&source{length: 1000})
	s.stream(1500, 8)
	s.sources[1].start = 500 * ms
	s.start(stage(scramble, nil, s.sink("out", "h1")), s.sink(tap, "h1"))
	s.wait(3 * time.Second)
	pause := s.longestPause(5*time.Second, s.checkpointed)
	if app, file := s.report(), s.disk.checkpoint.Positions[0]; pause > 2*time.Second || !app.Shedding || len(file.Skip) == 0 {
		t.Errorf("no checkpoint for %v; the file is at %+v; shedding: %v", pause, file, app.Shedding)
	}
	s.hosts[0].crash()
	s.hosts[0].restart()
	s.end()
}

func TestADeadSinkHoldsUpNoOtherBranchUntilItHasItsFill(t *testing.T) {
	for name, c := range map[string]struct {
		source      *source
		least, most int64
	}{
		"a trickle": {&source{Input: flow.Input{Live: true}, length: 6000, interval: 10 * ms}, 6000, 6000},
		"a file":    {&source{length: 20_000, padding: 1008}, 16 << 10, 18 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, 2)
			s.addSource(c.source)
			s.deadSink = "dead"
			s.start(stage(scramble, nil, s.sink("dead", "h2"), s.sink("well", "h1")))
			s.wait(61 * time.Second)
			if got := s.written("well")(); got < c.least || got > c.most {
				t.Errorf("the other sink has %d records", got)
			}
			s.deadSink = ""
			s.end()
		})
	}
}

func TestALargeCheckpointPausesNoOtherBranch(t *testing.T) {
	s := newScript(t, 2)
	s.stream(500, 40)
	s.snapshotTime = 2 * time.Second
	s.gatherTime = 20 * time.Second
	s.start(stage(running, []string{"h2"}, s.sink("large", "h2")), s.sink("other", "h1"))
	if pause := s.longestPause(39*time.Second, s.written("other")); pause > 150*ms || s.checkpointed() == 0 {
		t.Errorf("the other branch paused for %v, and a checkpoint has %d records", pause, s.checkpointed())
	}
	s.end()
}

func TestAHomeThatIsLostWithItsSnapshotHalfFetchedIsLeft(t *testing.T) {
	s, home := remoteState(t)
	s.gatherTime = time.Hour
	s.wait(10 * time.Second)
	home.frozen = true
	s.gatherTime = 0
	if s.end(); s.tally["a checkpoint was given up"] != 1 {
		t.Errorf("the run met %v", s.tally)
	}
}

func TestAQuietFlowCheckpointsWithinTenSeconds(t *testing.T) {
	s := newScript(t, 1)
	s.stream(10, 100)
	s.sources[0].start = 10 * ms
	s.start(stage(running, nil, s.sink("out", "h1")))
	if pause := s.longestPause(100*time.Second, s.checkpointed); pause < 8*time.Second || pause > 10*time.Second {
		t.Errorf("checkpoints are up to %v apart", pause)
	}
	if c := s.disk.checkpoint; int64(c.Next) > c.Totals.Read*11/10 {
		t.Errorf("%d records took %d batches", c.Totals.Read, c.Next)
	}
	s.end()
}
