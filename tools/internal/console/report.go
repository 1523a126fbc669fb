package console

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/host/status"
)

// shownHosts bounds the hosts named for one stage.
const shownHosts = 6

func table(w io.Writer, rows [][]string) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(t, Plain(strings.Join(row, "\t")))
	}
	return t.Flush()
}

// Report writes a cluster's hosts and applications.
func Report(w io.Writer, r status.Report) error {
	rows := [][]string{{"HOST", "ADDRESS", "STATE", "LOAD", "LENT"}}
	for _, h := range r.Hosts {
		lent := fmt.Sprintf("%.3g", h.CPU)
		if h.Alive && h.Available < 0.9*h.CPU {
			lent += fmt.Sprintf(" (gets %.2g)", h.Available)
		}
		rows = append(rows, []string{h.Name, h.Addr, hostState(h), fmt.Sprintf("%.2f", h.Load), lent})
	}
	if err := table(w, rows); err != nil {
		return err
	}
	if !slices.ContainsFunc(r.Hosts, func(h status.Host) bool { return h.Leader }) {
		fmt.Fprintln(w, "\nThere is no leader: running applications keep their plans, and nothing can be changed.")
	}
	if r.Plan != nil && r.Plan.Bottleneck != "" {
		fmt.Fprintf(w, "\nThe hosts are full: the limit is %s.\n", Plain(r.Plan.Bottleneck))
	}
	if len(r.Apps) == 0 {
		fmt.Fprintln(w, "\nNo application is deployed.")
	}
	for _, app := range worstFirst(r.Apps) {
		fmt.Fprintln(w)
		if err := App(w, app, false); err != nil {
			return err
		}
	}
	return nil
}

func worstFirst(apps []status.App) []status.App {
	order := status.Healths()
	return slices.SortedStableFunc(slices.Values(apps), func(a, b status.App) int {
		return slices.Index(order, b.Health) - slices.Index(order, a.Health)
	})
}

// Troubles has a line for each application that does not do what was asked of it, worst first.
func Troubles(apps []status.App) (lines []string) {
	for _, app := range worstFirst(apps) {
		if !app.Health.AsAsked() {
			lines = append(lines, Indented(fmt.Sprintf("%s: %s: %s", app.Name, app.Health, app.Cause)))
		}
	}
	return lines
}

func hostState(h status.Host) string {
	state := "down"
	if h.Draining {
		state = "draining"
	} else if h.Alive {
		state = "up"
	}
	if h.Leader {
		return state + ", leader"
	} else if h.Voter {
		return state + ", voter"
	}
	return state
}

// Shares writes the largest shares of a stage's work, in the order of the hosts' names.
func Shares(shares map[string]float64) string {
	hosts := slices.SortedFunc(maps.Keys(shares), func(a, b string) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b)) })
	var parts []string
	for _, host := range slices.Sorted(slices.Values(hosts[:min(len(hosts), shownHosts)])) {
		parts = append(parts, host+" "+Percent(shares[host]))
	}
	if len(hosts) > shownHosts {
		parts = append(parts, fmt.Sprintf("%d more", len(hosts)-shownHosts))
	}
	return strings.Join(parts, ", ")
}

// Services writes a cluster's cost table.
func Services(w io.Writer, services []status.Service) error {
	rows := [][]string{{"SERVICE", "MODULE", "HOST", "RECORDS", "CPU/RECORD", "CPU/BATCH", "SELECTIVITY", "BYTES OUT", "USED BY"}}
	for _, s := range services {
		if strings.Contains(s.Name, "/") {
			continue // A stage of the scenario, which weir status shows.
		}
		module := cmp.Or(s.Hash[:min(len(s.Hash), 12)], "built-in")
		if s.Keyed {
			module += " (keyed)"
		} else if s.Stateful {
			module += " (stateful)"
		}
		if len(s.Hosts) == 0 {
			rows = append(rows, []string{s.Name, module, "-", "0", "-", "-", "-", "-", "-"})
		}
		for _, host := range slices.Sorted(maps.Keys(s.Hosts)) {
			c := s.Hosts[host]
			rows = append(rows, []string{
				s.Name, module, host, Count(c.Records), Seconds(c.CPU), Seconds(c.CPUPerBatch), fmt.Sprintf("%.3g", c.Selectivity), fmt.Sprintf("%.0f", c.Bytes),
				cmp.Or(strings.Join(s.Apps, ", "), "-"),
			})
		}
	}
	return table(w, rows)
}
