package console

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/host/status"
)

// shownRejections are the latest that an application's details quote.
const shownRejections = 3

// Summary says how an application is doing, in a line and perhaps some notes.
func Summary(app status.App) string {
	text := app.Name + ": " + condition(app)
	if app.Counted() {
		text += "; " + counts(app)
	}
	if app.Health == status.Unknown && app.Counted() {
		text += ", as of " + app.Heard.Local().Format(time.TimeOnly)
	}
	if app.Stopped {
		text += "; stopped before its input ended"
	}
	if app.State == status.Running && app.Health != status.Unknown {
		text += "; " + Rate(app.Rate)
	}
	if app.Latency.Count > 0 {
		text += "; latency "
		if app.State == status.Running && app.Recent.Latency > 0 {
			text += Seconds(app.Recent.Latency) + " lately, "
		}
		text += fmt.Sprintf("%s since the start, p99 %s", Seconds(app.Latency.Mean), Seconds(app.Latency.P99))
	}
	for _, note := range notes(app) {
		text += "\n" + note
	}
	return Indented(text)
}

func condition(app status.App) string {
	switch {
	case app.State != status.Running || app.Health == status.Healthy || app.Health == "":
		return string(app.State)
	case app.Health == status.Behind && app.Lag >= 1:
		return fmt.Sprintf("behind by %.0f s", app.Lag)
	case app.Health == status.Stalled && app.Lag >= 1:
		return fmt.Sprintf("stalled for %.0f s", app.Lag)
	case app.Health == status.Shedding:
		return fmt.Sprintf("shedding %s to hold a latency of %s", Percent(app.Recent.Shed), Seconds(app.Target))
	}
	return string(app.Health)
}

func counts(app status.App) string {
	var late int64
	for _, stage := range app.Stages {
		late += stage.Late
	}
	text := fmt.Sprintf("read %s, wrote %s", Count(app.Read), Count(app.Written))
	for _, other := range []struct {
		verb string
		n    int64
	}{{"shed", app.Shed}, {"shed at splits", app.ShedAtSplits}, {"missed", app.Missed}, {"lost upstream", app.Lost}, {"rejected", app.Rejected}, {"late", late}} {
		if other.n > 0 {
			text += fmt.Sprintf(", %s %s", other.verb, Count(other.n))
		}
	}
	return text
}

func notes(app status.App) (lines []string) {
	switch {
	case app.Error != "":
		lines = append(lines, "error: "+app.Error)
	case app.Cause != "" && app.State == status.Running:
		lines = append(lines, "cause: "+app.Cause)
	case app.Waiting != "":
		lines = append(lines, "waiting for "+app.Waiting)
	}
	if app.RejectedFile != "" {
		lines = append(lines, "rejected records: "+app.RejectedFile)
	}
	for i, stage := range app.Stages {
		if stage.Window != nil {
			lines = append(lines, fmt.Sprintf("stage %d %s", i+1, window(*stage.Window)))
		}
		if k := stage.Keyed; k != nil && k.HotShare > 0 {
			lines = append(lines, fmt.Sprintf("stage %d: %s has %s of the records, which no plan can spread", i+1, cmp.Or(k.HotKey, "one key"), Percent(k.HotShare)))
		}
	}
	return lines
}

func window(w status.Window) string {
	text := "closes its next window at the event time " + w.Due.Format(time.RFC3339Nano)
	if !w.Reached.IsZero() {
		text += ", and is at " + w.Reached.Format(time.RFC3339Nano)
	}
	if w.Input != "" && w.Silent >= 1 {
		text += fmt.Sprintf("; %s has been silent for %.0f s", w.Input, w.Silent)
	}
	return text
}

// custody says whose an application is, and what it would outlive.
func custody(app status.App) string {
	var parts []string
	if app.Owner != "" {
		parts = append(parts, "owned by "+app.Owner)
	}
	switch hosts := strings.Join(app.Ingress, ", "); {
	case app.State != status.Running:
	case app.Copies == 1 && app.Stays != "":
		parts = append(parts, fmt.Sprintf("only one copy, on %s (%s)", hosts, app.Stays))
	case app.Copies == 1:
		parts = append(parts, "only one copy, on "+hosts)
	case len(app.Standbys) > 0:
		parts = append(parts, fmt.Sprintf("enters at %s, with copies on %s", hosts, strings.Join(app.Standbys, ", ")))
	}
	return strings.Join(parts, "; ")
}

