package flowtest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

// keyedAtHome runs a keyed stage on h1 of three hosts for a while. With few stepBytes, its moves take many steps.
func keyedAtHome(t *testing.T, stepBytes int) script {
	s := newScript(t, 3)
	s.stepBytes = stepBytes
	s.recordCost = 500 * time.Microsecond
	s.net.delay = ms
	s.stream(500, 20)
	s.start(stage(perKey, nil, s.sink("out", "h1")))
	s.wait(3 * time.Second)
	return s
}

func (s script) shareAmong(hosts ...string) {
	var plan planner.AppPlan
	for _, host := range hosts {
		plan.Routes = append(plan.Routes, planner.Route{Hosts: []string{host, "h1"}, Share: 1 / float64(len(hosts))})
	}
	s.ingress.step(flow.Planned{Plan: plan})
}

func (s script) keys() status.Keyed { return *s.report().Stages[0].Keyed }

func TestSlotsFollowThePlanWhileOutputGoesOn(t *testing.T) {
	s := keyedAtHome(t, 10)
	s.shareAmong("h2", "h3")
	pause := s.longestPause(5*time.Second, s.written("out"))
	if k := s.keys(); pause > 50*ms || k.Slots["h2"]+k.Slots["h3"] < 200 || k.Moves < 4 || k.Moving > 0 || k.Keys == 0 || k.Bytes == 0 {
		t.Errorf("output paused for %v, with %+v", pause, k)
	}
	if app := s.end(); app.Recoveries > 0 || app.Stages[0].Hosts["h2"] == 0 || app.Stages[0].In != app.Read {
		t.Errorf("%+v", app)
	}
}

func TestADrainedHolderGivesUpItsSlotsWithNoPause(t *testing.T) {
	s := keyedAtHome(t, 10)
	s.shareAmong("h1", "h2")
	s.wait(3 * time.Second)
	s.named("h2").draining = true
	held := s.keys().Slots["h2"]
	pause := s.longestPause(5*time.Second, func() int64 {
		if moving, _ := s.ingress.core.Holds("h2"); !moving && s.keys().Slots["h2"] > 0 {
			t.Fatal("the drain is said to be over")
		}
		return s.written("out")()
	})
	if moving, pinned := s.ingress.core.Holds("h2"); held == 0 || moving || pinned != nil || pause > 50*ms {
		t.Errorf("of %d slots: moving %v, pinned %v, after a pause of %v", held, moving, pinned, pause)
	}
	s.named("h2").crash()
	if app := s.end(); app.Recoveries > 0 {
		t.Errorf("%+v", app)
	}
}

func TestAHolderThatFreezesKeepsItsSlotsAndOneThatIsLostCostsARecovery(t *testing.T) {
	s := keyedAtHome(t, 10)
	s.shareAmong("h1", "h2")
	s.wait(4 * time.Second)
	h2, before := s.named("h2"), s.keys()
	h2.frozen = true
	s.wait(time.Second)
	h2.thaw()
	if app := s.wait(time.Second); app.Recoveries > 0 || s.keys().Slots["h2"] < before.Slots["h2"]*3/4 {
		t.Errorf("after the freeze: %+v, from %+v", s.keys(), before)
	}
	h2.crash()
	if app := s.end(); app.Recoveries != 1 {
		t.Errorf("%+v", app)
	}
}

func TestLosingTheTargetOfAMoveCostsNothing(t *testing.T) {
	s := keyedAtHome(t, 0)
	s.shareAmong("h1", "h2")
	h2 := s.named("h2")
	s.runUntil(5*time.Second, func() bool { return h2.worker != nil && h2.worker.holders[0].busy })
	h2.crash()
	if pause := s.longestPause(3*time.Second, s.written("out")); pause > 50*ms || s.keys().Moves > 0 {
		t.Errorf("output paused for %v, with %+v", pause, s.keys())
	}
	if app := s.end(); app.Recoveries > 0 {
		t.Errorf("%+v", app)
	}
}

func TestAKeyIsNamedOnlyIfNoHostCouldCarryIt(t *testing.T) {
	s := newScript(t, 2)
	s.stream(200, 10)
	s.sources[0].Buffer = time.Hour // It is read however slow the stage is.
	s.sources[0].Paced = true
	s.start(stage(perKey, nil, s.sink("out", "h1")), s.sink(tap, "h1"))
	if s.wait(3 * time.Second); s.keys().HotKey != "" {
		t.Errorf("a light stage has %+v", s.keys())
	}
	s.recordCost = 100 * ms
	s.await("a hot key", func(app status.App) bool { return app.Stages[0].Keyed.HotKey != "" })
	if k := s.keys(); k.HotKey > string(keyNames[3]) || k.HotShare < 0.1 || k.HotShare > 0.2 {
		t.Errorf("%+v", k)
	}
	s.recordCost = 0
	s.end()
}

func TestAPausedFlowTakesItsCheckpointAndLeavesADrainedHolder(t *testing.T) {
	s := keyedAtHome(t, 10)
	s.shareAmong("h1", "h2")
	s.wait(3 * time.Second)
	s.await("a busy stretch", func(app status.App) bool { return app.Read-s.checkpointed() > 350 })
	s.ingress.step(flow.Paused{Is: true, Index: uint64(time.Hour)})
	if app := s.wait(3 * time.Second); s.checkpointed() != app.Stages[0].In || s.keys().Slots["h2"] == 0 {
		t.Errorf("the checkpoint has %d of %d records, with %+v", s.checkpointed(), app.Stages[0].In, s.keys())
	}
	s.named("h2").draining = true
	s.wait(2 * time.Second)
	if moving, _ := s.ingress.core.Holds("h2"); moving {
		t.Errorf("the drain still waits, with %+v", s.keys())
	}
	s.named("h2").crash()
	s.ingress.step(flow.Paused{Index: uint64(time.Hour)})
	if app := s.end(); app.Recoveries > 0 {
		t.Errorf("%+v", app)
	}
}

func TestAHostGetsNoSlotsForACrumbOfAShare(t *testing.T) {
	s := keyedAtHome(t, 0)
	var plan planner.AppPlan
	for i, share := range []float64{0.59, 0.4, 0.01} {
		plan.Routes = append(plan.Routes, planner.Route{Hosts: []string{fmt.Sprint("h", i+1), "h1"}, Share: share})
	}
	s.ingress.step(flow.Planned{Plan: plan})
	s.wait(2 * time.Second)
	if slots := s.keys().Slots; slots["h2"] == 0 || slots["h3"] > 0 {
		t.Errorf("the slots are %v", slots)
	}
	s.end()
}

func TestThePlannerCannotMoveStateByTheCostsOfTheFirstBatches(t *testing.T) {
	s := newScript(t, 3)
	s.recordCost = 50 * time.Microsecond
	s.stream(500, 20)
	s.start(stage(perKey, nil, s.sink("out", "h1")))
	var offered []int
	for range 200 {
		s.wait(10 * ms)
		if profile, known := s.ingress.core.Profile(); known {
			offered = append(offered, len(profile.App.Stages[0].Hosts))
		}
	}
	if !slices.Equal(slices.Compact(offered), []int{1, 3}) {
		t.Errorf("the planner was offered %v hosts", slices.Compact(offered))
	}
	s.end()
}
