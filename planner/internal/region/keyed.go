package region

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/planner/internal/route"
)

const (
	// A host is filled to roomFill of its room when state must leave another, so that growth does not move it again at once.
	roomFill = 0.9
	// releaseRounds is how often more keyed stages are let go, of those that hold a resource within nearlyFullest of the fullest.
	releaseRounds, nearlyFullest = 3, 0.95
)

type stageID struct{ app, stage int }

// holders says who holds what share of some keyed stages.
type holders struct {
	stageID
	shares []route.Holding // in order of host
}

func (s *Space) stage(id stageID) *route.Stage { return &s.Apps[id.app].Stages[id.stage] }

// holdersIn lists the keyed stages of the limited applications, in order.
func (s *Space) holdersIn(routing Routing) (all []holders) {
	for q := range s.Apps {
		for i := range s.Apps[q].Stages {
			if s.Apps[q].Stages[i].Keyed == nil || s.Apps[q].Class != Limited {
				continue
			}
			held := holders{stageID: stageID{q, i}}
			for _, f := range routing[q] {
				held.add(f.Hosts[i], f.Amount)
			}
			all = append(all, held)
		}
	}
	return all
}

func (h *holders) find(host int) (int, bool) {
	return slices.BinarySearchFunc(h.shares, host, func(held route.Holding, host int) int { return cmp.Compare(held.Host, host) })
}

func (h *holders) add(host int, share float64) {
	i, found := h.find(host)
	if !found {
		h.shares = slices.Insert(h.shares, i, route.Holding{Host: host})
	}
	h.shares[i].Share += share
}

func (h *holders) of(host int) float64 {
	if i, found := h.find(host); found {
		return h.shares[i].Share
	}
	return 0
}

// room is the largest share that one host may hold. If all together lack the room, it is an even share.
func (s *Space) room(stage *route.Stage, fill float64) float64 {
	if stage.Keyed.Room >= 1 {
		return 1
	}
	hosts := 0.0
	for _, h := range stage.Hosts {
		hosts += s.Net.Hosts[h].Count
	}
	return max(fill*stage.Keyed.Room, 1/hosts)
}

func (s *Space) overfull(held holders) bool {
	room := s.room(s.stage(held.stageID), 1)
	return slices.ContainsFunc(held.shares, func(h route.Holding) bool { return h.Share > room*s.Net.Hosts[h.Host].Count+1e-9 })
}

// Overfull reports whether some host holds more of a keyed stage than it has room for, and need not.
func (s *Space) Overfull(routing Routing) bool {
	return slices.ContainsFunc(s.holdersIn(routing), s.overfull)
}

// House returns routing, or one like it in which no host is overfull. Room bounds
// a share and not a rate, so the linear program cannot see it.
func (s *Space) House(routing Routing, ray Ray) Routing {
	crowded := slices.DeleteFunc(s.holdersIn(routing), func(held holders) bool { return !s.overfull(held) })
	if len(crowded) == 0 {
		return routing
	}
	load := s.Load(routing, ray.Rates(min(s.Reach(routing, ray), math.MaxFloat32)))
	for i := range crowded {
		s.spill(&crowded[i], load)
	}
	// Balancing the rest may in turn fill a host with another stage.
	housed := s.holdersIn(routing)
	for _, held := range crowded {
		housed[slices.IndexFunc(housed, func(h holders) bool { return h.stageID == held.stageID })] = held
	}
	return s.around(housed, routing, ray)
}

// Housed is House for a point that was found along the ray.
func (s *Space) Housed(point Point, ray Ray) Point {
	if !s.Overfull(point.Routing) {
		return point
	}
	return s.Along(s.House(point.Routing, ray), ray)
}

// spill gives what exceeds a host's room to those with the most CPU to spare, as few as will take it.
func (s *Space) spill(held *holders, load []float64) {
	stage, excess := s.stage(held.stageID), 0.0
	room := s.room(stage, roomFill)
	for i, h := range held.shares {
		held.shares[i].Share = min(h.Share, room*s.Net.Hosts[h.Host].Count)
		excess += h.Share - held.shares[i].Share
	}
	spare := func(host int) float64 {
		h := &s.Net.Hosts[host]
		return (1.01 - load[h.CPU]) * s.Net.Resources[h.CPU].Capacity / h.Slowness / h.Count
	}
	for _, host := range slices.SortedStableFunc(slices.Values(stage.Hosts), func(a, b int) int { return cmp.Compare(spare(b), spare(a)) }) {
		if taken := min(excess, room*s.Net.Hosts[host].Count-held.of(host)); taken > leastShare {
			held.add(host, taken)
			excess -= taken
		}
	}
}

