package failover

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/host/status"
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
	// patience bounds each wait, and settle is how long the application runs before it is measured.
	patience, settle = time.Minute, 1300 * time.Millisecond
)

// lab is four hosts on loopback, and the files that they share.
type lab struct {
	Options
	ctx   context.Context
	dir   string
	hosts map[string]*exec.Cmd
	addrs map[string]string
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

// startLab returns a lab that must be closed, even after an error.
func startLab(ctx context.Context, o Options, overloaded bool) (l *lab, err error) {
	l = &lab{Options: o, ctx: ctx, hosts: map[string]*exec.Cmd{}, addrs: map[string]string{}, via: "h1", stageHosts: "[h2, h3, h4]", overloaded: overloaded}
	l.dir, err = os.MkdirTemp("", "weir-failover-")
	if err != nil {
		return l, err
	}
	token, err := l.output("token")
	if err == nil {
		err = os.WriteFile(filepath.Join(l.dir, "token"), token, 0o600)
	}
	for _, name := range []string{"h1", "h2", "h3", "h4"} {
		if err == nil {
			err = l.start(name)
		}
	}
	if err != nil {
		return l, err
	}
	return l, l.until("the voters", func() (bool, error) {
		report, err := l.status()
		return len(slices.DeleteFunc(report.Hosts, func(h status.Host) bool { return !h.Voter })) == 3, err
	})
}

func (l *lab) start(name string) error {
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	l.addrs[name] = free.LocalAddr().String()
	_ = free.Close() // It only found a port.
	args := []string{"host", "--name", name, "--data", name, "--token-file", "token", "--listen", l.addrs[name]}
	if name != "h1" {
		args = append(args, "--join", l.addrs["h1"])
	}
	if l.overloaded {
		args = append(args, "--cpu", fmt.Sprint(lentCores))
	}
	log, err := os.Create(filepath.Join(l.dir, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	host := exec.CommandContext(l.ctx, l.Program, args...)
	host.Dir = l.dir
	host.Stderr = log
	if err := host.Start(); err != nil {
		return err
	}
	l.hosts[name] = host
	return l.until(name+" to start", func() (bool, error) {
		text, err := os.ReadFile(log.Name())
		return bytes.Contains(text, []byte("the host is ready")), err
	})
}

func (l *lab) kill(name string) {
	_ = l.hosts[name].Process.Kill() // It may have exited.
	_ = l.hosts[name].Wait()
}

func (l *lab) close() {
	if l.feed != nil {
		_ = l.feed.stop() // A run that got as far has reported it.
	}
	for name := range l.hosts {
		l.kill(name)
	}
	_ = os.RemoveAll(l.dir)
}

func (l *lab) output(args ...string) ([]byte, error) {
	command := exec.CommandContext(l.ctx, l.Program, args...)
	command.Dir = l.dir
	var complaint bytes.Buffer
	command.Stderr = &complaint
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("weir %s: %w: %s", args[0], err, &complaint)
	}
	return text, nil
}

func (l *lab) ask(args ...string) ([]byte, error) {
	return l.output(append(args, "--host", l.addrs[l.via], "--token-file", "token")...)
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

func (l *lab) sleep(span time.Duration) error {
	select {
	case <-l.ctx.Done():
		return l.ctx.Err()
	case <-time.After(span):
		return nil
	}
}

func (l *lab) until(what string, met func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if done, err := met(); done || err != nil {
			return err
		}
		if err := l.sleep(30 * time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}

// await returns the application once it runs and meets a condition.
func (l *lab) await(met func(status.App) bool) (app status.App, err error) {
	err = l.until("the application", func() (bool, error) {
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
	perRecord := overload * lentCores * float64(len(l.hosts)) / float64(l.Rate)
	return fmt.Sprintf("  - {service: spin, config: {rounds: %.0f}}\n", perRecord/spinRound.Seconds())
}

// deploy lets the application enter at some hosts, and run for a while.
func (l *lab) deploy(hosts string, copies int) (_ status.App, err error) {
	if l.feed == nil {
		l.feed, err = startFeed(filepath.Join(l.dir, "in.jsonl"), l.Rate, l.Keys)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(l.dir, "app.yaml"), fmt.Appendf(nil, app, hosts, l.spin(), l.stageHosts), 0o600)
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
	if err := l.sleep(settle); err != nil {
		return first, err
	}
	settled, err := l.await(running)
	l.readRate = float64(settled.Read-first.Read) / time.Since(began).Seconds()
	return settled, err
}
