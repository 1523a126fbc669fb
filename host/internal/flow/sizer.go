package flow

import (
	"time"

	"github.com/weir/weir/internal/cost"
)

// sizer decides how large batches are, and how long records wait for one.
type sizer struct {
	*setting
	router   *router
	costs    *costs
	arrivals *meter
}

// limit is the records that make a batch's work, which is more on a route of many steps or hops.
// The cost of a batch counts as it would in larger ones. It is 1 until something is measured.
func (s *sizer) limit() int { return s.limitAt(s.costs.grown) }

// limitAt is limit if an input record takes so much CPU.
func (s *sizer) limitAt(cpu float64) int {
	limit := 1
	if cpu > 0 {
		work, budget := cost.Work(len(s.app.Steps)), hopBudget
		if s.Feed.Finite {
			budget = finiteHopBudget
		}
		limit = int(max(1, min(liveRead, max(work, s.hopInterval(budget).Seconds()*s.Cores)/cpu)))
	}
	if s.MaxBatch > 0 {
		return min(limit, s.MaxBatch)
	}
	return limit
}

// fileBytes is how much of a file makes a batch. One that crosses no link holds up nothing else there, so it may be larger.
func (s *sizer) fileBytes() int {
	if s.router.hops > 0 {
		return cost.BatchBytes
	}
	return cost.LocalBytes
}

// linger is the least time between batches that are not full, given how long they take. A
// lone record therefore leaves at once, and batches grow when hops are dear or queues long.
func (s *sizer) linger(now time.Time, latency time.Duration) time.Duration {
	if s.Linger > 0 {
		return s.Linger
	}
	return min(maxLinger, max(minLinger, latency/8, s.hopLinger(now), s.headerInterval()))
}

// hopLinger keeps hops to their budget, which is larger while the flow is light and its host has CPU to spare.
func (s *sizer) hopLinger(now time.Time) time.Duration {
	thrifty := s.hopInterval(hopBudget)
	if thrifty > promptLinger && s.arrivals.rate(now)*s.costs.perRecord < hopBudget*s.Cores && s.seen.Load < s.Cores/2 {
		return max(promptLinger, s.hopInterval(idleHopBudget))
	}
	return thrifty
}

// hopInterval is the time between batches at which their hops take a given part of a host's CPU.
func (s *sizer) hopInterval(budget float64) time.Duration {
	return time.Duration(2 * s.router.hops * float64(s.seen.Hop.Of(0)) / (budget * s.Cores))
}

// headerInterval is the time between batches at which their headers take headerBudget of the narrowest link.
func (s *sizer) headerInterval() time.Duration {
	return time.Duration(min(1, s.router.hops*headerBytes/(headerBudget*s.router.narrowest)) * float64(time.Second))
}