// App writes an application's summary and its stages. In full it adds the sources, the sinks, keyed state and the latest rejections.
func App(w io.Writer, app status.App, full bool) error {
	fmt.Fprintln(w, Summary(app))
	if text := custody(app); text != "" {
		fmt.Fprintln(w, "    "+Indented(text))
	}
	t := tree{app: app, full: full}
	if full && len(app.Input.From) > 0 {
		t.add("", "from "+strings.Join(app.Input.From, ", "), "", Count(app.Read), "", strings.Join(app.Ingress, ", "), app.Input.Activity)
	}
	t.addBelow(-1, "")
	if len(t.rows) == 0 {
		return nil
	}
	err := table(w, append([][]string{{"  #", "STAGE", "IN", "OUT", "RATE", "CPU/RECORD", "HOSTS"}}, t.rows...))
	if full {
		details(w, app)
	}
	return err
}

// tree lists steps depth first. What follows a split is indented.
type tree struct {
	app  status.App
	full bool
	rows [][]string
}

func (t *tree) add(number, name, in, out, cpu, hosts string, a status.Activity) {
	rate := "-"
	if t.app.State == status.Running && t.app.Health != status.Unknown {
		rate = Rate(a.Rate)
	}
	if cpu == "" && a.Rate > 0 {
		cpu = Seconds(a.Load / a.Rate)
	}
	if a.Bottleneck && (t.full || t.app.Health != status.Healthy) {
		hosts += "  <- bottleneck"
	}
	t.rows = append(t.rows, []string{"  " + number, strings.ReplaceAll(name, "\n", `\n`), cmp.Or(in, "-"), cmp.Or(out, "-"), rate, cmp.Or(cpu, "-"), hosts})
}

func (t *tree) addBelow(parent int, indent string) {
	var stages []int
	var sinks []status.Sink
	for i, stage := range t.app.Stages {
		if stage.Parent == parent {
			stages = append(stages, i)
		}
	}
	for _, sink := range t.app.Sinks {
		if sink.Parent == parent {
			sinks = append(sinks, sink)
		}
	}
	first := indent
	if len(stages)+len(sinks) > 1 {
		first += "+ "
		indent += "  "
	}
	for _, i := range stages {
		s := t.app.Stages[i]
		t.add(strconv.Itoa(i+1), first+s.Service, Count(s.In), Count(s.Out), Seconds(s.CPU), Shares(sharesOf(t.app, s)), s.Activity)
		t.addBelow(i, indent)
	}
	for _, sink := range sinks {
		if t.full {
			t.add("", first+"to "+sink.To, Count(sink.Written), "", "", sink.Host, sink.Activity)
		}
	}
}

// sharesOf returns the planned shares while an application runs, and afterwards what each host really took.
func sharesOf(app status.App, s status.Stage) map[string]float64 {
	shares := map[string]float64{}
	switch {
	case s.Keyed != nil && len(s.Keyed.Slots) > 0:
		all := 0
		for _, slots := range s.Keyed.Slots {
			all += slots
		}
		for host, slots := range s.Keyed.Slots {
			shares[host] = float64(slots) / float64(max(1, all))
		}
	case len(s.Shares) > 0 && app.State == status.Running:
		return s.Shares
	default:
		for host, records := range s.Hosts {
			shares[host] = float64(records) / float64(max(1, s.In))
		}
	}
	return shares
}

func details(w io.Writer, app status.App) {
	line := func(format string, args ...any) { fmt.Fprintln(w, "  "+Indented(fmt.Sprintf(format, args...))) }
	if app.Held+app.Backlog > 0 {
		line("records held: %s; known to wait at the sources: %s", Count(app.Held), Count(app.Backlog))
	}
	for i, stage := range app.Stages {
		k := stage.Keyed
		if k == nil {
			continue
		}
		line("stage %d: keys: %s, in %s; moves: %s; slots on their way: %d", i+1, Count(k.Keys), Size(k.Bytes), Count(k.Moves), k.Moving)
		for _, m := range k.RecentMoves {
			line("  %s moved %s from %s to %s", m.Time.Local().Format(time.TimeOnly), Size(m.Bytes), m.From, m.To)
		}
	}
	for _, r := range app.RecentRejected[max(0, len(app.RecentRejected)-shownRejections):] {
		record := r.Record
		if r.Size > 0 {
			record += fmt.Sprintf("… (cut, of %s)", Size(int64(r.Size)))
		}
		line("set aside by %s: %s\n%s", r.Stage, r.Reason, record)
	}
}
