package flow

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
)

// epoch is a stretch in which the deployment and its homes stay the same. Every epoch starts from a checkpoint.
type epoch struct {
	number uint64
	crew   *crew // nil between epochs
	// handover asks for the epoch to end at the next checkpoint.
	handover bool
	// revision is the deployment to change to, if any, since revisedAt.
	revision   *deployment.Deployment
	revisedAt  time.Time
	recoveries int64
	// leavingAt is when this host was first seen to drain, while it had standbys.
	leavingAt time.Time

	// surveyedAt is zero if the hosts are to be surveyed at once, and surveying says that they are being.
	surveyedAt time.Time
	surveying  bool
}

func (e *epoch) surveySoon() { e.surveyedAt = time.Time{} }

// adopt makes d the deployment of the next epoch. Nothing is delivered since the last checkpoint.
func (f *Flow) adopt(d *deployment.Deployment) {
	old := f.app.Shed
	f.app = newApp(d)
	f.ledger.restore(f.saver.last)
	f.vitals.adopt(d.Steps)
	f.costs = newCosts(d)
	f.keys.adopt(f.app)
	switch {
	case d.Shed == nil || !f.Live():
		f.shedder = nil
		f.intake.thinning = thinning{}
	case f.shedder == nil || old.Latency != d.Shed.Latency:
		f.shedder = newShedder(f.setting, &f.intake, &f.window, &f.sizer, &f.allotment)
	}
	f.intake.sheds = f.shedder != nil
	f.intake.serve(d)
	f.reroute()
}

// scheduleSurvey looks at the hosts every tick while something is awaited, and otherwise seldom.
func (f *Flow) scheduleSurvey(now time.Time) {
	e, w := &f.epoch, &f.window
	at := e.surveyedAt.Add(f.Timers.Tick)
	switch {
	case e.surveyedAt.IsZero() || f.phase != flowing || f.waiting != "":
	case len(w.flights) == 0:
		at = e.surveyedAt.Add(longWait * f.Timers.Tick)
	case now.Sub(e.surveyedAt) < longWait*f.Timers.Tick:
		at = latest(at, w.busyAt.Add(f.Timers.Tick))
	}
	if e.surveying || !f.reached(now, at) {
		return
	}
	e.surveying = true
	if len(w.flights) == 0 {
		f.emit(Survey{})
	} else {
		f.emit(Survey{Busy: f.router.hosts})
	}
}

// survey follows the hosts: it ends and begins epochs, prepares hosts, and finds which can be used.
func (f *Flow) survey(now time.Time, seen Surveyed) {
	f.seen = seen
	f.epoch.surveying = false
	if f.epoch.crew != nil {
		f.checkHomes(now)
	}
	f.saver.copies.follow(now)
	if f.phase == placing && f.saver.secured() {
		f.beginEpoch()
	} else if f.phase == placing {
		f.wait(f.saver.obstacleToEpoch())
	}
	f.epoch.surveyedAt = now
	crew := f.epoch.crew
	if crew == nil {
		return
	}
	for _, host := range crew.follow() {
		f.window.recallVia(host)
	}
	if crew.regroup(now) {
		f.reroute()
	}
	crew.engage(now, f.named(), Prepare{Homes: crew.homes, Epoch: f.epoch.number, Deployment: f.app.Deployment, From: f.saver.last, Feed: f.feed()})
	lacking, final := crew.lacking()
	if final {
		f.fail(errors.New(lacking))
		return
	}
	if routed := len(f.router.routes) > 0; lacking != "" {
		f.wait(lacking)
	} else if routed {
		f.wait(cmp.Or(f.rejects.obstacle(now), f.saver.obstacleToEpoch()))
	}
	if f.phase == preparing && len(f.router.routes) > 0 && f.rejects.idle() && f.saver.secured() {
		f.beginFlow(now)
	}
	if f.phase.sending() {
		crew.warm()
		f.remind(now)
		if sinks := f.stopWaitsFor(now); sinks != "" {
			f.warnOnce("stop", "the stop is waiting for %s", sinks)
		}
	}
}

// checkHomes ends the epoch, at once or at a checkpoint, if a home or the deployment must change.
func (f *Flow) checkHomes(now time.Time) {
	e := &f.epoch
	switch {
	case f.saver.stage == storing && (f.phase == preparing || f.saver.next.Done):
		// These need nothing more of the homes.
	case f.phase == preparing && e.handover && (len(f.window.flights) == 0 || e.revision != nil):
		f.giveUp("")
	case !f.saver.working() && f.revisionStuck(now):
		f.giveUp("nothing is being delivered, and a change is waiting")
	default:
		cause, leaving := e.crew.checkHomes(f.saver.last.Steps, f.Durable || f.phase == preparing)
		e.handover = e.handover || (leaving || f.strandsKeys()) && !f.aboutToLeave(now)
		if cause != "" {
			f.giveUp(cause)
		}
	}
}

