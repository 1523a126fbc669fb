package flow

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
)

// crew is the hosts of one epoch: which could take each step, and which are prepared to.
// A host is prepared once it is a home, a plan names it, or a step has no other.
type crew struct {
	*setting
	// homes has the host of each ordered step.
	homes   []string
	members []*member
	byName  map[string]*member
	// candidates lists the hosts that a plan may name for each step, and usable those that can take it now.
	candidates, usable [][]string
	// changed says that those lists are out of date.
	changed bool
}

// member is a host's standing in one epoch.
type member struct {
	name     string
	steps    []int
	standing standing
	// incarnation is that of the process that was prepared.
	incarnation       uint64
	wanted, warmed    bool
	silent, draining  bool
	answers           bool
	retryAt, shunTill time.Time
	// refusal is why the host cannot run its part.
	refusal string
	fitness fitness
}

type standing int

const (
	unasked standing = iota
	asked
	// troubled is a host whose last preparation failed. While that is repeated it is retried.
	troubled
	retried
	ready
	// lost is a home that no longer has the state that it was prepared with.
	lost
)

// fitness ranks the hosts for a step. Only those of the best rank are candidates.
type fitness int

const (
	unfit fitness = iota
	// lastResort is a host that is draining or shunned.
	lastResort
	fit
)

func newCrew(s *setting, homes []string) *crew {
	return &crew{
		setting: s, homes: homes, byName: map[string]*member{},
		candidates: make([][]string, len(homes)), usable: make([][]string, len(homes)),
	}
}

func (m *member) restarted(h Host) bool {
	return m.standing == ready && h.Incarnation != 0 && h.Incarnation != m.incarnation
}

// follow takes in a survey, and returns the hosts whose batches must be sent again.
func (c *crew) follow() (failing []string) {
	for _, host := range c.seen.Hosts {
		if c.byName[host.Name] == nil {
			c.byName[host.Name] = &member{name: host.Name}
			c.members = append(c.members, c.byName[host.Name])
		}
	}
	for _, m := range c.members {
		host, listed := c.host(m.name)
		silent := !listed || host.Silence >= c.Timers.Silent
		if m.restarted(host) && c.forget(m.name) || silent && !m.silent {
			failing = append(failing, m.name)
		}
		if m.standing == ready && silent && !m.silent {
			c.logf(slog.LevelWarn, "%s is silent; no batch goes there until it answers", m.name)
		} else if m.standing == ready && !silent && m.silent {
			c.logf(slog.LevelInfo, "%s answers again", m.name)
		}
		m.silent = silent
		c.changed = c.changed || m.draining != host.Draining
		m.draining = host.Draining
		m.answers = c.answers(host)
		if listed && (m.standing == unasked || m.standing == troubled) {
			c.assign(m, host) // It may have come back offering other services.
		}
	}
	return failing
}

func (c *crew) assign(m *member, host Host) {
	var steps []int
	for i, step := range c.app.Steps {
		if c.homes[i] == host.Name || (!step.Ordered() || step.Keyed != nil) && host.mayRun(step) {
			steps = append(steps, i)
		}
	}
	c.changed = c.changed || !slices.Equal(steps, m.steps)
	m.steps = steps
}

// takes reports whether a host may be sent the batches of one of its steps. Those of a keyed stage go only to its home.
func (c *crew) takes(m *member, step int) bool { return c.homes[step] == "" || c.homes[step] == m.name }

func (m *member) rank(now time.Time) fitness {
	switch {
	case m.silent || m.standing != ready && (m.standing > asked || !m.answers):
		return unfit
	case m.draining || now.Before(m.shunTill):
		return lastResort
	}
	return fit
}

// regroup brings candidates and usable up to date, and reports whether they may have changed.
func (c *crew) regroup(now time.Time) bool {
	for _, m := range c.members {
		rank := m.rank(now)
		c.changed = c.changed || rank != m.fitness
		m.fitness = rank
	}
	if !c.changed {
		return false
	}
	c.changed = false
	c.candidates = c.fittest(func(*member) bool { return true })
	c.usable = c.fittest(func(m *member) bool { return m.standing == ready })
	return true
}

