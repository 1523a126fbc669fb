package flow

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/sdk/keyed"
)

const (
	recentMoves = 8
	// A key is too hot once it needs hotLoad of the largest host that could hold it.
	hotLoad = 0.8
	// maxHomeShare bounds the part of a stage's CPU that is taken to be its home's, since the two are measured apart.
	maxHomeShare = 0.9
	// crumb is the least share that a holder is given, as a fraction of the largest.
	crumb = 0.05
	// homeMemory is the most that an instance can have.
	homeMemory = 4 << 30
)

// keys is the ingress's part in keyed stages. To the rest of the flow each is a stateful stage at its home.
// The home is told which hosts may hold slots and with what shares, and decides the moves.
type keys struct {
	// plan is as the planner made it, with holders in its routes.
	plan   planner.AppPlan
	stages []*keyedStage
	// tidying says that a checkpoint waits for the stages to hand over most of their changes, from batch tidyFrom on.
	tidying  bool
	tidyFrom uint64
}

type keyedStage struct {
	step int
	id   string
	// news is the home's latest in this epoch.
	news message.Keys
	tidy bool
	// widest is the most hosts that have had slots at once.
	widest int
	shares []message.Share
	moves  int64
	recent []status.Move
}

// adopt keeps the count of moves of each stage that goes on.
func (k *keys) adopt(a app) {
	old := k.stages
	k.stages = nil
	for i, step := range a.Steps {
		if step.Keyed == nil {
			continue
		}
		s := &keyedStage{id: step.ID}
		if j := slices.IndexFunc(old, func(was *keyedStage) bool { return was.id == step.ID }); j >= 0 {
			s = old[j]
		}
		s.step = i
		k.stages = append(k.stages, s)
	}
}

// beginEpoch notes that all slots are at home again.
func (k *keys) beginEpoch() {
	k.tidying = false
	for _, s := range k.stages {
		s.news = message.Keys{Keys: s.news.Keys, Bytes: s.news.Bytes, Room: s.news.Room, HomeCPU: s.news.HomeCPU}
	}
}

// stage returns nil unless the step is keyed.
func (k *keys) stage(step int) *keyedStage {
	if i := slices.IndexFunc(k.stages, func(s *keyedStage) bool { return s.step == step }); i >= 0 {
		return k.stages[i]
	}
	return nil
}

// byHomes returns a plan as batches follow it.
func (k *keys) byHomes(plan planner.AppPlan, c *crew) planner.AppPlan {
	if c != nil {
		for _, s := range k.stages {
			plan = plan.Through(s.step, c.homes[s.step])
		}
	}
	return plan
}

func (s *keyedStage) heldBy(host string) bool {
	return slices.ContainsFunc(s.news.Holders, func(h message.Holding) bool { return h.Host == host })
}

// eligible lists the hosts that may hold slots. One that has some stays listed while it is silent, since a move could not help.
func (s *keyedStage) eligible(c *crew) (hosts []string) {
	for _, m := range c.members {
		holds := m.standing == ready && (s.heldBy(m.name) || m.name == c.homes[s.step])
		if slices.Contains(m.steps, s.step) && !m.draining && (m.fitness != unfit || holds) {
			hosts = append(hosts, m.name)
		}
	}
	if hosts == nil {
		return []string{c.homes[s.step]}
	}
	return hosts
}

// planned returns the share that a plan gives each host, if it is a plan for these steps.
func (s *keyedStage) planned(plan planner.AppPlan, c *crew) map[string]float64 {
	if len(plan.Routes) == 0 || len(plan.Routes[0].Hosts) != len(c.homes) {
		return nil
	}
	return withoutCrumbs(plan.Shares(s.step))
}

// named returns the hosts that the plan wants to hold slots, and that could.
func (k *keys) named(c *crew) (hosts []string) {
	for _, s := range k.stages {
		planned := s.planned(k.plan, c)
		hosts = append(hosts, slices.DeleteFunc(s.eligible(c), func(host string) bool { return !(planned[host] > 0) })...)
	}
	return hosts
}

