package cpushare

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const turnCPU = 2 * time.Millisecond

// claim is a flow that always has work between two moments. Its work takes virtual time.
type claim struct {
	class       int
	weight      float64
	from, until time.Duration
	// turn is the CPU of each turn. Default: turnCPU.
	turn time.Duration
}

// compete returns the cores that each claim got in the last half of span.
func compete(t *testing.T, cores float64, span time.Duration, claims ...claim) []float64 {
	t.Helper()
	got := make([]float64, len(claims))
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		pool, began := NewPool(cores, []float64{100, 1}), time.Now()
		var running sync.WaitGroup
		for i, c := range claims {
			running.Go(func() {
				account, turn := pool.NewAccount(), max(c.turn, turnCPU)
				account.Claim(c.class, c.weight)
				account.SetPatient(c.class == 1)
				time.Sleep(c.from)
				account.Acquire(t.Context())
				for time.Since(began) < span && (c.until == 0 || time.Since(began) < c.until) {
					if time.Sleep(turn); time.Since(began) > span/2 {
						got[i] += 2 * turn.Seconds() / span.Seconds()
					}
					account.Yield(t.Context(), turn)
				}
				account.Release(0)
			})
		}
		running.Wait()
	})
	return got
}

func TestDivision(t *testing.T) {
	const span = 20 * time.Second
	for name, c := range map[string]struct {
		cores  float64
		claims []claim
		want   []float64
	}{
		"a host keeps to what it lends": {0.25, []claim{{weight: 1}}, []float64{0.25}},
		"patient work gets all of that": {0.25, []claim{{class: 1, weight: 1}}, []float64{0.25}},
		"weights divide it":             {0.5, []claim{{weight: 1}, {weight: 4}}, []float64{0.1, 0.4}},
		"a tiny weight is not starved":  {1, []claim{{weight: 0.01}, {weight: 0.99}}, []float64{0.01, 0.99}},
		"long turns gain nothing":       {0.5, []claim{{weight: 1, turn: 20 * time.Millisecond}, {weight: 1}}, []float64{0.25, 0.25}},
		"the first class comes first":   {1, []claim{{class: 1, weight: 50}, {weight: 0.1}}, []float64{1.0 / 101, 100.0 / 101}},
		"what one leaves, others take":  {0.5, []claim{{weight: 9, until: span / 4}, {class: 1, weight: 0.001}}, []float64{0, 0.5}},
		"idleness earns no credit":      {0.5, []claim{{weight: 1, from: span / 2}, {weight: 1}}, []float64{0.25, 0.25}},
		"nor does an idle class":        {1, []claim{{class: 1, weight: 1, from: span / 2}, {weight: 1}}, []float64{0.011, 0.989}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, got := range compete(t, c.cores, span, c.claims...) {
				if math.Abs(got-c.want[i]) > 0.05*c.want[i] {
					t.Errorf("claim %d got %.4f cores, want %.4f", i, got, c.want[i])
				}
			}
		})
	}
}

func TestDebtDelaysTheNextTurnUnlessItIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, began := NewPool(0.5, []float64{1}), time.Now()
		account := pool.NewAccount()
		pool.Charge(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		account.Acquire(ctx)
		account.Release(0)
		cancelled := time.Since(began)
		account.Acquire(t.Context())
		account.Release(0)
		if paid := time.Since(began); cancelled != time.Second || paid.Round(time.Millisecond) != 2*time.Second || pool.busy != 0 {
			t.Errorf("gave up after %v, got a turn after %v, and left %d running", cancelled, paid, pool.busy)
		}
	})
}

func TestContentionLowersWhatIsAvailableForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(1, []float64{1})
		pool.Usage()
		pool.Ran(time.Second, 4*time.Second)
		if got := pool.Usage().Available; math.Abs(got-0.25) > 0.02 {
			t.Errorf("%v cores while three quarters went to others", got)
		}
		time.Sleep(10 * gaugeSpan)
		if got := pool.Usage().Available; got < 0.99 {
			t.Errorf("%v cores after a rest", got)
		}
	})
}

func TestShortTurnsComeInRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const turn, turns = 200 * time.Microsecond, 1000
		account, naps := NewPool(0.2, []float64{1}).NewAccount(), 0
		account.Acquire(t.Context())
		for range turns {
			time.Sleep(turn)
			before := time.Now()
			account.Yield(t.Context(), turn)
			if time.Since(before) > 0 {
				naps++
			}
		}
		account.Release(0)
		if naps == 0 || naps > turns/10 {
			t.Errorf("%d turns took %d naps", turns, naps)
		}
	})
}

func TestPatientWorkWakesSeldomAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(0.2, []float64{100, 1})
		patient, other := pool.NewAccount(), pool.NewAccount()
		patient.SetPatient(true)
		patient.Acquire(t.Context())
		wakings := 0
		for range 100 {
			before := time.Now()
			patient.Yield(t.Context(), time.Millisecond)
			if time.Since(before) > 0 {
				wakings++
			}
		}
		if wakings > 14 {
			t.Errorf("100 ms of work took %d wakings", wakings)
		}
		go func() {
			patient.Yield(t.Context(), pool.tokens+time.Millisecond)
			patient.Release(0)
		}()
		synctest.Wait()
		before := time.Now()
		other.Acquire(t.Context())
		other.Release(0)
		if waited := time.Since(before); waited > prompt.nap {
			t.Errorf("other work waited %v", waited)
		}
		time.Sleep(time.Second)
	})
}
