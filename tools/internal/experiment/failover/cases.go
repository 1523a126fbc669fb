package failover

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/experiment"
)

// fault does something to the ingress, which also leads the cluster and has the sinks, or to the home of the stateful stage.
type fault struct {
	name   string
	home   bool
	strike func(l *lab, host string) error
}

var faults = []fault{
	{"none", false, func(*lab, string) error { return nil }},
	{"kill-ingress", false, (*lab).wipe},
	{"drain-ingress", false, func(l *lab, host string) error { return l.weir("drain", host) }},
	{"stop-ingress", false, func(l *lab, host string) error { return l.hosts[host].Process.Signal(syscall.SIGTERM) }},
	{"freeze-ingress", false, (*lab).freeze},
	{"kill-home", true, (*lab).wipe},
	{"drain-home", true, func(l *lab, host string) error { return l.weir("drain", host) }},
	{"freeze-home", true, (*lab).freeze},
}

func (l *lab) wipe(host string) error {
	l.kill(host)
	return os.RemoveAll(filepath.Join(l.dir, host))
}

func (l *lab) freeze(host string) error { return suspend(l.hosts[host].Process, time.Second) }

func homeOf(app status.App) string { return app.Stages[len(app.Stages)-1].Home }

// measure returns the longest time in which the output got no further, and 100 if the fault moved anything or else 0.
func (o Options) measure(ctx context.Context, f fault) (pause time.Duration, moved float64, err error) {
	l, err := startLab(ctx, o)
	defer l.close()
	if err != nil {
		return 0, 0, err
	}
	before, err := l.deploy(anyHost, 3)
	if err != nil {
		return 0, 0, err
	}
	victim := before.Ingress[0]
	if f.home {
		victim = homeOf(before)
	}
	l.via = "h4"
	if victim == l.via {
		l.via = "h1"
	}
	struck := make(chan error, 1)
	go func() { struck <- f.strike(l, victim) }()
	pause, err = l.longestPause(struck)
	if err != nil {
		return 0, 0, err
	}
	after, err := l.await(func(status.App) bool { return true })
	if err != nil {
		return 0, 0, err
	}
	if after.Ingress[0] != before.Ingress[0] || homeOf(after) != homeOf(before) {
		moved = 100
	}
	return pause, moved, l.verify()
}

// compareCPU runs the same application with one copy and with three, in turn.
func (o Options) compareCPU(ctx context.Context, progress *experiment.Progress) (runs [][]float64, err error) {
	l, err := startLab(ctx, o)
	defer l.close()
	if err != nil {
		return nil, err
	}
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
	if err := l.sleep(l.Hold); err != nil {
		return 0, err
	}
	after, err := l.cpu()
	return (after - before).Seconds() / time.Since(began).Seconds(), err
}

// cpu adds up the hosts' threads, which the scheduler counts more finely than their processes.
func (l *lab) cpu() (sum time.Duration, err error) {
	for _, host := range l.hosts {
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
		return 0, fmt.Errorf("/proc does not tell the CPU of the hosts in %s", l.dir)
	}
	return sum, nil
}
