package slots

import (
	"testing"
	"time"
)

func TestCopiesTakeWhatTimeOutputsLeaveThem(t *testing.T) {
	for name, c := range map[string]struct {
		// A batch takes work on a whole core, and on this host it and a step take batch and step.
		work, batch, step time.Duration
		least, most       int
	}{
		"a whole core":          {5 * time.Millisecond, 5 * time.Millisecond, 2 * time.Millisecond, 9, 9},
		"a quarter of one":      {5 * time.Millisecond, 20 * time.Millisecond, 10 * time.Millisecond, 2, 3},
		"a tenth":               {5 * time.Millisecond, 50 * time.Millisecond, 25 * time.Millisecond, 1, 1},
		"a record that is dear": {time.Second, time.Second, 2 * time.Millisecond, 20, 30},
	} {
		p := pace{steps: loadsAhead}
		for round := range 30 {
			taken := 0
			for p.take() {
				taken++
			}
			if round > 10 && (taken < c.least || taken > c.most) {
				t.Errorf("%s: %d steps between two outputs", name, taken)
			}
			p.output(p.since.Add(c.batch+time.Duration(taken)*c.step), c.work)
		}
	}
}
