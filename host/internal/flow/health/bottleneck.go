package health

import (
	"fmt"
	"time"
)

const (
	// A part is short of CPU above this pressure, whatever else is slow.
	fullPressure = 0.7
	// A sink is slow if its writes take slowWrite, and a third of all the time: a batch also waits for the write before its own.
	slowWrite, slowShare = 10 * time.Millisecond, 3
)

// bottleneck returns the part that holds the flow back or would be the first to, or -1.
func (f Facts) bottleneck() int {
	if i := f.starved(); i >= 0 {
		return i
	}
	if i := f.busiest(); i >= 0 {
		return i
	}
	dearest := f.greatest(func(p Part) float64 { return p.Pressure })
	slowest := f.greatest(func(p Part) float64 { return p.slowWrite().Seconds() })
	if slowest >= 0 && (dearest < 0 || f.Parts[dearest].Pressure < fullPressure) {
		return slowest
	}
	return dearest
}

// slowWrite returns the time of a sink's write, or 0 if that is not what its batches wait for.
func (p Part) slowWrite() time.Duration {
	switch {
	case p.Sink && p.Busy >= blip:
		return max(p.Busy, p.Write)
	case p.Write >= slowWrite && slowShare*p.Write >= p.Transit:
		return p.Write
	}
	return 0
}

// overload says why the flow does not keep up, supposing that it does not.
func (f Facts) overload(bottleneck int) string {
	if bottleneck < 0 {
		return "its hosts are not yet taking what " + list(f.Parts[0].Hosts) + " has read"
	}
	switch p := f.Parts[bottleneck]; {
	case p.StarvedOn != "":
		return f.stuck()
	case p.slowWrite() > 0 && p.Pressure < fullPressure:
		return fmt.Sprintf("%s on %s is slow to take records", p.Name, list(p.Hosts))
	case p.Busy >= blip:
		return fmt.Sprintf("%s on %s takes seconds over a record", p.Name, p.BusyHost)
	case p.HotShare > 0:
		return fmt.Sprintf("one key has %.0f%% of the records of %s, and a key cannot be shared among hosts", 100*p.HotShare, p.Name)
	case f.Rationed && p.Pressure < fullPressure && bottleneck == 0:
		return fmt.Sprintf("the hosts lend too little bandwidth to carry the records of %s from %s", p.Name, list(p.Hosts))
	case f.Rationed && p.Pressure < fullPressure:
		return fmt.Sprintf("the hosts lend too little bandwidth to carry the records from %s to %s", list(f.Parts[0].Hosts), p.Name)
	default:
		return fmt.Sprintf("%s needs more CPU than it gets on %s", p.Name, list(p.Hosts))
	}
}
