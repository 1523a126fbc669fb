package flowtest

import (
	"slices"
	"testing"
	"time"
)

// movable runs, for a while, an application that may enter on any of three hosts and write its file on any.
func movable(t *testing.T) script {
	s := newScript(t, 3)
	s.moves = true
	s.stream(500, 20)
	out := s.sink("out", "h1")
	out.hosts = []string{"h1", "h2", "h3"}
	s.start(stage(running, nil, out))
	if app := s.wait(3 * time.Second); app.Copies != 3 {
		t.Fatalf("got %+v", app)
	}
	return s
}

// furthest counts the records that have ever reached a sink, which a return to a checkpoint does not lower.
func (s script) furthest(sink string) func() int64 {
	var most int64
	return func() int64 {
		most = max(most, s.written(sink)())
		return most
	}
}

func TestAnIngressThatIsLostIsReplaced(t *testing.T) {
	for name, lose := range map[string]func(*host) func(){"with its disk": (*host).wipe, "cut off": (*host).isolate} {
		t.Run(name, func(t *testing.T) {
			s := movable(t)
			mend := lose(s.hosts[0])
			pause := s.longestPause(4*time.Second, s.checkpointed)
			if app := s.report(); pause > 3*time.Second || app.Ingress[0] == "h1" || app.Copies != 2 {
				t.Errorf("after a pause of %v: %+v", pause, app)
			}
			mend()
			if app := s.wait(2 * time.Second); app.Copies != 3 {
				t.Errorf("after its return: %+v", app)
			}
			if s.end(); name == "cut off" && s.tally["a stale sink wrote"] == 0 {
				t.Errorf("the old ingress did not run on: %v", s.tally)
			}
		})
	}
}

func TestAnIngressThatFreezesForASecondStays(t *testing.T) {
	s := movable(t)
	s.hosts[0].frozen = true
	s.wait(time.Second)
	s.hosts[0].thaw()
	if app := s.end(); app.Ingress[0] != "h1" || app.Recoveries != 0 {
		t.Errorf("got %+v", app)
	}
}

func TestADrainMovesTheIngressWithNoReplay(t *testing.T) {
	s := movable(t)
	s.hosts[0].draining = true
	written, furthest := s.written("out"), s.furthest("out")
	pause := s.longestPause(time.Second, func() int64 {
		if written() < furthest() {
			t.Fatal("the file was cut back")
		}
		return written()
	})
	if app := s.report(); pause > 300*ms || app.Ingress[0] == "h1" || app.Sinks[0].Host == "h1" || slices.Contains(app.Standbys, "h1") {
		t.Errorf("after a pause of %v: %+v", pause, app)
	}
	s.hosts[0].crash()
	s.end()
}

func TestWithoutAQuorumAnIngressCarriesOnButTellsItsSourceNothing(t *testing.T) {
	s := movable(t)
	s.hosts[1].crash()
	s.hosts[2].crash()
	told := s.wait(100 * ms).Checkpointed
	pause := s.longestPause(10*time.Second, s.written("out"))
	if app := s.report(); pause > 100*ms || app.Checkpointed != told || app.Copies != 1 {
		t.Errorf("after a pause of %v, and a checkpoint of %d records: %+v", pause, told, app)
	}
	s.hosts[1].restart()
	s.end()
}
