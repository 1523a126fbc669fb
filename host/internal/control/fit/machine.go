package fit

import (
	"slices"

	"github.com/weir/weir/planner"
)

// Machine is hosts that together lend more cores than their computer has.
// The first of them speaks for those cores, and so hears of all that runs on any.
type Machine struct {
	Cores float64
	// Hosts is sorted.
	Hosts []string
}

// SetMachines gives the cluster's shared machines, for the next Update. The agent keeps the slice.
func (a *Agent) SetMachines(machines []Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.machines = machines
}

// speakersFor lists the hosts that speak for the machines of any of hosts.
func speakersFor(hosts []string, machines []Machine) (speakers []string) {
	for _, m := range machines {
		if slices.ContainsFunc(hosts, func(host string) bool { return slices.Contains(m.Hosts, host) }) {
			speakers = append(speakers, m.Hosts[0])
		}
	}
	slices.Sort(speakers)
	return speakers
}

// spokenFor returns the machine that a host speaks for, or the zero Machine.
func spokenFor(host string, machines []Machine) Machine {
	for _, m := range machines {
		if m.Hosts[0] == host {
			return m
		}
	}
	return Machine{}
}

// problem lists self and the other hosts of m, of which only the use of the shared cores matters.
func (m Machine) problem(self planner.Host) *planner.Problem {
	if len(m.Hosts) == 0 {
		return &planner.Problem{Hosts: []planner.Host{self}}
	}
	self.Machine = self.Name
	p := &planner.Problem{Hosts: []planner.Host{self}, Machines: map[string]float64{self.Machine: m.Cores}}
	for _, name := range m.Hosts[1:] {
		p.Hosts = append(p.Hosts, planner.Host{Name: name, Machine: self.Machine})
	}
	return p
}
