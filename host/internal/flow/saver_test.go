package flow

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/flow/saved"
)

func TestCheckpointsAreSpacedByWhatArrivesAndWhatTheyCost(t *testing.T) {
	for name, c := range map[string]struct {
		perSecond int64
		cost      time.Duration
		load      float64
		want      []int
	}{
		"busy":                 {1000, 0, 0, []int{0, 1, 2, 3, 4}},
		"quiet":                {10, 0, 0, []int{0, 1, 4, 13, 22}},
		"dear snapshots":       {1000, 90 * ms, 0, []int{0, 3, 6, 9, 12}},
		"dear, on a full host": {1000, 90 * ms, 0.95, []int{0, 10, 20}},
		"cheap, on a full one": {1000, 5 * ms, 0.95, []int{0, 1, 2}},
	} {
		s := newSaver(testSetting(chain(1)))
		s.seen.Load = c.load * s.Cores
		var got []int
		for second := 0; len(got) < len(c.want); second++ {
			now := at(time.Duration(second) * time.Second)
			s.note(&flight{counts: saved.Counts{Read: c.perSecond}})
			if s.due(now, false, 0, false) {
				got = append(got, second)
				s.begin()
				s.store(saved.Checkpoint{Next: s.last.Next + 1, Steps: map[string]saved.Step{}}, Gather{Snapshots: []Snapshot{{}}}, endsNothing)
				s.gathered(now, Gathered{Snapshots: make([][]saved.Chunk, 1), Cost: c.cost})
				s.stored(now, Stored{})
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: checkpoints at the seconds %v, want %v", name, got, c.want)
		}
	}
}

func TestSourcesAreToldOnlyOfWhatIsStored(t *testing.T) {
	s := newSaver(testSetting(chain(1)))
	s.store(saved.Checkpoint{Next: 1}, Gather{}, endsNothing)
	s.stored(zero, Stored{Err: errors.New("the disk is full")})
	s.cancel()
	if told := emitted[Commit](s.setting); len(told) > 0 {
		t.Errorf("told %v", told)
	}
	s.retry(at(time.Second))
	if again := emitted[Store](s.setting); len(again) != 1 {
		t.Fatalf("a write that failed was given up, or repeated %d times", len(again))
	}
	s.stored(zero, Stored{})
	if told := emitted[Commit](s.setting); len(told) != 1 {
		t.Errorf("told %v", told)
	}
}
