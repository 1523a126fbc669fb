package scenario

import (
	"cmp"
	"slices"

	"github.com/weir/weir/planner"
)

// ChooseHomes leaves each serial stage one host, and gives each keyed one a home, as a cluster would: beside the stateful
// stage that feeds it, or else where there are fewest applications for each core, its ingress first.
func ChooseHomes(p *planner.Problem) {
	apps := map[string]float64{}
	for _, app := range p.Apps {
		apps[app.Host]++
	}
	for _, app := range p.Apps {
		near := make([]string, len(app.Stages)) // the last home on the way to each stage
		for s := range app.Stages {
			stage := &app.Stages[s]
			if stage.Parent != planner.Ingress {
				near[s] = near[stage.Parent]
			}
			switch {
			case stage.Keyed != nil && stage.Keyed.Home != "":
				near[s] = stage.Keyed.Home
			case stage.Keyed == nil && !stage.Serial:
				continue
			case !slices.Contains(stage.Hosts, near[s]):
				near[s] = leastCrowded(p.Hosts, stage.Hosts, app.Host, apps)
				if app.Host == "" {
					apps[near[s]]++ // It may as well enter there.
				}
			}
			if stage.Keyed != nil {
				stage.Keyed.Home = near[s]
			} else {
				stage.Hosts = []string{near[s]}
			}
		}
	}
}

// leastCrowded chooses among the allowed hosts, of which there is at least one.
func leastCrowded(hosts []planner.Host, allowed []string, ingress string, apps map[string]float64) string {
	visitor := func(h planner.Host) float64 {
		if h.Name == ingress {
			return 0
		}
		return 1
	}
	crowding := func(h planner.Host) float64 { return (apps[h.Name] + visitor(h)) / h.CPU }
	candidates := hosts
	if len(allowed) < len(hosts) {
		open := make(map[string]bool, len(allowed))
		for _, name := range allowed {
			open[name] = true
		}
		candidates = slices.DeleteFunc(slices.Clone(hosts), func(h planner.Host) bool { return !open[h.Name] })
	}
	return slices.MinFunc(candidates, func(a, b planner.Host) int {
		return cmp.Or(cmp.Compare(crowding(a), crowding(b)), cmp.Compare(visitor(a), visitor(b)), cmp.Compare(b.Speed, a.Speed))
	}).Name
}
