package baseline

import (
	"slices"

	"github.com/weir/weir/planner"
)

func even(p *planner.Problem) (*planner.Plan, error) {
	var everywhere []string
	for _, h := range p.Hosts {
		everywhere = append(everywhere, h.Name)
	}
	plan := new(planner.Plan)
	for _, app := range p.Apps {
		replicas := make([][]string, len(app.Stages))
		for s, stage := range app.Stages {
			replicas[s] = slices.DeleteFunc(slices.Clone(everywhere), func(h string) bool {
				return stage.Hosts != nil && !slices.Contains(stage.Hosts, h)
			})
		}
		plan.Apps = append(plan.Apps, planner.AppPlan{Name: app.Name, Routes: evenRoutes(replicas)})
	}
	return planner.Assess(p, plan)
}

// evenRoutes lays each stage's replicas out in equal parts of the line from 0 to 1, and
// makes a route of each piece between two cuts. Stages with the same replicas stay together.
func evenRoutes(replicas [][]string) []planner.Route {
	cuts := []float64{0, 1}
	for _, hosts := range replicas {
		if len(hosts) == 0 {
			return nil
		}
		for i := range hosts {
			cuts = append(cuts, float64(i)/float64(len(hosts)))
		}
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	routes := make([]planner.Route, len(cuts)-1)
	for i := range routes {
		routes[i].Share = cuts[i+1] - cuts[i]
		for _, hosts := range replicas {
			routes[i].Hosts = append(routes[i].Hosts, hosts[int((cuts[i]+cuts[i+1])/2*float64(len(hosts)))])
		}
	}
	return routes
}
