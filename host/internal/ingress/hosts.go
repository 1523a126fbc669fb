package ingress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/worker"
)

// Host is a member of the cluster.
type Host struct {
	Name  string
	Alive bool
	// Services is what it offers. Empty means everything.
	Services []string
	// CPU is the cores that it lends, and Ingresses the flows that enter there.
	CPU       float64
	Ingresses int
	// Net is the bytes a second that it lends each way, or 0 for no limit.
	Net float64
}

func (h Host) mayRun(step deployment.Step) bool {
	return (len(step.Hosts) == 0 || slices.Contains(step.Hosts, h.Name)) && (step.Sink != nil || step.OfferedBy(h.Services))
}

// member is a host's standing in one epoch.
type member struct {
	steps []int
	// incarnation is that of the process that was prepared, or 0 if none is.
	incarnation      uint64
	preparing        bool
	retryAt, shunned time.Time
	silent, draining bool
	// lost says that a home no longer has the state that it was prepared with.
	lost    bool
	failure string
}

// survey follows the hosts: it begins epochs, prepares hosts, and finds which can be used.
func (in *Ingress) survey(now time.Time) {
	hosts := in.Hosts()
	if in.homes != nil && !in.saver.writing {
		in.checkHomes(now, hosts)
	}
	if in.exit || in.homes == nil && !in.beginEpoch(hosts) {
		return
	}
	for _, host := range hosts {
		in.follow(now, host)
	}
	changed, waiting := false, ""
	for step := range in.d.Steps {
		usable := in.usableHosts(now, hosts, step)
		changed = changed || !slices.Equal(usable, in.usable[step])
		if in.usable[step] = usable; len(usable) == 0 && waiting == "" {
			waiting = in.lacking(step)
		}
	}
	if changed {
		in.reroute()
	}
	if waiting != "" || len(in.router.routes) > 0 && !in.ledger.rejects.stuck {
		in.wait(waiting)
	}
	if !in.flowing && len(in.router.routes) > 0 {
		in.beginFlow()
	}
}

// lacking says why a step has no host, or "" if one is on its way. It fails the flow if none ever will be.
func (in *Ingress) lacking(step int) string {
	failure, hope := "", false
	for _, m := range in.members {
		switch {
		case !slices.Contains(m.steps, step):
		case m.preparing && !m.silent:
			return ""
		case m.failure != "":
			failure = m.failure
		default:
			hope = true
		}
	}
	if failure != "" && !hope {
		in.fail(errors.New(failure))
		return ""
	}
	if home := in.homes[step]; home != "" {
		return fmt.Sprintf("%s, which has %s", home, in.d.Describe(step))
	}
	if failure != "" {
		return fmt.Sprintf("a host that can run %s; one cannot: %s", in.d.Describe(step), failure)
	}
	return "a host that can run " + in.d.Describe(step)
}

func (in *Ingress) follow(now time.Time, host Host) {
	m := in.members[host.Name]
	if m == nil || m.incarnation == 0 && !m.preparing {
		// A host may have come back offering other services.
		steps := in.stepsOf(host)
		if m == nil {
			m = &member{}
			in.members[host.Name] = m
		}
		m.steps = steps
	}
	if len(m.steps) == 0 {
		return
	}
	health := in.Links.Watch(host.Name, len(in.window.flights) > 0 && slices.Contains(in.router.hosts, host.Name))
	if m.incarnation != 0 && health.Incarnation != m.incarnation {
		in.unprepared(host.Name)
	}
	if silent := health.Silence >= silentAfter; silent && !m.silent {
		in.window.recallVia(host.Name)
		if m.incarnation != 0 {
			in.Log.Printf(slog.LevelWarn, "%s is silent; no batch goes there until it answers", host.Name)
		}
	} else if !silent && m.silent && m.incarnation != 0 {
		in.Log.Printf(slog.LevelInfo, "%s answers again", host.Name)
	}
	m.silent, m.draining = health.Silence >= silentAfter, health.Draining
	if m.incarnation == 0 && !m.preparing && !m.lost && !m.silent && now.After(m.retryAt) {
		in.prepare(host.Name, m)
	}
}

