package flow

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/internal/sampling"
)

// A rig carries capacity records a second at the cost dear.
const dear, capacity = 400 * time.Microsecond, 2500

// overload goes from calm to a load, with the plan that a leader would send, and returns when it began.
func (r *rig) overload(load float64, span time.Duration) (began time.Duration) {
	r.run(capacity/2, time.Second)
	began = r.run(load*capacity, 200*ms)
	r.plan(load*capacity, 1/load)
	r.run(load*capacity, span-200*ms)
	return began
}

// calm wants shedding to end, and all that comes later delivered.
func (r *rig) calm() {
	r.t.Helper()
	r.plan(capacity/2, 1)
	r.run(capacity/2, 2*time.Second+3*r.app.Shed.Latency)
	before := r.Report(at(r.now)).App
	r.run(capacity/2, time.Second)
	r.run(0, time.Second)
	if app := r.Report(at(r.now)).App; before.Shedding || app.Shed != before.Shed || app.Read != app.Shed+int64(len(r.delivered[0])) {
		r.t.Errorf("shedding: %v; read %d, shed %d and then %d, delivered %d", before.Shedding, app.Read, before.Shed, app.Shed, len(r.delivered[0]))
	}
	if !slices.IsSortedFunc(r.delivered[0], func(a, b delivery) int { return a.number - b.number }) {
		r.t.Error("the records are out of order")
	}
}

func (r *rig) weighed(is func(number int) bool) (came, kept int, weights float64) {
	for number := range r.due {
		if is(number) {
			came++
		}
	}
	for _, d := range r.delivered[0] {
		if is(d.number) {
			kept++
			weights += d.weight
		}
	}
	return came, kept, weights
}

func TestTheTargetHolds(t *testing.T) {
	for _, by := range [][]string{nil, {"key"}} {
		for _, target := range []time.Duration{100 * ms, 500 * ms, 2 * time.Second} {
			for _, load := range []float64{1.5, 10} {
				t.Run(fmt.Sprint(by, target, load), func(t *testing.T) {
					t.Parallel()
					r := newRig(t, deployment.Shed{Latency: target, By: by}, dear)
					r.classOf = func(int) sampling.Class { return sampling.Class(r.random.ExpFloat64()*50) << 8 }
					began := r.overload(load, 3*time.Second+5*target)
					r.holds(began+time.Second+3*target, 0, 0.97)
					r.calm()
					if came, _, weights := r.weighed(func(int) bool { return true }); math.Abs(weights/float64(came)-1) > 0.01 {
						t.Errorf("%d records are counted as %.0f", came, weights)
					}
				})
			}
		}
	}
}

func TestProtectedRecordsGoOnlyIfTheyAloneDoNotFit(t *testing.T) {
	for every, fit := range map[int]bool{1000: true, 13: true, 5: false} {
		t.Run(fmt.Sprint("1 in ", every), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, deployment.Shed{Latency: 300 * ms, Protect: "alarm"}, dear)
			alarm := func(number int) bool { return number%every == 0 }
			r.classOf = func(number int) sampling.Class {
				if alarm(number) {
					return sampling.Protected
				}
				return 0
			}
			r.holds(r.overload(10, 7*time.Second)+4*time.Second, 0, 0.97)
			if told := r.Report(at(r.now)).App.SheddingProtected; told == fit {
				t.Errorf("the status says that protected records are shed: %v", told)
			}
			r.calm()
			came, kept, weights := r.weighed(alarm)
			if fit != (kept == came) || math.Abs(weights/float64(came)-1) > 0.01 || !fit && kept < len(r.delivered[0])*2/3 {
				t.Errorf("%d of %d protected records are among the %d delivered, and count as %.0f", kept, came, len(r.delivered[0]), weights)
			}
		})
	}
}

func TestAStallShedsNoProtectedRecord(t *testing.T) {
	r := newRig(t, deployment.Shed{Latency: 100 * ms, Protect: "alarm"}, dear)
	r.classOf = func(number int) sampling.Class { return sampling.Class(1 - min(1, number%100)) }
	r.overload(10, 2*time.Second)
	r.perBatch = 3 * time.Second
	r.run(10*capacity, 100*ms)
	r.perBatch = 0
	r.run(10*capacity, 5*time.Second)
	r.calm()
	if came, kept, _ := r.weighed(func(number int) bool { return number%100 == 0 }); kept != came {
		t.Errorf("%d of %d protected records were delivered", kept, came)
	}
}

func TestByLeavesNoKeyOutAndCutsTheWorstError(t *testing.T) {
	const keys = 1000
	worst := func(by ...string) (missing int, worst float64) {
		r := newRig(t, deployment.Shed{Latency: 300 * ms, By: by}, dear)
		keyOf := func(number int) int { // about Zipf's distribution
			return int(math.Pow(keys+1, (sampling.Class(number)<<8).Draw(1))) - 1
		}
		r.classOf = func(number int) sampling.Class { return sampling.Class(keyOf(number)) << 8 }
		r.run(10*capacity, 200*ms)
		r.plan(10*capacity, 0.1)
		r.holds(r.run(10*capacity, 10*time.Second)+4*time.Second, 0, 0.97)
		r.run(0, time.Second)
		var came, counted [keys]float64
		for number := range r.due {
			came[keyOf(number)]++
		}
		for _, d := range r.delivered[0] {
			counted[keyOf(d.number)] += d.weight
		}
		for key := range keys {
			worst = max(worst, math.Abs(counted[key]/came[key]-1))
			if counted[key] == 0 {
				missing++
			}
		}
		t.Logf("by %v: %d keys are missing, and the worst is off by %.0f%%", by, missing, 100*worst)
		return missing, worst
	}
	_, atRandom := worst()
	if missing, byKey := worst("key"); missing > 0 || byKey > atRandom/5 {
		t.Error("that is not a fifth of the error, with every key")
	}
}

func TestRecordsAreDroppedUnreadWhereReadingIsTheWork(t *testing.T) {
	const cheap = 5 * time.Microsecond
	r := newRig(t, deployment.Shed{Latency: 100 * ms}, cheap)
	r.parse = cheap
	r.skip = cheap / 25
	r.run(10_000, time.Second)
	r.holds(r.run(500_000, 5*time.Second)+3*time.Second, 0, 0.3)
}

func TestABranchThatIsNearlyFreeIsSparedTheTrimming(t *testing.T) {
	r := newRig(t, deployment.Shed{Latency: 300 * ms}, dear/1000, dear)
	r.run(capacity/2, time.Second)
	// The plan is a third too generous to the dear branch.
	r.plan(10*capacity, 1, 0.13)
	r.holds(r.run(10*capacity, 10*time.Second)+6*time.Second, 2, 0.95)
	r.run(0, time.Second)
	if len(r.delivered[0]) != len(r.due) {
		t.Errorf("the cheap branch got %d of %d records", len(r.delivered[0]), len(r.due))
	}
}

func TestARationedFlowKeepsToItsShareWithoutWaitingForIt(t *testing.T) {
	for _, allowed := range []float64{3, 40, 1000} {
		r := newRig(t, deployment.Shed{Latency: 500 * ms}, dear)
		r.run(1, time.Second)
		r.plan(capacity, allowed/capacity)
		r.allotment.rationed = true
		began := r.run(capacity, 10*time.Second)
		latency, cores := r.since(began, 0)
		if rate := cores * capacity; latency > 1 || rate > allowed || rate < 0.85*allowed {
			t.Errorf("%.1f records a second are kept of a share of %v, in %.2f targets", rate, allowed, latency)
		}
	}
}
