package burst

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment/live"
	"github.com/weir/weir/tools/internal/sim"
)

// preparing is the time left for the last hosts to get ready: an application counts as started once it has one route.
const preparing = 500 * time.Millisecond

// LiveCores is the default for the cores of live hosts. The rest is for the gates, the sources and the Go runtime.
func LiveCores() float64 { return 0.4 * float64(runtime.NumCPU()) }

// Live is the Runner that uses real hosts in this process, with spin for every service. The zero value is ready for use.
type Live struct {
	spin live.Spin
	// overheads are the latest measured, and fitted those with which each seed's cluster was last fitted.
	overheads
	fitted map[uint64]overheads
}

// Name implements Runner.
func (*Live) Name() string { return "live" }

// Parallel implements Runner.
func (*Live) Parallel() int { return 1 }

// Run implements Runner. The trial's problem must come from Fit.
func (l *Live) Run(ctx context.Context, t sim.Trial) (sim.Result, error) {
	result, _, _, err := l.run(ctx, t)
	return result, err
}

// liveTrial is a trial in progress.
type liveTrial struct {
	sim.Trial
	*host.Local
	// release is closed at zero, the moment from which the trial's times count.
	release chan struct{}
	zero    time.Time
	streams []*stream
	plans   *planLog
}

// run also returns the status after the warm-up and at the end.
func (l *Live) run(ctx context.Context, trial sim.Trial) (result sim.Result, before, after status.Report, err error) {
	t := &liveTrial{Trial: trial, release: make(chan struct{}), plans: newPlanLog(trial.Policy)}
	if err = t.start(ctx); err != nil {
		return result, before, after, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	// With no warm-up all records count, and a status would come too late for the first of them.
	if err = t.deploy(ctx, l.spin); err == nil && t.Warmup > 0 {
		before, err = t.statusAt(ctx, t.Warmup)
	}
	began, stolen := time.Now(), stolenCPU()
	for _, app := range t.Problem.Apps {
		if err == nil {
			err = t.Wait(ctx, app.Name)
		}
	}
	if err == nil {
		after, err = t.statusAt(ctx, 0)
	}
	if err != nil {
		return result, before, after, err
	}
	l.message = after.Hosts[0].HopCPUPerMessage
	l.perByte = after.Hosts[0].HopCPUPerByte
	result = t.result(before, after)
	result.Stolen = (stolenCPU() - stolen) / time.Since(began).Seconds() / float64(runtime.NumCPU())
	return result, before, after, nil
}

// stolenCPU is the seconds that a hypervisor has withheld from the machine, or NaN where that is not known.
func stolenCPU() float64 {
	const column, ticksPerSecond = 8, 100
	text, _ := os.ReadFile("/proc/stat") // Only Linux has it.
	if fields := strings.Fields(string(text)); len(fields) > column {
		if ticks, err := strconv.ParseFloat(fields[column], 64); err == nil {
			return ticks / ticksPerSecond
		}
	}
	return math.NaN()
}

func (t *liveTrial) start(ctx context.Context) (err error) {
	inputs, outputs := map[string]io.Reader{}, map[string]io.Writer{}
	for _, app := range t.Problem.Apps {
		s := &stream{steps: paceSteps(app.Rate, t.Rates[app.Name], t.Duration), release: t.release}
		t.streams = append(t.streams, s)
		inputs[app.Name] = s
		outputs[app.Name] = s
	}
	t.Local, err = host.StartLocal(ctx, len(t.Problem.Hosts), func(i int, c *host.Config) {
		c.Name = t.Problem.Hosts[i].Name
		c.CPU = t.Problem.Hosts[i].CPU
		c.Inputs = inputs
		c.Outputs = outputs
		c.Linger = liveLinger
		c.Policy = func() planner.Policy { return t.plans }
		c.Log = slog.New(replanHandler{plans: t.plans})
	})
	return err
}

// deploy starts the applications, and then all their paces at once.
func (t *liveTrial) deploy(ctx context.Context, spin live.Spin) error {
	defer close(t.release)
	var deploying errgroup.Group
	for q, app := range t.Problem.Apps {
		deploying.Go(func() error {
			parsed, err := host.ParseApplication(app.Name+".yaml", []byte(t.describe(app, t.streams[q], spin)))
			if err == nil {
				_, err = t.Deploy(ctx, parsed, host.DeployOptions{})
			}
			return err
		})
	}
	if err := deploying.Wait(); err != nil {
		return err
	}
	err := sleep.For(ctx, preparing)
	t.zero = time.Now()
	return err
}

// describe returns an application's file. Its last stage in the problem stands for the sink.
func (t *liveTrial) describe(app planner.App, s *stream, spin live.Spin) string {
	var stages []string
	for i, stage := range app.Stages[:len(app.Stages)-1] {
		stages = append(stages, fmt.Sprintf("{service: spin, config: {rounds: %d, keep: %v, salt: %d}, hosts: [%s]}",
			spin.Rounds(time.Duration(stage.CPU*float64(time.Second))), stage.Selectivity, i, strings.Join(stage.Hosts, ", ")))
	}
	return fmt.Sprintf(`name: %s
rate: %s
source: {stream: %[1]s, format: jsonl, host: %[3]s, pace: {buffer: %v, steps: [%s]}}
stages: [%s]
sink: {stream: %[1]s, host: %[3]s}
`, app.Name, strconv.FormatFloat(app.Rate, 'f', -1, 64), app.Host, t.Buffer, s.describeSteps(), strings.Join(stages, ", "))
}

// statusAt returns the status at a time of the trial, or now if that has passed.
func (t *liveTrial) statusAt(ctx context.Context, at time.Duration) (status.Report, error) {
	if err := sleep.For(ctx, time.Until(t.zero.Add(at))); err != nil {
		return status.Report{}, err
	}
	return (&live.Cluster{Local: t.Local}).Report(ctx)
}

// result takes the counts from the hosts, and the delays from the records that came out.
func (t *liveTrial) result(before, after status.Report) (r sim.Result) {
	var delays []sim.Delay
	for q, app := range t.Problem.Apps {
		was, _ := before.App(app.Name)
		is, _ := after.App(app.Name)
		offered, missed := float64(is.Read-was.Read), float64(is.Missed-was.Missed)
		r.Offered += offered
		r.Missed += missed
		delays = append(delays, t.streams[q].delays(t.zero, t.Warmup, offered-missed)...)
	}
	r.Summarize(delays, t.Deadline)
	r.Replans = t.plans.replans(t.zero)
	return r
}
