package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/status"
)

// StallAfter is how long a flow may deliver nothing.
const StallAfter = 10 * time.Second

const (
	// With no fault known, a flow may also take stallFactor times its usual latency.
	stallFactor = 5
	// blip is the longest outage that goes unmentioned, and the least lag that is behind.
	blip = 2 * time.Second
	// lagFactor times its least latency is a lag that a flow has even while it keeps up.
	lagFactor = 3
	// A source that is held back for this share of the time has more than the flow takes.
	mostlyHeldBack = 0.8
	// A flow is rejecting above this share of its records.
	rejectingShare = 0.1
)

// Verdict is how a flow fares.
type Verdict struct {
	Health status.Health
	// Cause is "" if the flow is healthy. Waiting is what holds it up, if anything does, even briefly.
	Cause, Waiting string
	// Bottleneck is an index in Facts.Parts, or -1 if the flow does nothing.
	Bottleneck int
}

// Judge gives the worst health that the facts show.
func Judge(f Facts) Verdict {
	switch {
	case f.Failure != "":
		cause, _, _ := strings.Cut(f.Failure, "\n")
		return Verdict{Health: status.Broken, Cause: cause, Bottleneck: -1}
	case f.Done:
		return Verdict{Health: status.Healthy, Bottleneck: -1}
	}
	v := Verdict{Health: status.Healthy, Bottleneck: f.bottleneck()}
	obstacle, stalled := f.obstacle()
	v.Waiting = obstacle
	overload := f.overload(v.Bottleneck)
	if obstacle != "" {
		overload = "waiting for " + obstacle
	}
	switch rejecting := f.rejecting(); {
	case stalled:
		v.Health = status.Stalled
		v.Cause = overload
	case f.Paused:
		v.Health = status.Paused
		v.Cause = "its sources on " + list(f.Parts[0].Hosts) + " are not read until weir resume"
	case rejecting != "":
		v.Health = status.Rejecting
		v.Cause = rejecting
	// What is shed while nothing moves holds no latency.
	case f.behind() || f.Shedding && obstacle != "" && f.Undelivered >= blip:
		v.Health = status.Behind
		v.Cause = overload
	case f.Shedding && f.Protected:
		v.Health = status.Shedding
		v.Cause = "the protected records alone do not fit: " + overload
	case f.Shedding:
		v.Health = status.Shedding
		v.Cause = overload
	}
	return v
}

// obstacle returns what the flow waits for, or "", and whether that makes it stalled.
func (f Facts) obstacle() (what string, stalled bool) {
	var outages, faults []string
	for _, outage := range f.Outages {
		if outage.For >= blip && !f.Paused {
			outages = append(outages, outage.Text)
		}
	}
	for _, p := range f.Parts {
		if p.Fault != "" && f.Undelivered >= blip {
			faults = append(faults, fmt.Sprintf("%s on %s: %s", p.Name, p.BusyHost, p.Fault))
		}
	}
	switch {
	case len(outages) > 0:
		return strings.Join(slices.Concat(outages, faults), "; and "), true
	case f.Lacks.Text != "":
		return f.Lacks.Text, max(f.Lacks.For, f.Undelivered) >= StallAfter
	case len(faults) > 0:
		return strings.Join(faults, "; and "), f.Undelivered >= StallAfter
	case f.Undelivered >= max(StallAfter, stallFactor*f.Usual) && !f.crawls():
		return f.stuck(), true
	}
	for _, p := range f.Parts {
		if w := p.Window; w != nil && min(w.Held, w.Silent) >= StallAfter && !f.Paused {
			return fmt.Sprintf("%s, which is silent, to reach the event time %s and close a window of %s",
				w.Input, w.Due.UTC().Format(time.RFC3339Nano), p.Name), true
		}
	}
	return "", false
}

// crawls reports whether what takes longest is a sink that gets on.
func (f Facts) crawls() bool {
	i := f.busiest()
	return i >= 0 && f.Parts[i].Crawls
}

// stuck names what holds the oldest batch, where no fault is known.
func (f Facts) stuck() string {
	if i := f.starved(); i >= 0 {
		return fmt.Sprintf("%s on %s, where other applications take all the CPU", f.Parts[i].Name, f.Parts[i].StarvedOn)
	}
	if i := f.busiest(); i >= 0 && f.Parts[i].Sink {
		return fmt.Sprintf("%s on %s, which takes nothing", f.Parts[i].Name, f.Parts[i].BusyHost)
	} else if i >= 0 {
		return fmt.Sprintf("%s on %s, which is stuck in a record", f.Parts[i].Name, f.Parts[i].BusyHost)
	}
	if i := slices.IndexFunc(f.Parts, func(p Part) bool { return p.Owes }); i >= 0 {
		return fmt.Sprintf("a batch to reach %s on %s", f.Parts[i].Name, list(f.Parts[i].Hosts))
	}
	return "its hosts to be ready for what " + list(f.Parts[0].Hosts) + " has read"
}

func (f Facts) starved() int {
	return slices.IndexFunc(f.Parts, func(p Part) bool { return p.StarvedOn != "" })
}

// busiest returns the part that has been longest at one batch, or -1 if none has been long.
func (f Facts) busiest() int {
	if i := f.greatest(func(p Part) float64 { return p.Busy.Seconds() }); i >= 0 && f.Parts[i].Busy >= blip {
		return i
	}
	return -1
}

// greatest returns the part with the greatest measure, or -1 if none is above 0.
func (f Facts) greatest(measure func(Part) float64) int {
	index, most := -1, 0.0
	for i, p := range f.Parts {
		if m := measure(p); m > most {
			index = i
			most = m
		}
	}
	return index
}

func (f Facts) behind() bool {
	allowed := max(blip, min(StallAfter, lagFactor*f.Fastest), 2*f.Target)
	return f.Lag > allowed || f.Missing || f.HeldBack > mostlyHeldBack
}

// rejecting says who sets records aside, if they are many. A step that passes none of its records counts, however few reach it.
func (f Facts) rejecting() string {
	var setAside int64
	for _, p := range f.Parts {
		setAside += p.SetAside
	}
	i := f.greatest(func(p Part) float64 { return float64(p.SetAside) })
	if float64(setAside) <= rejectingShare*float64(f.Records) {
		i = slices.IndexFunc(f.Parts, func(p Part) bool { return p.SetAside > 1 && p.SetAside >= p.In })
	}
	if i < 0 {
		return ""
	}
	p := f.Parts[i]
	of := max(p.In, p.SetAside)
	if 2*p.Late > p.SetAside {
		// A merge is also given its partial aggregates, which are no records of the user's.
		return fmt.Sprintf("%s found %d of the latest %d records late", p.Name, p.Late, max(p.Late, min(of, f.Records)))
	}
	return fmt.Sprintf("%s set aside %d of its latest %d records", p.Name, p.SetAside, of)
}

func list(hosts []string) string {
	const named = 4
	switch n := len(hosts); {
	case n > named:
		return fmt.Sprintf("%s and %d more", strings.Join(hosts[:named-1], ", "), n-named+1)
	case n > 1:
		return strings.Join(hosts[:n-1], ", ") + " and " + hosts[n-1]
	}
	return cmp.Or(strings.Join(hosts, ""), "its hosts")
}
