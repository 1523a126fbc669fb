// Package watch tells changes from noise, in rates and in measured costs. Times are seconds.
package watch

import "math"

const (
	// recentReports is how far back a change is looked for.
	recentReports = 24
	// memory is the time over which older reports are forgotten.
	memory = 5.0
	// declaredFor is the length of observation that a declared rate counts as.
	declaredFor = 0.5
	// sure is the number of standard deviations that rules out chance. A change
	// of less than largeChange can wait until it is certain.
	sure, certain = 4.5, 5.5
	// leastChange is the smallest relative change that is reported.
	leastChange, largeChange = 0.15, 0.5
	// clumpMemory is the number of reports over which the dispersion is averaged.
	clumpMemory = 40
)

type count struct{ records, span float64 }

func (c count) plus(d count) count { return count{c.records + d.records, c.span + d.span} }

func (c count) rate() float64 {
	if c.span == 0 {
		return 0
	}
	return c.records / c.span
}

// Rate estimates a rate from counts. It averages for as long as the rate holds
// still, and starts afresh from the moment at which it most likely changed.
type Rate struct {
	older  count
	recent []count
	// dispersion is the variance of a count over its mean: 1 for independent
	// arrivals, and more where records come in clumps.
	dispersion float64
	last       count
	lastStep   float64
	reports    int
}

// NewRate starts from a declared rate, or from nothing if that is 0.
func NewRate(declared float64) *Rate {
	r := &Rate{dispersion: 1}
	if declared > 0 {
		r.older = count{declared * declaredFor, declaredFor}
	}
	return r
}

func (r *Rate) total() count {
	sum := r.older
	for _, c := range r.recent {
		sum = sum.plus(c)
	}
	return sum
}

// Value is the estimate.
func (r *Rate) Value() float64 { return r.total().rate() }

// Differs reports whether the estimate is off a rate by more than the given fraction, and by more than chance.
func (r *Rate) Differs(rate, fraction float64) bool {
	seen := r.total()
	expected := rate * seen.span
	off := math.Abs(seen.records - expected)
	return off > fraction*expected && off > sure*math.Sqrt(max(1, r.dispersion)*max(expected, seen.records))
}

// Add takes a report. If the rate has changed, it returns how long ago; otherwise 0.
func (r *Rate) Add(records, span float64) (ago float64) {
	if len(r.recent) == recentReports {
		oldest := r.recent[0]
		fade := math.Exp(-oldest.span / memory)
		r.older = count{r.older.records * fade, r.older.span * fade}.plus(oldest)
		r.recent = append(r.recent[:0], r.recent[1:]...)
	}
	r.recent = append(r.recent, count{records, span})
	if start := r.change(); start >= 0 {
		r.older = count{}
		r.recent = append(r.recent[:0], r.recent[start:]...)
		ago = r.total().span
	}
	r.learnDispersion(count{records, span})
	return ago
}

// change returns the report at which the rate most likely changed, or -1.
func (r *Rate) change() int {
	all, before := r.total(), r.older
	start, strongest := -1, sure*sure
	for i, c := range r.recent {
		after := count{max(0, all.records-before.records), all.span - before.span}
		if size := math.Abs(after.rate() - before.rate()); before.span > 0 && size > leastChange*before.rate() {
			evidence := (deviance(before, all.rate()) + deviance(after, all.rate())) / max(1, r.dispersion)
			if evidence > strongest && (size > largeChange*before.rate() || evidence > certain*certain) {
				start = i
				strongest = evidence
			}
		}
		before = before.plus(c)
	}
	return start
}

// deviance is twice the log of how much likelier a Poisson count is at its own rate than at the given one.
func deviance(c count, rate float64) float64 {
	expected := rate * c.span
	if c.records == 0 {
		return 2 * expected
	}
	return 2 * (c.records*math.Log(c.records/expected) - c.records + expected)
}

// learnDispersion looks at steps between successive reports. A lasting change makes one
// large step and noise makes them in pairs, so it takes the lesser of the last two.
func (r *Rate) learnDispersion(c count) {
	both := c.plus(r.last)
	if r.last.span > 0 && both.records > 0 {
		step := deviance(c, both.rate()) + deviance(r.last, both.rate())
		r.reports++
		// For Gaussian noise the lesser of two successive squared steps averages 0.45 of the variance.
		r.dispersion += (min(step, r.lastStep)/0.45 - r.dispersion) / float64(min(r.reports+clumpMemory/4, clumpMemory))
		r.lastStep = step
	}
	r.last = c
}
