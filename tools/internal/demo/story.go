package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/console"
)

// The applications' rates, as fractions of what all hosts together can carry.
const (
	calmAlerts, calmRanking = 0.08, 0.2
	burstAlerts             = 0.48
	overloadRanking         = 1.8
)

// patience is how long a chapter goes on, on a slow machine, for what it is to show.
const patience = 30 * time.Second

const columns = "   %9s %8s  %-24s %9s %8s %5s  %s"

// moment is the cluster at one time.
type moment struct {
	at              time.Time
	alerts, ranking status.App
	status.Report
}

// replanAfter returns the first re-plan since an earlier moment, or nil.
func (m moment) replanAfter(earlier moment) *status.Replan {
	if m.Plan == nil {
		return nil
	}
	for _, replan := range m.Plan.Replans {
		if replan.Time.After(earlier.at) {
			return &replan
		}
	}
	return nil
}

// calibration is the stage that has the alerts' state.
func (m moment) calibration() status.Stage { return m.alerts.Stages[1] }

// movedAfter counts the slots of that state which have changed hosts since an earlier moment.
func (m moment) movedAfter(earlier moment) (slots int) {
	if state := m.calibration().Keyed; state != nil {
		for _, move := range state.RecentMoves {
			if move.Time.After(earlier.at) {
				slots += move.Slots
			}
		}
	}
	return slots
}

// Tell runs the story to its end.
func (d *Demo) Tell(ctx context.Context) error {
	capacity, err := d.measure(ctx)
	if err != nil {
		return err
	}
	pace := func(alerts, ranking float64) {
		d.alerts.perSecond.Store(int64(max(1, alerts*capacity)))
		d.ranking.perSecond.Store(int64(max(1, ranking*capacity)))
	}
	for _, chapter := range []func(context.Context, func(alerts, ranking float64)) error{d.calm, d.burst, d.overload, d.recovery} {
		if err := chapter(ctx, pace); err != nil {
			return err
		}
	}
	return d.settle(ctx)
}

// measure returns the readings a second that the hosts can carry.
func (d *Demo) measure(ctx context.Context) (capacity float64, err error) {
	d.say("A city's air-quality sensors feed two applications, on %d hosts that talk QUIC.", hosts)
	d.say("  alerts   keyed_spin → filter      keeps state for each sensor, and may lose nothing")
	d.say("  ranking  spin → aggregate → top   names the dirtiest stations, and may shed to stay timely")
	d.say("\n1. Measuring. Each stage is a Wasm module, and nobody declares what it costs.")
	d.alerts.perSecond.Store(firstRate)
	d.ranking.perSecond.Store(firstRate)
	var m moment
	for beats := 0; beats < 2 || m.ranking.Latency.Count < firstRate/5; beats++ {
		m, err = d.after(ctx, d.beat)
		if err != nil {
			return 0, err
		}
	}
	for _, stage := range m.ranking.Stages[:2] {
		d.say("   %-18s %s of CPU a record", stage.Service, console.Seconds(stage.CPU))
	}
	cores := m.Hosts[0].CPU
	capacity = hosts * cores / m.ranking.Stages[0].CPU
	d.say("   Each host is lent %.2g cores, so together they can carry about %s.", cores, console.Rate(capacity))
	return capacity, nil
}

func (d *Demo) calm(ctx context.Context, pace func(alerts, ranking float64)) error {
	d.say("\n2. An ordinary day. The planner divides the hosts so that both have room to grow.")
	pace(calmAlerts, calmRanking)
	_, _, err := d.watch(ctx, 3, nil)
	return err
}

func (d *Demo) burst(ctx context.Context, pace func(alerts, ranking float64)) error {
	d.say("\n3. A fire: the alerts' sensors report %.0f times as often.", burstAlerts/calmAlerts)
	pace(burstAlerts, calmRanking)
	before, after, err := d.watch(ctx, 5, func(first, last moment) bool {
		return last.replanAfter(first) != nil && last.movedAfter(first) > 0
	})
	if err != nil {
		return err
	}
	if replan := after.replanAfter(before); replan != nil {
		d.say("   Re-routed %s after the burst began (%s; %s).", console.Seconds(replan.Time.Sub(before.at).Seconds()), replan.Cause, replan.Method)
	}
	if slots := after.movedAfter(before); slots > 0 {
		d.say("   The calibration has state, so %d slots of its keys moved to other hosts while readings flowed.", slots)
	}
	shed := after.alerts.Shed + after.ranking.Shed - before.alerts.Shed - before.ranking.Shed
	d.say("   Readings shed during the burst: %s.", console.Count(shed))
	return nil
}

