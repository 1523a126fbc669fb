// Package capacity compares the highest rates that cost tables predict with those that live hosts reach.
package capacity

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/costtable"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/scenario"
	"github.com/weir/weir/tools/internal/sizing"
)

// Live costs are taken at 1/lightLoad of the measured rate.
const lightLoad = 20

// Options are those of weir experiment capacity.
type Options struct {
	Cases []string
	Hosts []int
	// CPU is the cores that the hosts of a run lend together.
	CPU float64
	// Hold is how long each rate is measured, after half as long to settle.
	Hold         time.Duration
	Repeats      int
	Dir          string
	Results, Log io.Writer
}

// Defaults take about five minutes.
func Defaults() Options {
	return Options{Cases: CaseNames(), Hosts: []int{1, 4}, CPU: 0.8, Hold: 3 * time.Second, Repeats: 3, Dir: "results"}
}

// Validate names the first option that is out of range.
func (o Options) Validate() error {
	for _, name := range o.Cases {
		if !slices.Contains(CaseNames(), name) {
			return fmt.Errorf("unknown case %q; there are %v", name, CaseNames())
		}
	}
	switch {
	case slices.ContainsFunc(o.Hosts, func(n int) bool { return n < 1 || n > host.MaxLocalHosts }):
		return fmt.Errorf("a run has 1 to %d hosts", host.MaxLocalHosts)
	case !(o.CPU > 0) || o.Hold <= 0 || o.Repeats < 1:
		return errors.New("cpu, hold and repeats must be above 0")
	}
	return nil
}

// Run prints a table, and saves it as capacity.csv.
func Run(ctx context.Context, o Options) error {
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "weir-capacity-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	table := &experiment.Table{
		Keys: []string{"case", "hosts"}, Measures: []string{"measured", "from_profile", "profile_error_pct", "from_live", "live_error_pct", "cpu_got_pct"},
	}
	progress := experiment.NewProgress(o.Log, "capacity", len(o.Cases)*len(o.Hosts)*o.Repeats)
	for _, name := range o.Cases {
		w := workloads[slices.Index(CaseNames(), name)]
		if err := os.WriteFile(filepath.Join(dir, "sample.jsonl"), w.sample(), 0o600); err != nil {
			return err
		}
		for _, hosts := range o.Hosts {
			runs := make([][]float64, o.Repeats)
			for i := range runs {
				t := trial{Options: o, workload: w, hosts: hosts, file: filepath.Join(dir, "app.yaml")}
				if runs[i], err = t.run(ctx); err != nil {
					return fmt.Errorf("%s on %d hosts: %w", name, hosts, err)
				}
				progress.Done()
			}
			table.Add([]string{name, fmt.Sprint(hosts)}, runs)
		}
	}
	return errors.Join(table.Print(o.Results), table.SaveCSV(filepath.Join(o.Dir, "capacity.csv")))
}

// trial is one case on one cluster.
type trial struct {
	Options
	workload
	hosts   int
	file    string
	cluster *host.Local
}

func (t *trial) run(ctx context.Context) ([]float64, error) {
	profiled, err := t.fromProfile(ctx)
	if err != nil {
		return nil, err
	}
	measured, got, err := t.highest(ctx)
	if err != nil {
		return nil, err
	}
	sampled, err := t.fromLive(ctx, measured/lightLoad)
	return []float64{measured, profiled, 100 * (profiled/measured - 1), sampled, 100 * (sampled/measured - 1), 100 * got}, err
}

// fromProfile does what weir profile and weir plan would with the application's file.
func (t *trial) fromProfile(ctx context.Context) (float64, error) {
	if err := os.WriteFile(t.file, t.application("profiled", 0), 0o600); err != nil {
		return 0, err
	}
	rows, err := kit.ProfileApp(ctx, t.file, kit.Input{}, kit.ProfileOptions{Duration: t.Hold / 3})
	if err != nil {
		return 0, err
	}
	costs, bad := costtable.New(rows).Costs()
	outline, err := kit.OutlineApp(t.file)
	if err := errors.Join(bad, err); err != nil {
		return 0, err
	}
	model, err := sizing.New(outline, costs, t.CPU/float64(t.hosts), 0)
	if err != nil {
		return 0, err
	}
	return model.MaxRate(t.hosts)
}

// newCluster starts hosts that have measured nothing yet.
func (t *trial) newCluster(ctx context.Context) (err error) {
	t.cluster, err = host.StartLocal(ctx, t.hosts, func(_ int, config *host.Config) {
		config.CPU = t.CPU / float64(t.hosts)
		config.Outputs = map[string]io.Writer{"out": io.Discard}
	})
	return err
}

// start deploys the application, and waits until records come through and for it to settle.
func (t *trial) start(ctx context.Context, name string, rate float64) error {
	app, err := host.ParseApplication(t.file, t.application(name, rate))
	if err == nil {
		_, err = t.cluster.Deploy(ctx, app, host.DeployOptions{})
	}
	if err == nil {
		_, err = t.beyond(ctx, progress{})
	}
	if err != nil {
		return err
	}
	return sleep.For(ctx, t.Hold/2)
}

// progress is the records that the first stage has delivered, and the part of their lent cores that the hosts get.
type progress struct {
	at      time.Time
	records int64
	got     float64
}

// beyond waits for more records than before.
func (t *trial) beyond(ctx context.Context, before progress) (progress, error) {
	for {
		report, err := t.cluster.Status(ctx)
		if err != nil {
			return progress{}, err
		}
		app := report.Apps[0]
		if app.Error != "" {
			return progress{}, errors.New(app.Error)
		}
		if len(app.Stages) > 0 && app.Stages[0].In > before.records {
			now := progress{at: time.Now(), records: app.Stages[0].In}
			for _, h := range report.Hosts {
				now.got += min(h.Available, h.CPU) / t.CPU
			}
			return now, nil
		}
		if err := sleep.For(ctx, 10*time.Millisecond); err != nil {
			return progress{}, err
		}
	}
}

// highest measures the rate of a source that is read as fast as it can be.
func (t *trial) highest(ctx context.Context) (rate, got float64, err error) {
	if err := t.newCluster(ctx); err != nil {
		return 0, 0, err
	}
	defer t.cluster.Close()
	if err := t.start(ctx, "full", 0); err != nil {
		return 0, 0, err
	}
	from, err := t.beyond(ctx, progress{})
	if err := errors.Join(err, sleep.For(ctx, t.Hold)); err != nil {
		return 0, 0, err
	}
	to, err := t.beyond(ctx, from)
	if err != nil {
		return 0, 0, err
	}
	return float64(to.records-from.records) / to.at.Sub(from.at).Seconds(), to.got, nil
}

// fromLive does what weir services would while the application runs at a rate.
func (t *trial) fromLive(ctx context.Context, rate float64) (float64, error) {
	if err := t.newCluster(ctx); err != nil {
		return 0, err
	}
	defer t.cluster.Close()
	if err := t.start(ctx, "light", rate); err != nil {
		return 0, err
	}
	if err := sleep.For(ctx, t.Hold/2); err != nil {
		return 0, err
	}
	services, err := t.cluster.Services(ctx)
	if err != nil {
		return 0, err
	}
	_, limits, err := scenario.Limits(services)
	if err != nil {
		return 0, err
	}
	if len(limits) != 1 {
		return 0, errors.New("the application is not in the cost table")
	}
	return limits[0], nil
}
