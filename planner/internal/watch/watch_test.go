package watch

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

const span = 0.05

// feed returns the numbers of the reports at which a change was seen.
func feed(r *Rate, random *rand.Rand, rate, clump float64, reports int) (changes []int) {
	for i := range reports {
		if r.Add(clump*distuv.Poisson{Lambda: rate * span / clump, Src: random}.Rand(), span) > 0 {
			changes = append(changes, i+1)
		}
	}
	return changes
}

func TestBurstIsSeenWithinTwoReports(t *testing.T) {
	const trials = 1000
	random, prompt := rand.New(rand.NewPCG(1, 1)), 0
	for range trials {
		r := NewRate(1000)
		feed(r, random, 1000, 1, 100)
		if changes := feed(r, random, 1800, 1, 20); len(changes) > 0 && changes[0] <= 2 {
			prompt++
		}
		if math.Abs(r.Value()/1800-1) > 0.12 {
			t.Errorf("the estimate is %v a second later", r.Value())
		}
	}
	if t.Logf("%d of %d", prompt, trials); prompt < trials*95/100 {
		t.Errorf("only %d of %d bursts were seen within 100 ms", prompt, trials)
	}
}

func TestSteadyNoiseIsRarelyAChange(t *testing.T) {
	const hour = int(3600 / span)
	for _, c := range []struct{ rate, clump float64 }{{2, 1}, {50, 1}, {1000, 1}, {1e6, 1}, {1000, 20}, {1e4, 500}} {
		r, random := NewRate(c.rate), rand.New(rand.NewPCG(2, 2))
		feed(r, random, c.rate, c.clump, 200)
		changes := len(feed(r, random, c.rate, c.clump, hour))
		if t.Logf("%+v: %d", c, changes); changes > 12 {
			t.Errorf("%d changes in an hour at %+v", changes, c)
		}
	}
}

// A sender that posts a large batch once a second has a steady rate too.
func TestPeriodicBatchesAreOneRate(t *testing.T) {
	r, changes := NewRate(0), 0
	for i := range 1200 {
		records := 0.0
		if i%20 == 0 {
			records = 1000
		}
		if r.Add(records, span) > 0 && i > 200 {
			changes++
		}
	}
	if changes > 0 || math.Abs(r.Value()/1000-1) > 0.25 {
		t.Errorf("%d changes, and an estimate of %v", changes, r.Value())
	}
}

func TestLevelSmoothsNoiseAndFollowsSteps(t *testing.T) {
	l := NewLevel(1)
	if l.Read(1.5) || l.Read(0.9) || l.Read(1.5) || l.Read(1.5) || l.Value != 1 {
		t.Error("it jumped on noise")
	}
	if !l.Read(1.5) || !l.Read(0.5) || l.Value != 0.5 {
		t.Error("it missed a step")
	}
	l.Settle(settling / youth)
	l.Read(0.6)
	if l.Settle(settling); l.Value < 0.55 || l.Value > 0.59 {
		t.Errorf("it settled to %v", l.Value)
	}
}

func TestAYoungLevelFollowsClosely(t *testing.T) {
	old, young := NewLevel(1), NewLevel(1)
	old.Settle(60)
	for _, l := range []*Level{&old, &young} {
		l.Read(0.8)
		l.Settle(0.25)
	}
	if old.Value < 0.98 || young.Value > 0.81 {
		t.Errorf("the old level is at %v, and the young one at %v", old.Value, young.Value)
	}
}
