package control

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/fit"
)

// sharedMachines finds the machines whose live hosts together lend more cores than there are.
func sharedMachines(members []catalog.Member) (shared []fit.Machine) {
	machines, lent := map[string]fit.Machine{}, map[string]float64{}
	for _, m := range members {
		if m.Alive && m.CPU > 0 {
			machines[m.Machine] = fit.Machine{Cores: float64(m.Cores), Hosts: append(machines[m.Machine].Hosts, m.Name)}
			lent[m.Machine] += m.CPU
		}
	}
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		if m := machines[name]; len(m.Hosts) > 1 && lent[name] > m.Cores {
			slices.Sort(m.Hosts)
			shared = append(shared, m)
		}
	}
	return shared
}

// guarantee returns a warning when FIT cannot prove its usual bound, and again each time the error doubles.
func (t *tracked) guarantee(bound float64) (warning string) {
	switch {
	case bound == 0:
		t.fitError = 0
	case bound > max(fit.ErrorBound, 2*t.fitError):
		t.fitError = bound
		return fmt.Sprintf("too many applications compete for FIT's table: their shares are now within %.1f%% of the best, not %.0f%%",
			100*bound, 100*fit.ErrorBound)
	}
	return ""
}