// share divides each stage among the eligible hosts that are prepared, and returns the hops that batches should be sized for.
// Hops make batches larger, which must not make the largest part so: its time is the gap between two outputs.
func (k *keys) share(c *crew) (hops float64) {
	for _, s := range k.stages {
		planned, home, total := s.planned(k.plan, c), c.homes[s.step], 0.0
		hosts := s.eligible(c)
		unready := func(host string) bool { return c.byName[host] == nil || c.byName[host].standing != ready }
		if slices.ContainsFunc(hosts, func(host string) bool { return planned[host] > 0 && unready(host) }) {
			planned = s.fractions(c) // Half a plan would move slots that the whole moves back.
		}
		s.shares = nil
		for _, host := range slices.DeleteFunc(hosts, unready) {
			s.shares = append(s.shares, message.Share{Host: host, Fraction: planned[host]})
			total += planned[host]
		}
		remote := 0.0
		for i := range s.shares {
			if share := &s.shares[i]; share.Fraction > 0 {
				share.Fraction /= total
				if share.Host != home {
					remote++
				}
			}
		}
		hops += 2 * min(remote, 1/s.largestPart())
		if len(s.shares) == 1 && s.shares[0].Host == home {
			s.shares = nil
		}
	}
	return hops
}

// withoutCrumbs leaves out the shares that are not worth a part of every batch.
func withoutCrumbs(shares map[string]float64) map[string]float64 {
	largest := 0.0
	for _, share := range shares {
		largest = max(largest, share)
	}
	maps.DeleteFunc(shares, func(_ string, share float64) bool { return share < crumb*largest })
	return shares
}

// largestPart is the fraction of the slots that the host with most has.
func (s *keyedStage) largestPart() float64 {
	if len(s.news.Holders) == 0 {
		return 1
	}
	return float64(slices.MaxFunc(s.news.Holders, func(a, b message.Holding) int { return a.Slots - b.Slots }).Slots) / keyed.Slots
}

// address adds to a batch what the homes are to know.
func (k *keys) address(b *message.Batch) {
	for _, s := range k.stages {
		b.Route[s.step].Shares = s.shares
	}
	if k.tidying {
		b.Handling |= message.Tidy
	}
}

// checkSize fails a shared stage that grows past what its home could load again, while the last checkpoint still fits.
func (k *keys) checkSize(a *app, trail []message.Visit) error {
	for _, visit := range trail {
		news := visit.Keys
		if news == nil || len(news.Holders) < 2 {
			continue
		}
		was := k.stage(visit.Step).news.Bytes
		if was > 0 && news.Bytes > was && (slots.Size{Keys: news.Keys, Bytes: news.Bytes}).Memory() > homeMemory {
			return fmt.Errorf("%s has %d keys in %d MiB, which is all that one host can load after a fault; keep less for each key, or give the stage a `ttl`",
				a.Describe(visit.Step), news.Keys, news.Bytes>>20)
		}
	}
	return nil
}

// hear takes the news that a delivered batch brings, and reports whether slots have moved.
func (k *keys) hear(seq uint64, trail []message.Visit) (moved bool) {
	for _, visit := range trail {
		if visit.Keys == nil {
			continue
		}
		s := k.stage(visit.Step)
		s.news = *visit.Keys
		s.widest = max(s.widest, len(s.news.Holders))
		s.tidy = s.tidy || s.news.Tidy && seq >= k.tidyFrom
		for _, m := range s.news.Moved {
			moved = true
			s.moves++
			s.recent = append(s.recent, status.Move{Time: time.Unix(0, m.At), Took: m.Took.Seconds(), From: m.From, To: m.To, Slots: m.Slots, Bytes: m.Bytes})
		}
		s.recent = s.recent[max(0, len(s.recent)-recentMoves):]
	}
	return moved
}

// save notes how widely each stage has been shared, since its home must then have room to restore all of it.
func (k *keys) save(c *saved.Checkpoint, last saved.Checkpoint) {
	for _, s := range k.stages {
		step := c.Steps[s.id]
		step.Holders = max(s.widest, last.Steps[s.id].Holders)
		c.Steps[s.id] = step
	}
}

// tidied reports whether a checkpoint that is due may be cut. Batches wait while keyed stages hand over their changes,
// so a live flow has them hand over most beforehand, unless it is in a hurry, has had few records, or sends no batches.
func (f *Flow) tidied() bool {
	k := &f.keys
	hurried := f.epoch.handover || f.onHold() || f.window.retainedBytes >= retainedBytes*3/4
	if !k.tidying {
		k.tidyFrom = f.window.next()
		for _, s := range k.stages {
			s.tidy = false
		}
	}
	k.tidying = f.Live() && f.saver.busy() && !hurried && slices.ContainsFunc(k.stages, func(s *keyedStage) bool { return !s.tidy })
	return !k.tidying
}

