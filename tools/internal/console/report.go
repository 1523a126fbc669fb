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
	for _, app := range r.Apps {
		fmt.Fprintf(w, "\n%s\n", Summary(app))
		if err := stages(w, app); err != nil {
			return err
		}
	}
	return nil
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

// Summary says how an application is doing, in a line and perhaps some notes.
func Summary(app status.App) string {
	var late int64
	for _, stage := range app.Stages {
		late += stage.Late
	}
	text := fmt.Sprintf("%s: %s; read %s, wrote %s", app.Name, app.State, Count(app.Read), Count(app.Written))
	for _, other := range []struct {
		verb string
		n    int64
	}{{"shed", app.Shed}, {"shed at splits", app.ShedAtSplits}, {"missed", app.Missed}, {"lost upstream", app.Lost}, {"rejected", app.Rejected}, {"late", late}} {
		if other.n > 0 {
			text += fmt.Sprintf(", %s %s", other.verb, Count(other.n))
		}
	}
	if app.Stopped {
		text += "; stopped before its input ended"
	}
	if app.State == status.Running {
		text += "; " + Rate(app.Rate)
	}
	if app.Latency.Count > 0 {
		text += fmt.Sprintf("; latency %s, p99 %s", Seconds(app.Latency.Mean), Seconds(app.Latency.P99))
	}
	for _, note := range [][2]string{{"error: ", app.Error}, {"waiting for ", app.Waiting}, {"rejected records: ", app.RejectedFile}} {
		if note[1] != "" {
			text += "\n" + note[0] + note[1]
		}
	}
	if app.Shedding {
		text += "\nshedding to hold a latency of " + Seconds(app.Target)
	}
	return Indented(text)
}

func stages(w io.Writer, app status.App) error {
	if len(app.Stages) == 0 {
		return nil
	}
	rows := [][]string{{"  STAGE", "IN", "OUT", "CPU/RECORD", "HOSTS"}}
	for _, s := range app.Stages {
		shares := s.Shares
		if len(shares) == 0 || app.State != status.Running {
			shares = map[string]float64{}
			for host, records := range s.Hosts {
				shares[host] = float64(records) / float64(max(1, s.In))
			}
		}
		rows = append(rows, []string{"  " + s.Service, Count(s.In), Count(s.Out), Seconds(s.CPU), Shares(shares)})
	}
	return table(w, rows)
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
		if s.Stateful {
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
