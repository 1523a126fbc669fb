// Package health decides how a flow fares and why, from facts that its connectors, its workers and the flow itself report.
package health

import "time"

// Facts describe one flow at one moment. Names are for people, and no text holds a record.
type Facts struct {
	// Failure is why it failed, or "".
	Failure      string
	Done, Paused bool
	// Lacks is what the flow knows that it waits for, such as a host, and for how long it has done so with no delivery.
	Lacks Lasting
	// Outages are those of its sources, each with the source's name.
	Outages []Lasting
	// Parts are the sources as one, and then each step.
	Parts []Part

	// Undelivered is how long it has held a batch or a record, and delivered none.
	Undelivered time.Duration
	// Usual is the time that a batch has lately taken, and Fastest the least ever.
	Usual, Fastest time.Duration
	// Lag is the time that live input waits, as far as that is known.
	Lag time.Duration
	// HeldBack is the share of recent time in which live input could not be taken, and Missing says that some was lost by that.
	HeldBack float64
	Missing  bool

	// Records counts those lately delivered, whether or not they were set aside.
	Records int64
	// Target is the latency that it aims for, if it may shed. Shedding says that it does, and Protected that protected records go too.
	Target              time.Duration
	Shedding, Protected bool
	// Rationed says that the plan is short of bandwidth.
	Rationed bool
}

// Lasting is something that has been so for a time. With no text there is nothing.
type Lasting struct {
	Text string
	For  time.Duration
}

// Part is a stage, a sink or the sources.
type Part struct {
	Name  string
	Hosts []string
	Sink  bool

	// In counts the records that it lately took. Of those it set SetAside aside, Late of them for being late.
	In, SetAside, Late int64
	// Pressure is the largest share that it takes of the CPU that one host could give it.
	Pressure float64
	// Write is the time that a sink's writes lately took, and Transit that which their batches took in all.
	Write, Transit time.Duration
	// HotShare is the fraction of its records that have one key, if that is more than a host can take.
	HotShare float64

	// Busy is how long it has been at one batch on BusyHost, and Fault what a sink says that it waits out.
	Busy     time.Duration
	BusyHost string
	Fault    string
	// StarvedOn is a host of the stage on which the flow gets no turns.
	StarvedOn string
	// Crawls says that the sink has delivered some of that batch within StallAfter.
	Crawls bool
	// Owes says that a sink has yet to acknowledge the oldest batch.
	Owes bool
	// Window is set while a window is open that another input has passed.
	Window *Window
}

// Window is one that waits for an input.
type Window struct {
	Due   time.Time
	Input string
	// Held is how long it has waited, and Silent how long the input has had no record.
	Held, Silent time.Duration
}
