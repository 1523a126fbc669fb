package flow

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

type (
	// Copy has another host store a checkpoint that this one has stored. It is answered by [Copied].
	Copy struct {
		Host       string
		Checkpoint saved.Checkpoint
	}
	// Copied answers a [Copy].
	Copied struct {
		Host string
		Err  error
	}
	// Appoint asks the catalog to name these standbys. It is answered by [Appointed].
	Appoint struct{ deployment.Custody }
	// Appointed answers a [Appoint]. After an error the catalog may have done it, or may yet.
	Appointed struct{ Err error }
)

func (Copy) effect()     {}
func (Appoint) effect()  {}
func (Copied) event()    {}
func (Appointed) event() {}

// copies keeps the checkpoint on the hosts that could take over, and says which checkpoint counts.
// It keeps the promise of [deployment.Custody].
type copies struct {
	*setting
	term, change uint64
	// latest is this term's last checkpoint on this host, and counted the last that every standby has had.
	latest, counted saved.Checkpoint
	// named is the standbys as the catalog last confirmed them, under revision. bound has those and all that it may have named since.
	named, bound []string
	revision     uint64
	// wanted is the hosts that should be standbys, best first.
	wanted   []string
	standbys map[string]*standby

	// asked is what the catalog is asked for, while asking. After a failure it is asked again at retryAt.
	asked   []string
	asking  bool
	retryAt time.Time
}

// standby is what is known of a host's copy.
type standby struct {
	has, sending saved.Checkpoint
	// sentAt is zero unless a copy is under way.
	sentAt      time.Time
	incarnation uint64
	warmed      uint64
	failures    int
	retryAt     time.Time
	shunTill    time.Time
}

func (c *copies) open(d *deployment.Deployment, term uint64) {
	c.term = term
	c.named = d.Custody.Standbys
	c.bound = d.Custody.Standbys
	c.revision = d.Revision
	c.standbys = map[string]*standby{}
}

func (c *copies) of(host string) *standby {
	if c.standbys[host] == nil {
		c.standbys[host] = &standby{}
	}
	return c.standbys[host]
}

// copied reports whether the flow's checkpoints are to be copied.
func (s *setting) copied() bool { return s.Durable && s.app.Moves() && !s.Feed.Piped }

// stamp returns that of the next checkpoint.
func (c *copies) stamp() saved.Stamp {
	stamp := saved.Stamp{Term: c.term, Serial: c.latest.Stamp.Serial + 1}
	if c.copied() {
		stamp.Host = c.Self
	}
	return stamp
}

// unstamped reports whether the flow has yet to store a checkpoint that can be copied.
func (c *copies) unstamped() bool { return c.copied() && c.latest.Stamp.Host == "" }

// current reports whether the last checkpoint counts.
func (c *copies) current() bool { return c.counted.Stamp == c.latest.Stamp }

func (c *copies) stored(checkpoint saved.Checkpoint) {
	c.latest = checkpoint
	c.count()
}

func (c *copies) count() {
	oldest := &c.latest
	for _, host := range c.bound {
		if has := &c.of(host).has; has.Stamp.Serial < oldest.Stamp.Serial {
			oldest = has
		}
	}
	if oldest.Stamp.Serial > c.counted.Stamp.Serial {
		c.counted = *oldest
	}
}

func (c *copies) caughtUp(host string) bool {
	return c.of(host).has.Stamp.Serial >= max(1, c.counted.Stamp.Serial)
}

// sound reports whether a host can be relied on to take copies.
func (c *copies) sound(now time.Time, name string) bool {
	host, listed := c.host(name)
	if !listed || name == c.Self || !c.copied() || !c.app.MayEnter(name) || now.Before(c.of(name).shunTill) {
		return false
	}
	if slices.Contains(c.bound, name) {
		return host.Silence < c.Timers.Lost
	}
	return c.answers(host)
}

// follow takes in a survey.
func (c *copies) follow(now time.Time) {
	c.wanted = nil
	if !c.copied() {
		return
	}
	var hosts []Host
	for _, host := range c.seen.Hosts {
		if h := c.of(host.Name); host.Incarnation != 0 && host.Incarnation != h.incarnation {
			if h.incarnation != 0 {
				// It may have come back with an empty disk.
				h.has = saved.Checkpoint{}
				h.shunTill = time.Time{}
			}
			h.incarnation = host.Incarnation
		}
		if !host.Draining && c.sound(now, host.Name) {
			hosts = append(hosts, host)
		}
	}
	listed := c.app.SourceHosts()
	slices.SortFunc(hosts, func(a, b Host) int {
		return cmp.Or(
			cmp.Compare(slices.Index(listed, a.Name), slices.Index(listed, b.Name)),
			prefer(slices.Contains(c.bound, a.Name), slices.Contains(c.bound, b.Name)), cmp.Compare(c.tieBreak(a), c.tieBreak(b)))
	})
	for _, host := range hosts[:min(maxStandbys, len(hosts))] {
		c.wanted = append(c.wanted, host.Name)
		if h := c.of(host.Name); h.warmed != c.app.Revision {
			h.warmed = c.app.Revision
			c.emit(Warm{Host: host.Name, Modules: host.Modules(c.app.Steps)})
		}
	}
}

