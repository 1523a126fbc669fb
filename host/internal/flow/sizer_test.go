package flow

import (
	"testing"
	"time"
)

func TestOnlyALightFlowSpendsMoreOnHops(t *testing.T) {
	for perRecord, prompt := range map[float64]bool{1e-9: true, 1: false} {
		s := sizer{setting: testSetting(chain(1)), router: &router{hops: 3}, costs: &costs{perRecord: perRecord}, arrivals: &meter{}}
		s.Cores = 0.1
		s.arrivals.add(zero, 1000)
		if got, thrifty := s.hopLinger(zero), s.hopInterval(hopBudget); (got < thrifty/2) != prompt || got < promptLinger {
			t.Errorf("at %v s a record it lingers %v, against %v within the usual budget", perRecord, got, thrifty)
		}
	}
}

// Every step pays a price for each batch, so smaller batches would make each step of a long chain dearer.
func TestALongChainHasBatchesAsLargeAsAShortOnes(t *testing.T) {
	limit := func(stages int) int {
		s := sizer{setting: testSetting(chain(stages)), router: &router{}, costs: &costs{grown: 300e-9 * float64(stages)}}
		return s.limit()
	}
	if short, long := limit(25), limit(256); long < short*9/10 {
		t.Errorf("a batch has %d records with 25 stages, and %d with 256", short, long)
	}
}

func TestTheClockStandsStillWhenItIsSetBack(t *testing.T) {
	f := New(Config{}, chain(1))
	f.app.stateful = true
	for _, step := range []struct {
		at, clock time.Duration
		warnings  int
	}{{0, 0, 0}, {-time.Second, 0, 0}, {-time.Hour, 0, 1}, {-time.Minute, 0, 0}, {time.Second, time.Second, 0}} {
		clock, lines := f.clockAt(at(step.at)), emitted[Log](f.setting)
		if clock != at(step.clock).UnixNano() || len(lines) != step.warnings {
			t.Errorf("at %v the clock is at %v, and the log gains %v", step.at, time.Duration(clock-zero.UnixNano()), lines)
		}
	}
}