// aboutToLeave reports whether the ingress is likely to hand over its seat, which ends the epoch with one pause in place of two.
func (f *Flow) aboutToLeave(now time.Time) bool {
	if self, _ := f.host(f.Self); !self.Draining || len(f.saver.copies.wanted) == 0 {
		f.epoch.leavingAt = time.Time{}
		return false
	}
	f.epoch.leavingAt = cmp.Or(f.epoch.leavingAt, now)
	return now.Sub(f.epoch.leavingAt) < f.Timers.Retry
}

// revisionStuck reports whether a change waits for a checkpoint that does not come. The change may well be the mend.
func (f *Flow) revisionStuck(now time.Time) bool {
	patience := 3 * f.Timers.Lost
	if f.waiting == "" {
		patience = max(6*f.Timers.Lost, 4*f.window.latency)
	}
	return f.epoch.revision != nil && f.Durable && now.Sub(latest(f.epoch.revisedAt, f.window.deliveredAt)) >= patience
}

// beginEpoch chooses the homes, unless some step has none yet.
func (f *Flow) beginEpoch() {
	e := &f.epoch
	if e.revision != nil && e.revision.Revision > f.app.Revision {
		for _, b := range f.window.flights {
			b.keep = nil
		}
		f.adopt(e.revision)
		f.logf(slog.LevelInfo, "changed to revision %d", max(1, e.revision.Number))
		f.waiting = ""
	}
	e.revision = nil
	homes := make([]string, len(f.app.Steps))
	for i, step := range f.app.Steps {
		if !step.Ordered() {
			continue
		}
		homes[i] = f.chooseHome(i, homes, f.saver.last.Steps)
		if homes[i] == "" {
			f.wait("a host that can run " + f.app.Describe(i))
			return
		}
	}
	e.number++
	e.crew = newCrew(f.setting, homes)
	e.handover = false
	f.keys.beginEpoch()
	f.enter(preparing)
	f.rejects.takeBack(e.number, f.saver.last.Rejects, f.feed().Piped)
}

// beginFlow starts sending. A replay that has the end of the input is closing from the start.
func (f *Flow) beginFlow(now time.Time) {
	f.window.movedAt = now
	if !f.intake.started && f.saver.last.Next > 0 {
		f.backAt = now
	}
	f.intake.start(now)
	if slices.ContainsFunc(f.window.flights, (*flight).endsInput) {
		f.saver.begin()
		f.enter(closing)
	} else {
		f.enter(flowing)
	}
}

// feed describes the input to the sinks. Once reading has begun, the ingress keeps what a pipe would not give again.
func (f *Flow) feed() connector.Feed {
	feed := f.Feed
	feed.Piped = feed.Piped && !f.intake.started
	return feed
}

func (f *Flow) prepared(now time.Time, e Prepared) {
	if f.epoch.crew == nil || e.Epoch != f.epoch.number {
		return
	}
	f.epoch.crew.prepared(now, e, f.phase.sending())
	for _, sink := range f.app.sinks {
		f.saver.noteMark(f.app.ids[sink], e.Marks[sink])
	}
	f.epoch.surveySoon()
}

// unprepared handles a host that has forgotten the epoch, as one that restarted has.
func (f *Flow) unprepared(host string) {
	if f.epoch.crew.forget(host) {
		f.window.recallVia(host)
		f.reroute()
		f.epoch.surveySoon()
	}
}

// giveUp ends the epoch with no checkpoint. If batches were sent the flow returns to the last.
func (f *Flow) giveUp(cause string) {
	switch {
	case f.phase == preparing:
		f.dismiss()
		f.enter(rewinding)
	case !f.Durable:
		f.fail(errors.New(cause + ", and a host with no data folder keeps no checkpoint to recover from"))
	default:
		f.epoch.recoveries++
		f.logf(slog.LevelWarn, "%s; returning to the last checkpoint", cause)
		f.saver.cancel()
		f.dismiss()
		f.enter(rewinding)
	}
}

// rewind returns to the last checkpoint, once no later one can reach the disk: restoring the sinks would cut off what that counts.
func (f *Flow) rewind() {
	if f.saver.stage != resting {
		return
	}
	f.window.rewind()
	f.ledger.restore(f.saver.last)
	f.epoch.surveySoon()
	f.enter(placing)
}

// dismiss releases the hosts of the epoch, if there is one.
func (f *Flow) dismiss() {
	if f.epoch.crew == nil {
		return
	}
	for _, host := range f.epoch.crew.engaged() {
		f.emit(Send{To: host, Message: &message.Notice{ID: f.id(0), Topic: message.Ended}})
	}
	f.epoch.crew = nil
	f.epoch.surveySoon()
	if !f.saver.last.Done && f.failure == nil {
		f.reroute()
	}
}