// Restrain returns a housed routing that leaves keyed stages where old has them, but for those whose place in fresh is worth
// the move. price gives the factor by which moving so many bytes must reach farther than a routing that does not.
func (s *Space) Restrain(old, fresh Routing, ray Ray, price func(staying Routing, bytes float64) float64) Routing {
	fresh = s.House(fresh, ray)
	was, wanted := s.holdersIn(old), s.holdersIn(fresh)
	if s.moved(was, wanted) == 0 || slices.ContainsFunc(was, func(h holders) bool { return h.shares == nil }) {
		return fresh
	}
	now := s.holdersIn(s.House(old, ray))
	best, bestHeld := s.around(now, fresh, ray), slices.Clone(now)
	consider := func(routing Routing, held []holders) {
		if s.Reach(routing, ray) > s.Reach(best, ray)*price(best, s.moved(bestHeld, held)) {
			best = routing
			bestHeld = slices.Clone(held)
		}
	}
	for tried, round := best, 0; round < releaseRounds && s.Reach(fresh, ray) > s.Reach(best, ray)*price(best, 0); round++ {
		if !s.release(now, wanted, s.Load(tried, ray.Rates(s.Reach(tried, ray)))) {
			break
		}
		tried = s.around(now, fresh, ray)
		consider(tried, now)
	}
	consider(fresh, wanted)
	return best
}

// release gives their wanted holders to the stages that would then take less of a full resource. It reports whether there were any.
func (s *Space) release(now, wanted []holders, load []float64) (some bool) {
	full := func(r int) bool { return r != route.None && load[r] >= nearlyFullest }
	for i := range now {
		k := s.stage(now[i].stageID).Keyed
		if slices.ContainsFunc(now[i].shares, func(held route.Holding) bool {
			h, core := &s.Net.Hosts[held.Host], k.Cores[held.Host]
			return wanted[i].of(held.Host) < held.Share && (full(h.CPU) || full(h.Machine) || full(h.In) || full(h.Out) || core > 0 && full(core))
		}) {
			now[i] = wanted[i]
			some = true
		}
	}
	return some
}

// moved is the bytes of state that change host. A stage with none yet counts as one byte.
func (s *Space) moved(from, to []holders) (bytes float64) {
	for i := range from {
		for _, held := range from[i].shares {
			if gone := held.Share - to[i].of(held.Host); gone > leastShare {
				bytes += gone * max(1, s.stage(from[i].stageID).Keyed.State)
			}
		}
	}
	return bytes
}

// around balances all else round keyed stages that have the given holders.
func (s *Space) around(fixed []holders, start Routing, ray Ray) Routing {
	pinned := &Space{Net: s.Net, Apps: slices.Clone(s.Apps)}
	routing := start.clone()
	for _, held := range fixed {
		app := &pinned.Apps[held.app]
		app.Stages = slices.Clone(app.Stages)
		stage := &app.Stages[held.stage]
		stage.Keyed = new(*stage.Keyed)
		stage.Keyed.Fixed = held.shares
		stage.Hosts = []int{held.shares[0].Host}
		routing[held.app] = pinned.deal(held.app, routing[held.app], held.stage, []route.Holding{{Host: stage.Hosts[0], Share: 1}})
	}
	routing = pinned.Balance(routing, ray, true)
	for _, held := range fixed {
		routing[held.app] = s.deal(held.app, routing[held.app], held.stage, held.shares)
	}
	return routing
}

// deal divides flows among the holders of a stage, with as few routes as it takes.
func (s *Space) deal(q int, flows []Flow, stage int, shares []route.Holding) (dealt []Flow) {
	next, left := 0, shares[0].Share
	for _, f := range flows {
		for rest := f.Amount; rest > leastShare; {
			hosts, taken := slices.Clone(f.Hosts), rest
			hosts[stage] = shares[next].Host
			if next < len(shares)-1 {
				taken = min(rest, left)
			}
			dealt = Merge(dealt, s.Path(q, hosts), taken)
			rest -= taken
			left -= taken
			if left <= leastShare && next < len(shares)-1 {
				next++
				left = shares[next].Share
			}
		}
	}
	dealt, _ = Normalize(dealt, leastShare)
	return dealt
}
