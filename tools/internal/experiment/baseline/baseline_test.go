package baseline

import (
	"math"
	"testing"
	"time"

	"github.com/weir/weir/planner"
)

// twoHosts can carry 1,100 records a second on the faster host, and 1,000 on the other.
func twoHosts() *planner.Problem {
	return &planner.Problem{
		Hosts: []planner.Host{{Name: "fast", CPU: 1, Speed: 1.1}, {Name: "slow", CPU: 1}},
		Apps:  []planner.App{{Name: "one", Rate: 1000, Stages: []planner.Stage{{Parent: planner.Ingress, CPU: 0.001}}}},
	}
}

func TestWhatEachBaselineSendsToTheFasterHost(t *testing.T) {
	for name, c := range map[string]struct {
		policy        planner.Policy
		before, after float64
	}{
		"none":    {NoHandling(0), 1, 1},
		"reserve": {Reservation(0), 0.88, 0.88},
		"dynamic": {Dynamic(0), 1, 1100.0 / 1600},
		"both":    {DynamicReservation(0), 0.88, 880.0 / 1600},
		"even":    {EvenSplit(0), 0.5, 0.5},
		"frozen":  {Frozen(0), 11.0 / 21, 11.0 / 21},
	} {
		plan := c.policy.Step(planner.Observation{Problem: twoHosts()}).Plan
		check := func(want float64) {
			if r := plan.Apps[0].Routes[0]; r.Hosts[0] != "fast" || math.Abs(r.Share-want) > 1e-6 {
				t.Errorf("%s has the routes %v, want %v on the faster host", name, plan.Apps[0].Routes, want)
			}
		}
		check(c.before)
		for step := range 10 {
			span := 50 * time.Millisecond
			d := c.policy.Step(planner.Observation{
				Now: time.Duration(step+1) * span, Problem: twoHosts(), Arrivals: []planner.Arrivals{{App: "one", Records: 80, Span: span}},
			})
			if d.Plan != nil {
				plan = d.Plan
			}
		}
		check(c.after)
	}
}

func TestEvenRoutesSplitEveryStageEvenly(t *testing.T) {
	replicas := [][]string{{"a", "b"}, {"c", "d", "e"}, {"f", "g", "h", "i"}}
	shares := map[string]float64{}
	for _, r := range evenRoutes(replicas) {
		for _, host := range r.Hosts {
			shares[host] += r.Share
		}
	}
	for _, hosts := range replicas {
		for _, host := range hosts {
			if math.Abs(shares[host]*float64(len(hosts))-1) > 1e-12 {
				t.Errorf("%s gets %v of its stage", host, shares[host])
			}
		}
	}
}
