package ingress

import (
	"log/slog"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/applog"
	"github.com/weir/weir/host/internal/cpushare"
)

func TestOnlyALightFlowSpendsMoreOnHops(t *testing.T) {
	for perRecord, prompt := range map[float64]bool{1e-9: true, 1: false} {
		var in Ingress
		in.Pool, in.router.hops, in.ledger.costs.perRecord = cpushare.NewPool(0.1, []float64{1}), 3, perRecord
		in.intake.rate.add(time.Now(), 1000)
		if got, thrifty := in.hopLinger(), in.hopInterval(hopBudget); (got < thrifty/2) != prompt || got < promptLinger {
			t.Errorf("at %v s a record it lingers %v, against %v within the usual budget", perRecord, got, thrifty)
		}
	}
}

func TestTheClockStandsStillWhenItIsSetBack(t *testing.T) {
	var in Ingress
	in.Log, in.stateful, in.ledger.logged = applog.New(slog.New(slog.DiscardHandler), "app"), true, map[string]int{}
	now := time.Now()
	for _, step := range []struct {
		at, clock time.Duration
		warnings  int
	}{{0, 0, 0}, {-time.Second, 0, 0}, {-time.Hour, 0, 1}, {-time.Minute, 0, 1}, {time.Second, time.Second, 1}} {
		clock, lines := in.clockAt(now.Add(step.at)), in.Log.Since(time.Time{})
		if clock != now.Add(step.clock).UnixNano() || len(lines) != step.warnings {
			t.Errorf("at %v the clock is at %v, and the log has %v", step.at, time.Duration(clock-now.UnixNano()), lines)
		}
	}
}
