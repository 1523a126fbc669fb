package planner

import (
	"testing"
	"time"
)

// Reading gets cheaper under load, which frees much CPU and yet hardly moves the fraction of the rate that fits.
func TestSheddingFollowsTheCostOfReading(t *testing.T) {
	app := pipeline("flood", 10_000, 0.001, nil)
	app.Host, app.CPU = "a", 3e-5
	l := newLeader(&Problem{Hosts: oneCoreHosts("a"), Apps: []App{app}}, BARREOptions{Solver: true})
	l.run(3 * time.Second)
	wantNear(t, "the rate kept", l.plan.Apps[0].PlannedRate, 700, 50)
	l.problem.Apps[0].CPU = 3e-6
	l.run(10 * time.Second)
	wantNear(t, "the rate kept with cheaper reading", l.plan.Apps[0].PlannedRate, 970, 50)
}
