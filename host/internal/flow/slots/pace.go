package slots

import "time"

// pace bounds the steps that all copies take between two outputs. Hops take
// no turns of the CPU, so copies would otherwise leave a busy home's records next to nothing.
type pace struct {
	// steps are allowed after each output, of which some are left.
	steps, left int
	// since is when the wait for the next output began.
	since time.Time
}

// output takes a batch whose dearest part took so much CPU. The steps adapt to keep outputs about outputGap apart.
func (p *pace) output(now time.Time, work time.Duration) {
	switch {
	case now.Sub(p.since) > outputGap:
		p.steps--
	case p.left == 0:
		p.steps++
	}
	p.steps = max(min(p.steps, maxMoves*loadsAhead), 1+int(work/outputGap))
	p.left = p.steps
	p.since = now
}

func (p *pace) take() bool {
	if p.left == 0 {
		return false
	}
	p.left--
	return true
}