// advance sends the copies that are due, and brings the catalog into line.
func (c *copies) advance(now time.Time) {
	if len(c.wanted)+len(c.bound) == 0 || c.seen.Hosts == nil || c.unstamped() {
		return
	}
	for _, host := range slices.Concat(c.wanted, c.bound) {
		h := c.of(host)
		if h.sentAt.IsZero() && h.has.Stamp != c.latest.Stamp && c.sound(now, host) && c.reached(now, h.retryAt) {
			h.sending = c.latest
			h.sentAt = now
			c.emit(Copy{Host: host, Checkpoint: c.latest})
		}
	}
	target := c.target(now)
	inLine := slices.Equal(target, c.named) && c.retryAt.IsZero() && (c.revision >= c.app.Revision || len(target) == 0)
	if c.asking || inLine || !c.reached(now, c.retryAt) {
		return
	}
	c.asking = true
	c.asked = target
	c.revision = c.app.Revision // A deploy may have dropped a standby.
	c.change++
	c.bound = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.bound, target))))
	c.emit(Appoint{deployment.Custody{Term: c.term, Change: c.change, Standbys: target}})
}

// target returns who should be named now. A newcomer must have caught up, and a sound standby stays until it has.
func (c *copies) target(now time.Time) (hosts []string) {
	awaited := false
	for _, host := range c.wanted {
		switch {
		case !c.sound(now, host):
		case slices.Contains(c.bound, host) || c.caughtUp(host):
			hosts = append(hosts, host)
		default:
			awaited = true
		}
	}
	for _, host := range c.named {
		if awaited && !slices.Contains(hosts, host) && c.sound(now, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (c *copies) answered(now time.Time, e Copied) {
	h := c.of(e.Host)
	h.sentAt = time.Time{}
	if e.Err == nil {
		h.has = h.sending
		h.failures = 0
		c.count()
		return
	}
	h.failures++
	h.retryAt = now.Add(c.Timers.Tick)
	if h.failures >= copyAttempts {
		h.failures = 0
		h.shunTill = now.Add(c.Timers.Shun)
		c.warnOnce("copy "+e.Host, "%s cannot keep a copy of the checkpoint: %v", e.Host, e.Err)
	}
}

func (c *copies) appointed(now time.Time, e Appointed) {
	c.asking = false
	if e.Err != nil {
		if c.retryAt.IsZero() {
			c.logf(slog.LevelWarn, "the hosts that copy its checkpoint cannot be changed, so sources may be told of none for now: %v", e.Err)
		}
		c.retryAt = now.Add(c.Timers.Retry)
		return
	}
	if len(c.asked) == 0 && len(c.named) > 0 && c.copied() {
		c.logf(slog.LevelWarn, "no other host has a copy of its checkpoint")
	}
	c.retryAt = time.Time{}
	c.named = c.asked
	c.bound = c.asked
	c.count()
}

// busy reports whether a new checkpoint would take away chunks that a host is still fetching.
func (c *copies) busy(now time.Time) bool {
	return slices.ContainsFunc(c.wanted, func(name string) bool {
		host, _ := c.host(name)
		sentAt := c.of(name).sentAt
		return !sentAt.IsZero() && c.answers(host) && now.Sub(sentAt) < c.Timers.Quiet
	})
}

// changing reports whether the standbys are about to be others.
func (c *copies) changing() bool {
	return c.retryAt.IsZero() && (c.asking || !slices.Equal(c.wanted, c.named))
}

// obstacle says what keeps the last checkpoint from counting, if that may last.
func (c *copies) obstacle() string {
	if c.current() || c.retryAt.IsZero() {
		return ""
	}
	behind := slices.DeleteFunc(slices.Clone(c.bound), func(host string) bool { return c.of(host).has.Stamp == c.latest.Stamp })
	return "a quorum of hosts, or for " + strings.Join(behind, " and ") + " to copy its checkpoint"
}

// Copying reports whether hosts are on their way to becoming standbys, or may be.
func (f *Flow) Copying() bool {
	c := &f.saver.copies
	return f.copied() && !f.phase.over() && (f.seen.Hosts == nil || c.changing())
}

func (f *Flow) reportCopies(app *status.App) {
	if !f.Durable || len(f.app.Ingresses) > 1 {
		return
	}
	c := &f.saver.copies
	for _, name := range c.named {
		if host, _ := c.host(name); c.caughtUp(name) && host.Silence < f.Timers.Lost {
			app.Standbys = append(app.Standbys, name)
		}
	}
	app.Copies = 1 + len(app.Standbys)
	app.Stays = f.app.Stays()
}
