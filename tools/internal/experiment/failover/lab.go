package failover

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	anyHost = "[h1, h2, h3, h4]"
	app     = `
name: app
source: {file: in.jsonl, follow: true, host: %s}
stages:
%s  - {service: aggregate, hosts: %s, config: {time: t, window: 1s, lateness: 0s, by: k, values: {v: sum(v), n: count()}}}
sink: {file: out.jsonl, host: [h1, h2, h3, h4]}`
	// Overloaded hosts lend lentCores each, and get about overload times what they can do if a round of spin takes spinRound.
	lentCores, overload, spinRound = 0.2, 10, 50 * time.Nanosecond
	// settle is how long the application runs before it is measured.
	settle = 1300 * time.Millisecond
	// statusEvery separates two looks at the cluster.
	statusEvery = 30 * time.Millisecond
)

// lab is four hosts on loopback, and the files that they share.
type lab struct {
	Options
	ctx   context.Context
	fleet *live.Fleet
	// via is the host that takes commands.
	via  string
	feed *feed
	// stageHosts is where the stateful stage may run.
	stageHosts string
	// overloaded has the hosts lend little CPU, and the records take much.
	overloaded bool
	// readRate is the records a second that the application read once it was deployed.
	readRate float64
}

// startLab returns a lab that must be closed.
func startLab(ctx context.Context, o Options, overloaded bool) (*lab, error) {
	fleet, err := live.NewFleet()
	if err != nil {
		return nil, err
	}
	l := &lab{Options: o, ctx: ctx, fleet: fleet, via: "h1", stageHosts: "[h2, h3, h4]", overloaded: overloaded}
	if err := l.form(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) form() error {
	var flags []string
	if l.overloaded {
		flags = []string{"--cpu", fmt.Sprint(lentCores)}
	}
	for range 4 {
		if err := l.fleet.Add(l.ctx, flags...); err != nil {
			return err
		}
	}
	return live.Until(l.ctx, "the voters", statusEvery, func() (bool, error) {
		report, err := l.status()
		return len(slices.DeleteFunc(report.Hosts, func(h status.Host) bool { return !h.Voter })) == 3, err
	})
}

func (l *lab) close() {
	if l.feed != nil {
		_ = l.feed.stop() // A run that got as far has reported it.
	}
	l.fleet.Close()
}

func (l *lab) ask(args ...string) ([]byte, error) {
	command := l.fleet.Command(l.ctx, append(args, "--host", l.fleet.Host(l.via).Addr)...)
	var complaint bytes.Buffer
	command.Stderr = &complaint
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("weir %s: %w: %s", args[0], err, &complaint)
	}
	return text, nil
}

func (l *lab) weir(args ...string) error {
	_, err := l.ask(args...)
	return err
}

func (l *lab) status() (report status.Report, err error) {
	text, err := l.ask("status", "--json")
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	return report, err
}

// await returns the application once it runs and meets a condition.
func (l *lab) await(met func(status.App) bool) (app status.App, err error) {
	err = live.Until(l.ctx, "the application", statusEvery, func() (bool, error) {
		report, err := l.status()
		app, _ = report.App("app")
		if app.State == status.Failed {
			return false, fmt.Errorf("the application failed: %s", app.Error)
		}
		return app.State == status.Running && !app.Starting && met(app), err
	})
	return app, err
}

// spin returns a stage that needs overload times what the hosts lend, if they are to be overloaded.
func (l *lab) spin() string {
	if !l.overloaded {
		return ""
	}
	perRecord := overload * lentCores * float64(len(l.fleet.Hosts)) / float64(l.Rate)
	return fmt.Sprintf("  - {service: spin, config: {rounds: %.0f}}\n", perRecord/spinRound.Seconds())
}

// deploy lets the application enter at some hosts, and run for a while.
func (l *lab) deploy(hosts string, copies int) (_ status.App, err error) {
	if l.feed == nil {
		l.feed, err = startFeed(filepath.Join(l.fleet.Dir, "in.jsonl"), l.Rate, l.Keys)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(l.fleet.Dir, "app.yaml"), fmt.Appendf(nil, app, hosts, l.spin(), l.stageHosts), 0o600)
	}
	if err == nil {
		err = l.weir("deploy", "app.yaml")
	}
	if err != nil {
		return status.App{}, err
	}
	running := func(app status.App) bool { return app.Copies == copies && app.Checkpointed > 0 }
	first, err := l.await(running)
	if err != nil {
		return first, err
	}
	began := time.Now()
	if err := sleep.For(l.ctx, settle); err != nil {
		return first, err
	}
	settled, err := l.await(running)
	l.readRate = float64(settled.Read-first.Read) / time.Since(began).Seconds()
	return settled, err
}