func (in *Ingress) stepsOf(host Host) (steps []int) {
	for i, step := range in.d.Steps {
		if in.homes[i] == host.Name || !step.Ordered() && host.mayRun(step) {
			steps = append(steps, i)
		}
	}
	return steps
}

// usableHosts leaves out hosts that are draining or shunned, unless there are no others.
func (in *Ingress) usableHosts(now time.Time, hosts []Host, step int) []string {
	var preferred, others []string
	for _, host := range hosts {
		switch m := in.members[host.Name]; {
		case m.incarnation == 0 || m.silent || !slices.Contains(m.steps, step):
		case m.draining || now.Before(m.shunned):
			others = append(others, host.Name)
		default:
			preferred = append(preferred, host.Name)
		}
	}
	if len(preferred) == 0 {
		return others
	}
	return preferred
}

func (in *Ingress) prepare(host string, m *member) {
	a := worker.Assignment{
		Flow: in.flow, Epoch: in.number, Shard: in.Env.Shard, Ingress: in.Links.Self(),
		Deployment: in.d, Steps: m.steps, Next: in.saver.last.Next, Saved: map[int]saved.Step{},
	}
	a.Feed = in.Feed
	a.Feed.Piped = in.Feed.Piped && !in.sources.started // From then on the ingress keeps what it has read.
	for _, step := range m.steps {
		a.Saved[step] = in.saver.last.saved[in.keys[step]]
	}
	m.preparing = true
	in.background(func() func() {
		ctx, cancel := context.WithTimeout(in.ctx, prepareTimeout)
		defer cancel()
		reply, err := worker.Prepare(ctx, in.Node, host, a)
		return func() {
			if in.members[host] == m {
				in.prepared(host, m, reply, err)
				in.survey(time.Now())
			}
		}
	})
}

func (in *Ingress) prepared(host string, m *member, reply worker.Prepared, err error) {
	m.preparing, m.retryAt = false, time.Now().Add(retryAfter)
	switch {
	case err != nil:
		in.ledger.warnOnce(in.Log, "prepare "+host, "%s cannot take part yet: %v", host, err)
	case reply.Failure != "":
		m.failure, m.retryAt = reply.Failure, time.Now().Add(maxPatience)
		if in.flowing {
			in.ledger.warnOnce(in.Log, "failure "+host, "%s cannot take part: %s", host, reply.Failure)
		}
	default:
		m.incarnation, m.failure = reply.Incarnation, ""
		in.Links.Heard(host, message.Pong{Incarnation: reply.Incarnation, Draining: m.draining})
		for _, sink := range in.sinks {
			in.saver.noteFirstMark(in.keys[sink], reply.Marks[sink])
		}
	}
}

// unprepared handles a host that has forgotten the epoch, as one that restarted has.
func (in *Ingress) unprepared(host string) {
	if m := in.members[host]; m != nil && m.incarnation != 0 {
		m.incarnation, m.retryAt, m.lost = 0, time.Time{}, slices.Contains(in.homes, host)
		in.window.recallVia(host)
		for step, usable := range in.usable {
			in.usable[step] = slices.DeleteFunc(slices.Clone(usable), func(name string) bool { return name == host })
		}
		in.reroute()
	}
}

// broken handles a stream that failed between two hosts.
func (in *Ingress) broken(now time.Time, from, to string) {
	self := in.Links.Self()
	for _, f := range in.window.flights {
		if (from == self || f.visits(from)) && (to == self || f.visits(to)) {
			in.window.recall(f)
			if m := in.members[to]; m != nil && to != self {
				m.shunned = now.Add(shunFor)
			}
		}
	}
}

// Holds says what the flow still has on a host that is draining: whether work
// is on its way off it, and what can go nowhere else.
func (in *Ingress) Holds(host string) (moving bool, pinned []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.exit || in.number == 0 {
		return false, nil
	}
	in.survey(time.Now())
	if host == in.Links.Self() {
		pinned = append(pinned, "its source")
	}
	for step, usable := range in.usable {
		if slices.Contains(usable, host) {
			pinned = append(pinned, in.d.Describe(step))
		}
	}
	for _, f := range in.window.flights {
		for step, hop := range f.route {
			moving = moving || hop.Host == host && !slices.Contains(in.usable[step], host)
		}
	}
	return moving || in.waiting == "" && (in.handover || !in.flowing), pinned
}
