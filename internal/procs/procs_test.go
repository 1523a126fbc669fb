package procs

import (
	"runtime"
	"testing"
)

func TestAProcessorIsKeptFreeOfGuests(t *testing.T) {
	for turns, want := range map[int]int{1: 2, 2: 3, 4: 5, 100: 8} {
		now := 2
		p := newProcessors(func(n int) int {
			if n > 0 {
				now = n
			}
			return now
		})
		for range turns {
			p.add(1)
		}
		p.add(-turns)
		if now != want {
			t.Errorf("after %d turns GOMAXPROCS is %d", turns, now)
		}
	}
}

func TestGOMAXPROCSChangesOnlyIfTheProgramAsks(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	t.Cleanup(func() {
		process = nil
		runtime.GOMAXPROCS(before)
	})
	grows := func() bool {
		Occupy(before)
		Occupy(-before)
		return runtime.GOMAXPROCS(0) > before
	}
	if grows() {
		t.Fatal("it grew unasked")
	}
	t.Setenv("GOMAXPROCS", "1")
	Adapt()
	if grows() {
		t.Fatal("it grew though the environment sets it")
	}
	t.Setenv("GOMAXPROCS", "")
	Adapt()
	if !grows() {
		t.Error("it did not grow")
	}
}
