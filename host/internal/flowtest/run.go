package flowtest

import (
	"io"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
)

// patience is how long a healed flow may take to finish.
const patience = 10 * time.Minute

// Outcome is what one simulation came to.
type Outcome struct {
	// Err says which promise was broken, if any was.
	Err error
	// Trace sums up every step of the core.
	Trace uint64
	// Elapsed is simulated time.
	Elapsed time.Duration
	// Reached counts the faults and rare cases that the run met.
	Reached map[string]int
}

// Run simulates one seed: it disturbs an application, heals everything, and requires that it finishes with the
// reference's output and with every record in one count. story, unless it is nil, is told of every step.
func Run(seed uint64, story io.Writer) Outcome {
	w := newWorld(seed, story)
	w.draw()
	w.disturb()
	w.boot()
	w.replan(oneOf(w, 100*ms, time.Second))
	w.runUntil(2*w.span+time.Second, func() bool { return w.now > w.span && w.healed() })
	w.finish()
	return Outcome{Err: w.failure, Trace: w.trace, Elapsed: w.now, Reached: w.tally}
}

func (w *world) boot() {
	for _, h := range w.hosts {
		h.tend()
		h.learn(0)
	}
}

func (w *world) healed() bool { return w.ingress != nil && w.ingress.exited && w.disk.checkpoint.Done }

func (w *world) report() status.App {
	if w.ingress == nil {
		return status.App{State: status.Running}
	}
	return flow.Merge([]flow.Report{w.ingress.core.Report(w.clock())})
}

// await requires that the report comes to meet a condition, or the flow to its end.
func (w *world) await(what string, met func(status.App) bool) {
	for end := w.now + patience; w.failure == nil; w.runUntil(200*ms, func() bool { return false }) {
		switch app := w.report(); {
		case app.State == status.Failed:
			w.failf("the flow failed: %s", app.Error)
		case app.State == status.Done || met(app):
			return
		case w.now > end:
			w.failf("never saw %s: %+v", what, app)
		}
	}
}

func (w *world) finish() {
	var total int64
	for _, s := range w.sources {
		total += int64(s.length * s.partitions)
	}
	stop := slices.ContainsFunc(w.sources, func(s *source) bool { return s.open })
	if stop {
		w.await("all the input in a checkpoint, with the latest revision", func(app status.App) bool {
			return app.Read == total && app.Revision == w.app.Revision && (app.Checkpointed == total || !w.config.Durable)
		})
	}
	w.await("the end", func(status.App) bool {
		if stop && w.ingress != nil {
			w.ingress.answer(0, flow.Stop{}) // One that has just moved has not heard it.
		}
		return false
	})
	if w.failure == nil {
		w.verify(w.report(), total)
	}
}
