package failover

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/experiment"
)

// fault does something to the ingress, which also leads the cluster and has the sinks, or to the home of the stateful stage.
type fault struct {
	name             string
	home, overloaded bool
	strike           func(l *lab, host string) error
}

var faults = []fault{
	{name: "none", strike: func(*lab, string) error { return nil }},
	{name: "kill-ingress", strike: (*lab).wipe},
	{name: "drain-ingress", strike: (*lab).drain},
	{name: "drain-overloaded", strike: (*lab).drain, overloaded: true},
	{name: "stop-ingress", strike: func(l *lab, host string) error { return l.fleet.Host(host).Process.Signal(syscall.SIGTERM) }},
	{name: "freeze-ingress", strike: (*lab).freeze},
	{name: "kill-home", strike: (*lab).wipe, home: true},
	{name: "drain-home", strike: (*lab).drain, home: true},
	{name: "freeze-home", strike: (*lab).freeze, home: true},
}

func (l *lab) drain(host string) error { return l.weir("drain", host) }

func (l *lab) wipe(host string) error {
	p := l.fleet.Host(host)
	_ = p.Process.Kill() // It may have exited.
	_ = p.Wait()
	return os.RemoveAll(filepath.Join(l.fleet.Dir, host))
}

func (l *lab) freeze(host string) error { return suspend(l.fleet.Host(host).Process, time.Second) }

func homeOf(app status.App) string { return app.Stages[len(app.Stages)-1].Home }

// outcome is what one fault came to.
type outcome struct {
	// pause is the longest time in which the output got no further, and took that of the fault's own command.
	pause, took time.Duration
	moved       bool
	// load is the input's rate over that at which it was read.
	load float64
}

func (o Options) measure(ctx context.Context, f fault) (out outcome, err error) {
	l, err := startLab(ctx, o, f.overloaded)
	if err != nil {
		return out, err
	}
	defer l.close()
	before, err := l.deploy(anyHost, 3)
	if err != nil {
		return out, err
	}
	out.load = float64(l.Rate) / l.readRate
	victim := before.Ingress[0]
	if f.home {
		victim = homeOf(before)
	}
	l.via = "h4"
	if victim == l.via {
		l.via = "h1"
	}
	struck := make(chan error, 1)
	go func() {
		began := time.Now()
		err := f.strike(l, victim)
		out.took = time.Since(began)
		struck <- err
	}()
	pause, err := l.longestPause(struck)
	if err != nil {
		return outcome{}, err
	}
	out.pause = pause
	after, err := l.await(func(status.App) bool { return true })
	if err != nil {
		return out, err
	}
	out.moved = after.Ingress[0] != before.Ingress[0] || homeOf(after) != homeOf(before)
	return out, l.verify()
}

// compareCPU runs the same application with one copy and with three, in turn.
func (o Options) compareCPU(ctx context.Context, progress *experiment.Progress) (runs [][]float64, err error) {
	l, err := startLab(ctx, o, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	l.stageHosts = "h2" // Else plans, which differ from one deployment to the next, would decide the outcome.
	for range o.Repeats {
		one, err := l.cores("h1", 1)
		if err != nil {
			return nil, err
		}
		three, err := l.cores(anyHost, 3)
		if err != nil {
			return nil, err
		}
		runs = append(runs, []float64{one, three, 100 * (three/one - 1)})
		progress.Done()
	}
	return runs, l.verify()
}

// cores returns what all hosts use together, while the application may enter at some.
func (l *lab) cores(hosts string, copies int) (float64, error) {
	if _, err := l.deploy(hosts, copies); err != nil {
		return 0, err
	}
	began := time.Now()
	before, err := l.cpu()
	if err != nil {
		return 0, err
	}
	if err := sleep.For(l.ctx, l.Hold); err != nil {
		return 0, err
	}
	after, err := l.cpu()
	return (after - before).Seconds() / time.Since(began).Seconds(), err
}

// cpu adds up the hosts' threads, which the scheduler counts more finely than their processes.
func (l *lab) cpu() (sum time.Duration, err error) {
	for _, host := range l.fleet.Hosts {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", host.Process.Pid)) // The pattern is well formed.
		for _, thread := range threads {
			var used time.Duration
			if text, err := os.ReadFile(thread); err == nil {
				_, _ = fmt.Sscan(string(text), &used)
			}
			sum += used
		}
	}
	if sum == 0 {
		return 0, fmt.Errorf("/proc does not tell the CPU of the hosts in %s", l.fleet.Dir)
	}
	return sum, nil
}
