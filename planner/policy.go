package planner

import "time"

// Policy chooses plans as rates and costs change. Its caller owns the clock
// and the goroutines: it calls Step from one goroutine at a time, every few
// tens of milliseconds and as soon as a job is done.
type Policy interface {
	Step(Observation) Decision
}

// Observation is what happened since the last step.
type Observation struct {
	// Now is the time since any fixed moment.
	Now time.Duration
	// Problem holds fresh costs, hosts and applications, or is nil if there are
	// none. Its rates are the declared ones, 0 where none is declared. It is noisy:
	// the policy judges whether a difference matters. The policy may keep it.
	Problem *Problem
	// Arrivals has an entry for each application that reported.
	Arrivals []Arrivals
	// Done holds the jobs that have run.
	Done []Job
}

// Arrivals counts the records offered to an application, shed ones included.
type Arrivals struct {
	App string
	// Records arrived during the Span that ended at about Observation.Now.
	Records float64
	Span    time.Duration
	// HeldBack says that the source had more to give: it is a file, or is being pushed back on.
	HeldBack bool
}

// Decision is what a step asks for.
type Decision struct {
	// Plan replaces the plan in force, unless it is nil.
	Plan *Plan
	// Cause says why, in a few words for a log.
	Cause string
	// Method says how the plan was found, such as "index", "exact" or "solver".
	Method string
	// Reaction is the estimated time from the start of the cause to this step.
	Reaction time.Duration
	// Bottleneck names the exhausted resources when Plan cannot carry the rates.
	Bottleneck string
	// Jobs are to be run off the hot path, in any order, and handed back in Observation.Done.
	Jobs []Job
}

// Job is slow work. It shares no memory that the policy changes while it runs.
type Job interface {
	Run()
}