// missing takes the news that a home misses a holder. Losing that is like losing a home.
func (f *Flow) missing(n *message.Notice) {
	switch {
	case !f.phase.sending() || f.saver.stage == storing && f.saver.next.Done:
	case n.Silence == math.MaxInt64:
		f.giveUp(fmt.Sprintf("%s, which held keys of %s, has restarted", n.Text, f.app.Describe(n.Step)))
	case n.Silence >= f.Timers.Lost && f.Durable:
		f.giveUp(fmt.Sprintf("%s, which held keys of %s, is lost", n.Text, f.app.Describe(n.Step)))
	}
}

// holdsKeys reports whether a host has slots, or may yet be given some.
func (f *Flow) holdsKeys(host string) bool {
	return slices.ContainsFunc(f.keys.stages, func(s *keyedStage) bool {
		offers := func(b *flight) bool {
			return b.route != nil && slices.ContainsFunc(b.route[s.step].Shares, func(share message.Share) bool { return share.Host == host })
		}
		return host != f.epoch.crew.homes[s.step] && (s.heldBy(host) || slices.ContainsFunc(f.window.flights, offers))
	})
}

// strandsKeys reports whether a draining host has slots that cannot move, since moves follow batches. A new epoch takes them home.
func (f *Flow) strandsKeys() bool {
	return f.onHold() && slices.ContainsFunc(f.epoch.crew.members, func(m *member) bool { return m.draining && f.holdsKeys(m.name) })
}

// sharesMore reports whether a plan would give some host clearly more of a keyed stage than the present one.
func (k *keys) sharesMore(plan planner.AppPlan, c *crew) bool {
	return slices.ContainsFunc(k.stages, func(s *keyedStage) bool {
		before, after := s.fractions(c), s.planned(plan, c)
		return slices.ContainsFunc(s.eligible(c), func(host string) bool { return after[host] > before[host]+0.01 })
	})
}

// fractions returns the shares in force.
func (s *keyedStage) fractions(c *crew) map[string]float64 {
	fractions := map[string]float64{}
	for _, share := range s.shares {
		if share.Fraction > 0 {
			fractions[share.Host] = share.Fraction
		}
	}
	if len(fractions) == 0 {
		fractions[c.homes[s.step]] = 1
	}
	return fractions
}

// profileKeys tells the planner of a stage, if it is keyed. The CPU that was measured includes the home's.
func (f *Flow) profileKeys(step int, stage *planner.Stage) {
	s := f.keys.stage(step)
	if s == nil {
		return
	}
	stage.Hosts = s.eligible(f.epoch.crew)
	if home := f.epoch.crew.homes[step]; !f.costs.grownUp && slices.Contains(stage.Hosts, home) {
		stage.Hosts = []string{home}
	}
	atHome := min(maxHomeShare, s.news.HomeCPU/max(f.costs.steps[step].Cost().CPU, math.SmallestNonzeroFloat64))
	stage.Keyed = &planner.Keyed{
		Home: f.epoch.crew.homes[step], CPU: atHome * stage.CPU, Hot: s.news.HotShare,
		State: float64(slots.Size{Keys: s.news.Keys, Bytes: s.news.Bytes}.Memory()), Room: float64(s.news.Room),
	}
	stage.CPU -= stage.Keyed.CPU
}

// reportKeys adds to a stage's status, if it is keyed.
func (f *Flow) reportKeys(now time.Time, step int, stage *status.Stage) {
	s, c := f.keys.stage(step), f.epoch.crew
	if s == nil {
		return
	}
	stage.Keyed = &status.Keyed{Keys: s.news.Keys, Bytes: s.news.Bytes, Slots: map[string]int{}, Moves: s.moves, RecentMoves: slices.Clone(s.recent)}
	if c == nil {
		return
	}
	stage.Shares = s.fractions(c)
	stage.Keyed.Moving = s.news.Moving
	for _, h := range s.news.Holders {
		if h.Slots > 0 {
			stage.Keyed.Slots[h.Host] = h.Slots
		}
	}
	largest := 0.0
	for _, name := range s.eligible(c) {
		host, _ := f.host(name)
		largest = max(largest, min(1, host.CPU))
	}
	if s.news.HotShare*f.Rate(now)*f.costs.perInput(step) > hotLoad*largest {
		stage.Keyed.HotKey = s.news.Hot
		stage.Keyed.HotShare = s.news.HotShare
	}
}