// fittest lists for each step the hosts of the best rank among some.
func (c *crew) fittest(among func(*member) bool) [][]string {
	hosts, best := make([][]string, len(c.homes)), make([]fitness, len(c.homes))
	for _, m := range c.members {
		if m.fitness == unfit || !among(m) {
			continue
		}
		for _, step := range m.steps {
			if !c.takes(m, step) {
				continue
			}
			if m.fitness > best[step] {
				best[step] = m.fitness
				hosts[step] = nil
			}
			if m.fitness == best[step] {
				hosts[step] = append(hosts[step], m.name)
			}
		}
	}
	return hosts
}

// engage prepares the homes, the ingress's own host, those that a plan names, and one for each step that has none.
func (c *crew) engage(now time.Time, named []string, prepare Prepare) {
	for _, m := range c.members {
		m.wanted = m.wanted || m.name == c.Self || slices.Contains(named, m.name) || slices.Contains(c.homes, m.name)
	}
	for _, hosts := range c.candidates {
		if len(hosts) > 0 && !slices.ContainsFunc(hosts, func(host string) bool { return c.byName[host].wanted }) {
			c.byName[hosts[0]].wanted = true
		}
	}
	for _, m := range c.members {
		if !m.wanted || m.silent || len(m.steps) == 0 {
			continue
		}
		switch {
		case m.standing == unasked:
			m.standing = asked
		case m.standing == troubled && !now.Before(m.retryAt):
			m.standing = retried
		default:
			continue
		}
		prepare.Host = m.name
		prepare.Steps = m.steps
		c.emit(prepare)
	}
}

// warm has hosts compile the modules that they may come to run, which would otherwise hold up a re-plan or a move.
func (c *crew) warm() {
	for _, m := range c.members {
		if m.warmed || m.fitness != fit {
			continue
		}
		m.warmed = true
		var spare []deployment.Step
		for i, step := range c.app.Steps {
			if !m.wanted || !slices.Contains(m.steps, i) {
				spare = append(spare, step)
			}
		}
		host, _ := c.host(m.name)
		if modules := host.Modules(spare); len(modules) > 0 {
			c.emit(Warm{Host: m.name, Modules: modules})
		}
	}
}

func (c *crew) prepared(now time.Time, e Prepared, flowing bool) {
	m := c.byName[e.Host]
	c.changed = true
	m.standing = troubled
	switch {
	case e.Err != nil:
		m.retryAt = now.Add(c.Timers.Retry)
		c.warnOnce("prepare "+m.name, "%s cannot take part yet: %v", m.name, e.Err)
	case e.Refusal != "":
		m.refusal = e.Refusal
		m.retryAt = now.Add(longWait * c.Timers.Resend)
		if flowing {
			c.warnOnce("refusal "+m.name, "%s cannot take part: %s", m.name, e.Refusal)
		}
	default:
		m.standing = ready
		m.incarnation = e.Incarnation
		m.refusal = ""
	}
}

// forget notes that a host no longer knows the epoch, and reports whether that is news.
func (c *crew) forget(host string) bool {
	m := c.byName[host]
	if m == nil || m.standing != ready {
		return false
	}
	m.standing = unasked
	if slices.Contains(c.homes, host) {
		m.standing = lost
	}
	c.changed = true
	c.usable = c.fittest(func(m *member) bool { return m.standing == ready })
	return true
}

func (c *crew) shun(now time.Time, host string) {
	if m := c.byName[host]; m != nil {
		m.shunTill = now.Add(c.Timers.Shun)
	}
}

// engaged returns the hosts that may have something of the epoch.
func (c *crew) engaged() (hosts []string) {
	for _, m := range c.members {
		if m.wanted && len(m.steps) > 0 {
			hosts = append(hosts, m.name)
		}
	}
	return hosts
}

// lacking says what some step waits for, or "" if each has a host or one is on its way.
// If every host has refused a step it returns the reason, and final.
func (c *crew) lacking() (what string, final bool) {
	for step, usable := range c.usable {
		if len(usable) > 0 || len(c.candidates[step]) > 0 {
			continue
		}
		refusal, open := "", false
		for _, m := range c.members {
			switch {
			case !slices.Contains(m.steps, step) || !c.takes(m, step):
			case m.refusal == "":
				open = true
			default:
				refusal = m.refusal
			}
		}
		switch home := c.homes[step]; {
		case refusal != "" && !open:
			return refusal, true
		case home != "":
			return fmt.Sprintf("%s, which has %s", home, c.app.Describe(step)), false
		case refusal != "":
			return fmt.Sprintf("a host that can run %s; one cannot: %s", c.app.Describe(step), refusal), false
		}
		return "a host that can run " + c.app.Describe(step), false
	}
	return "", false
}