func (d *Demo) overload(ctx context.Context, pace func(alerts, ranking float64)) error {
	d.say("\n4. Smog: the ranking gets %.0f times its readings, more than any routing can carry.", overloadRanking/calmRanking)
	pace(calmAlerts, overloadRanking)
	var rows []row
	_, after, err := d.watch(ctx, 8, func(_, last moment) bool {
		rows = d.board.latest()
		return last.ranking.Shed > 0 && len(rows) > 0 && rows[0].Kept > 0 && rows[0].Kept < 1
	})
	if err != nil {
		return err
	}
	d.say("   It sheds at random to hold its latency at %s. Alerts are served first, and shed %s.",
		console.Seconds(after.ranking.Target), console.Count(after.alerts.Shed))
	var leaders []string
	for _, r := range rows {
		leaders = append(leaders, fmt.Sprintf("%s %.0f ± %.0f", r.Station, r.CO, r.Margin))
	}
	if len(rows) > 0 {
		d.say("   Mean CO, from %s of the last second's readings: %s.", console.Percent(rows[0].Kept), strings.Join(leaders, ", "))
	}
	return nil
}

func (d *Demo) recovery(ctx context.Context, pace func(alerts, ranking float64)) error {
	d.say("\n5. The air clears.")
	pace(calmAlerts, calmRanking)
	_, _, err := d.watch(ctx, 3, nil)
	return err
}

// settle ends the input and accounts for every reading.
func (d *Demo) settle(ctx context.Context) error {
	d.stopSensors()
	if err := errors.Join(d.Wait(ctx, "alerts"), d.Wait(ctx, "ranking")); err != nil {
		return err
	}
	m, err := d.after(ctx, 0)
	if err != nil {
		return err
	}
	d.say("")
	for _, account := range []struct {
		status.App
		sent int64
	}{{m.alerts, d.alerts.sent.Load()}, {m.ranking, d.ranking.sent.Load()}} {
		processed := account.Stages[0].In
		d.say("%-8s %s readings sent = %s processed + %s shed", account.Name+":", console.Count(account.sent), console.Count(processed), console.Count(account.Shed))
		if lost := account.sent - processed - account.Shed; lost != 0 {
			return fmt.Errorf("%s cannot account for %d readings", account.Name, lost)
		}
	}
	return nil
}

// watch prints a line for each beat, and returns the moments before the first and after the last.
// It adds beats until shown, which may be nil, is true.
func (d *Demo) watch(ctx context.Context, beats int, shown func(first, last moment) bool) (first, last moment, err error) {
	first, err = d.after(ctx, 0)
	if err != nil {
		return first, last, err
	}
	d.say(columns, "alerts", "latency", "its hosts", "ranking", "latency", "shed", "its hosts")
	waiting := func() bool { return shown != nil && !shown(first, last) && time.Since(first.at) < patience }
	for last = first; beats > 0 || waiting(); beats-- {
		next, err := d.after(ctx, d.beat)
		if err != nil {
			return first, last, err
		}
		span := next.at.Sub(last.at).Seconds()
		read := float64(next.ranking.Read - last.ranking.Read)
		// A backlog is shed in a later beat than it was read in.
		shed := min(1, float64(next.ranking.Shed-last.ranking.Shed)/max(1, read))
		d.say(columns,
			console.Rate(float64(next.alerts.Read-last.alerts.Read)/span), latency(last.alerts, next.alerts), console.Shares(next.calibration().Shares),
			console.Rate(read/span), latency(last.ranking, next.ranking), console.Percent(shed),
			console.Shares(next.ranking.Stages[0].Shares))
		last = next
	}
	return first, last, nil
}

func latency(before, after status.App) string {
	a, b := before.Latency, after.Latency
	return console.Seconds((b.Mean*float64(b.Count) - a.Mean*float64(a.Count)) / float64(max(1, b.Count-a.Count)))
}

func (d *Demo) after(ctx context.Context, wait time.Duration) (m moment, err error) {
	if err := sleep.For(ctx, wait); err != nil {
		return m, err
	}
	m.at = time.Now()
	m.Report, err = d.Status(ctx)
	if err != nil {
		return m, err
	}
	for _, app := range m.Apps {
		if app.State == status.Failed {
			return m, fmt.Errorf("%s failed: %s", app.Name, app.Error)
		}
	}
	m.alerts, _ = m.App("alerts")
	m.ranking, _ = m.App("ranking")
	return m, nil
}
