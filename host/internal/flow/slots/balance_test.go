package slots

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/keyed"
)

// scale is a balance whose moves happen at once. All slots begin on a, with the same load and bytes.
type scale struct {
	balance
	now     time.Time
	records [keyed.Slots]int
	sizes   Sizes
}

func newScale(slotBytes int64) *scale {
	s := &scale{now: time.Unix(1, 0)}
	for slot := range keyed.Slots {
		s.goal[slot] = "a"
		s.records[slot] = 10
		s.sizes[slot].Bytes = slotBytes
	}
	return s
}

// run is a quarter of a second of one core with these shares for a, b and so on. It returns the slots that moved.
func (s *scale) run(behind bool, fractions ...float64) (moved int) {
	var shares []message.Share
	for i, fraction := range fractions {
		shares = append(shares, message.Share{Host: string(rune('a' + i)), Fraction: fraction})
	}
	s.now = s.now.Add(reviewEvery)
	s.note(&s.records, behind)
	s.spent = reviewEvery
	before := s.goal
	s.review(s.now, shares, before, &s.sizes)
	for slot := range before {
		if before[slot] != s.goal[slot] {
			moved++
		}
	}
	return moved
}

func (s *scale) loadOf(host string) (load float64) {
	for slot := range s.goal {
		if s.goal[slot] == host {
			load += s.load(uint8(slot))
		}
	}
	return load
}

func TestSharesAreMetByLoadAndSmallChangesMoveNothing(t *testing.T) {
	s := newScale(1000)
	for slot := range s.records {
		s.records[slot] = 10 + 10*(slot%50)
	}
	s.run(true, 0.5, 0.3, 0.2)
	for host, want := range map[string]float64{"a": 0.5, "b": 0.3, "c": 0.2} {
		if got := s.loadOf(host); math.Abs(got-want) > 0.015 {
			t.Errorf("%s has %.3f of the load, want %v", host, got, want)
		}
	}
	if moved := s.run(true, 0.49, 0.31, 0.2); moved > 0 {
		t.Errorf("%d slots moved for a hundredth", moved)
	}
}

func TestTheSlotsThatMoveAreThoseWithLeastState(t *testing.T) {
	s := newScale(1000)
	for slot := 0; slot < keyed.Slots; slot += 2 {
		s.sizes[slot].Bytes = 1 << 20
	}
	s.run(true, 0.6, 0.4)
	for slot := 0; slot < keyed.Slots; slot += 2 {
		if s.goal[slot] != "a" {
			t.Fatalf("the large slot %d moved", slot)
		}
	}
}

func TestAStageThatKeepsUpFollowsADriftOfLoadOnlyOnceThatHasPaid(t *testing.T) {
	for slotBytes, want := range map[int64][2]int{1000: {1, 5}, 4 << 20: {20, 200}} {
		s, reviews := newScale(slotBytes), 1
		if s.run(false, 0.5, 0.5) == 0 {
			t.Error("a new plan was not followed")
		}
		for slot, host := range s.goal {
			if host == "a" {
				s.records[slot] *= 4
			}
		}
		for s.run(false, 0.5, 0.5) == 0 && reviews < 1000 {
			reviews++
		}
		if reviews < want[0] || reviews > want[1] {
			t.Errorf("slots of %d bytes moved at review %d, want %v", slotBytes, reviews, want)
		}
	}
}

func TestChanceIsNotTakenForLoad(t *testing.T) {
	s, random := newScale(1000), rand.New(rand.NewPCG(1, 1))
	clear(s.records[:])
	for range 500 {
		s.records[random.IntN(keyed.Slots)]++
	}
	if moved := s.run(true, 0.5, 0.5); moved < 110 || moved > 135 {
		t.Errorf("%d slots moved for half of an even load", moved)
	}
}

func TestAHostThatMayHoldNoSlotsIsLeftAtOnce(t *testing.T) {
	s := newScale(4 << 20)
	s.run(true, 0.4, 0.3, 0.3)
	if s.run(false, 0, 0); s.loadOf("c") > 0 {
		t.Error("slots stayed")
	}
	if moved := s.run(true, 0, 0); moved > 0 {
		t.Errorf("with no plan, %d slots moved", moved)
	}
}

func TestAHotSlotGetsTheLargestShareToItself(t *testing.T) {
	s := newScale(1000)
	s.records[7] = 4000
	s.run(true, 0.15, 0.6, 0.25)
	if s.goal[7] != "b" || s.loadOf("b") > s.load(7)*1.05 {
		t.Errorf("it is on %s, and b has %.2f of the load", s.goal[7], s.loadOf("b"))
	}
	if moved := s.run(true, 0.15, 0.6, 0.25); moved > 0 {
		t.Errorf("%d slots moved again", moved)
	}
}

func TestAnOverfullHostGivesUpStateAtOnceWhateverItsShare(t *testing.T) {
	s := newScale(4 << 20)
	s.room = s.sizes.total().Memory() * 6 / 10
	s.run(false, 1, 0)
	if load := s.loadOf("a"); load > 0.6 || load < 0.55 {
		t.Errorf("a has %.2f of the state", load)
	}
	if moved := s.run(true, 1, 0); moved > 0 {
		t.Errorf("%d slots moved again", moved)
	}
}
