package scale

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// liveApps each enter at a host that lends ingressCores. The other hosts lend workerCores together.
	liveApps, ingressCores, workerCores = 3, 0.05, 0.35
	// A record takes recordCPU. The last application bursts from baseRate to burstRate, and all then take half of the CPU.
	recordCPU, baseRate, burstRate = time.Millisecond, 30, 200
	// settleEach is the time for each host to load the module, since they all share this machine.
	settleEach = 500 * time.Millisecond
	// A record is missed once its application holds buffer of input.
	buffer = 2 * time.Second
)

// trial is a fleet with its client, and the table so far.
type trial struct {
	Options
	*live.Fleet
	client *host.Client
	table  *experiment.Table
}

func (o Options) runLive(ctx context.Context) (experiment.Outcome, error) {
	t := &trial{Options: o, table: &experiment.Table{
		Keys:     []string{"phase"},
		Measures: []string{"alive", "working", "written_per_s", "missed", "leader_cpu_pct", "median_cpu_pct", "leader_mib", "median_mib"},
	}}
	spin, err := live.Calibrate(ctx)
	if err != nil {
		return experiment.Outcome{}, err
	}
	t.Fleet, err = live.NewFleet()
	if err != nil {
		return experiment.Outcome{}, err
	}
	defer t.Close()
	if err := t.form(ctx); err != nil {
		return experiment.Outcome{}, err
	}
	t.client, err = host.Dial(ctx, t.Fleet.Hosts[0].Addr, t.Token)
	if err != nil {
		return experiment.Outcome{}, err
	}
	defer t.client.Close()
	return experiment.Outcome{Table: t.table}, t.run(ctx, spin)
}

func (t *trial) form(ctx context.Context) error {
	start := time.Now()
	err := os.WriteFile(filepath.Join(t.Fleet.Dir, "in.jsonl"), bytes.Repeat([]byte("{}\n"), 10_000), 0o600)
	for i := 0; i < t.Processes && err == nil; i++ {
		cores := workerCores / float64(t.Processes-liveApps)
		if i >= t.Processes-liveApps {
			cores = ingressCores
		}
		err = t.Add(ctx, "--cpu", fmt.Sprint(cores))
	}
	fmt.Fprintf(t.Log, "%d hosts started in %.1f s\n", len(t.Fleet.Hosts), time.Since(start).Seconds())
	return err
}

func (t *trial) run(ctx context.Context, spin live.Spin) error {
	settle := time.Duration(t.Processes) * settleEach
	if err := errors.Join(sleep.For(ctx, settle/2), t.phase(ctx, "idle", t.Hold)); err != nil {
		return err
	}
	for i := range liveApps - 1 {
		if err := t.deploy(ctx, spin, i, fmt.Sprint("rate: ", baseRate)); err != nil {
			return err
		}
	}
	// The burst begins within its phase, and the planner is not told of it.
	calm := settle + t.Hold + t.Hold/4
	if err := t.deploy(ctx, spin, liveApps-1, fmt.Sprintf("steps: [{rate: %d, for: %v}, {rate: %d}]", baseRate, calm, burstRate)); err != nil {
		return err
	}
	if err := errors.Join(sleep.For(ctx, settle), t.phase(ctx, "steady", t.Hold)); err != nil {
		return err
	}
	return errors.Join(t.phase(ctx, "onset", t.Hold), t.phase(ctx, "burst", t.Hold))
}

func (t *trial) deploy(ctx context.Context, spin live.Spin, i int, pace string) error {
	const text = "name: a%d\nsource: {file: in.jsonl, repeat: forever, host: %s, pace: {%s, buffer: %v}}\nstages: [%s]\nsink: {file: out%[1]d.jsonl, host: %[2]s}"
	ingress := t.Fleet.Hosts[len(t.Fleet.Hosts)-1-i].Name
	app, err := host.ParseApplication(filepath.Join(t.Fleet.Dir, "app.yaml"), fmt.Appendf(nil, text, i, ingress, pace, buffer, spin.Stage(recordCPU)))
	if err == nil {
		_, err = t.client.Deploy(ctx, app, host.DeployOptions{})
	}
	return err
}

// reading is the counters at one moment. cpu and memory are by host.
type reading struct {
	at          time.Time
	report      status.Report
	cpu, memory []float64
}

func (t *trial) read(ctx context.Context) (r reading, err error) {
	r.report, err = t.client.Status(ctx)
	r.at = time.Now()
	for _, p := range t.Fleet.Hosts {
		cpu, memory, failed := usage(p)
		r.cpu = append(r.cpu, cpu)
		r.memory = append(r.memory, memory/(1<<20))
		err = errors.Join(err, failed)
	}
	return r, err
}

func (t *trial) phase(ctx context.Context, name string, hold time.Duration) error {
	from, err := t.read(ctx)
	if err := errors.Join(err, sleep.For(ctx, hold)); err != nil {
		return err
	}
	to, err := t.read(ctx)
	if err != nil {
		return err
	}
	seconds := to.at.Sub(from.at).Seconds()
	var alive, written, missed float64
	working := map[string]bool{}
	for _, app := range to.report.Apps {
		if app.Error != "" || len(app.Stages) == 0 {
			return fmt.Errorf("%s is %s: %s", app.Name, app.State, app.Cause)
		}
		before, _ := from.report.App(app.Name)
		written += float64(app.Written - before.Written)
		missed += float64(app.Missed - before.Missed)
		for name, records := range app.Stages[0].Hosts {
			if len(before.Stages) == 0 || records > before.Stages[0].Hosts[name] {
				working[name] = true
			}
		}
	}
	leader := 0
	for _, h := range to.report.Hosts {
		if h.Alive {
			alive++
		}
		if h.Leader {
			leader = slices.IndexFunc(t.Fleet.Hosts, func(p *live.Process) bool { return p.Name == h.Name })
		}
	}
	for i := range to.cpu {
		to.cpu[i] = 100 * (to.cpu[i] - from.cpu[i]) / seconds
	}
	row := []float64{alive, float64(len(working)), written / seconds, missed, to.cpu[leader], median(to.cpu), to.memory[leader], median(to.memory)}
	fmt.Fprintf(t.Log, "%s: %.1f\n", name, row)
	t.table.Add([]string{name}, [][]float64{row})
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
