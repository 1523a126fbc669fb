package ingress

import (
	"testing"
	"time"
)

func TestArrivalsAreCountedOverTheTimeThatWasRead(t *testing.T) {
	zero := time.Now()
	at := func(ms int) time.Time { return zero.Add(time.Duration(ms) * time.Millisecond) }
	for name, c := range map[string]struct{ reported, first, last, now, from, until int }{
		"steady":             {500, 0, 549, 550, 500, 549},
		"a late first read":  {0, 900, 940, 950, 900, 940},
		"a stalled reader":   {500, 0, 500, 650, 500, 500},
		"catching up":        {500, 0, 690, 700, 500, 690},
		"a source gone idle": {500, 0, 500, 750, 500, 750},
	} {
		if from, until := countedSpan(at(c.reported), at(c.first), at(c.last), at(c.now)); !from.Equal(at(c.from)) || !until.Equal(at(c.until)) {
			t.Errorf("%s: from %v until %v", name, from.Sub(zero), until.Sub(zero))
		}
	}
}
