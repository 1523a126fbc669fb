package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/planner"
)

// server is one queue behind a controller, in steps of a millisecond.
type server struct {
	*planner.LatencyController
	random *rand.Rand
	// capacity is in records a second. delay is added to every record, as a slow sink's is.
	capacity float64
	delay    time.Duration

	now             time.Duration
	offered, credit float64
	queue, leaving  []admitted
}

type admitted struct {
	planner.Delivery
	at, due time.Duration
}

// served is what a server did in a span.
type served struct {
	latencies        []float64
	shed             int
	mean, p99, usage float64
}

func newServer(target time.Duration) *server {
	const capacity = 2000.0
	s := &server{LatencyController: planner.NewLatencyController(target), random: rand.New(rand.NewPCG(1, 2)), capacity: capacity}
	s.Start(capacity)
	return s
}

// run offers a multiple of the capacity, with noise in both arrivals and service.
func (s *server) run(load float64, span time.Duration) (out served) {
	for end := s.now + span; s.now < end; s.now += time.Millisecond {
		s.offered += load * s.capacity / 1000 * 2 * s.random.Float64()
		for ; s.offered >= 1; s.offered-- {
			held := len(s.queue) + len(s.leaving)
			if held >= int(s.Limit()) {
				out.shed++
				continue
			}
			limited := held+int(s.offered) >= int(s.Limit())
			s.queue = append(s.queue, admitted{at: s.now, Delivery: planner.Delivery{Records: 1, Limit: s.Limit(), Limited: limited, Alone: held == 0}})
		}
		s.credit += s.capacity / 1000 * (0.5 + s.random.Float64())
		for ; s.credit >= 1 && len(s.queue) > 0; s.credit-- {
			s.queue[0].due = s.now + s.delay
			s.leaving, s.queue = append(s.leaving, s.queue[0]), s.queue[1:]
		}
		s.credit = min(s.credit, 1)
		for len(s.leaving) > 0 && s.leaving[0].due <= s.now {
			d := s.leaving[0].Delivery
			d.Latency = s.now - s.leaving[0].at
			d.Transit, s.leaving = d.Latency, s.leaving[1:]
			s.Observe(d)
			out.latencies, out.mean = append(out.latencies, d.Latency.Seconds()), out.mean+d.Latency.Seconds()
		}
	}
	if n := len(out.latencies); n > 0 {
		slices.Sort(out.latencies)
		out.mean, out.p99, out.usage = out.mean/float64(n), out.latencies[n*99/100], float64(n)/(s.capacity*span.Seconds())
	}
	return out
}

func (s *server) wantOnTarget(t *testing.T, load float64, target time.Duration) {
	t.Helper()
	got, want := s.run(load, 3*time.Second+2*target), target.Seconds()
	if math.Abs(got.mean/want-1) > 0.05 || got.p99 > 1.25*want || got.usage < 0.97 {
		t.Errorf("mean %.3f s, p99 %.3f s and %.0f%% useful work, for a target of %v", got.mean, got.p99, 100*got.usage, target)
	}
}

func settlingTime(target time.Duration) time.Duration { return 3*time.Second + 4*target }

func eachTarget(t *testing.T, test func(t *testing.T, target time.Duration)) {
	t.Helper()
	for _, target := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second} {
		t.Run(target.String(), func(t *testing.T) { test(t, target) })
	}
}

// The slides: the mean is close to the target, it varies little, and the CPU is used well.
func TestLatencyMeetsItsTargetAtAnyOverload(t *testing.T) {
	eachTarget(t, func(t *testing.T, target time.Duration) {
		t.Helper()
		s := newServer(target)
		for _, load := range []float64{1.5, 10, 3} {
			s.run(load, settlingTime(target))
			s.wantOnTarget(t, load, target)
		}
	})
}

// The slides: a higher target keeps more records. By Little's law n is the throughput times the target.
func TestLatencyLimitFollowsLittlesLaw(t *testing.T) {
	eachTarget(t, func(t *testing.T, target time.Duration) {
		t.Helper()
		for _, guess := range []float64{0.1, 3} {
			s := newServer(target)
			s.Start(guess * s.capacity)
			s.run(3, 2*settlingTime(target))
			if want := s.capacity * target.Seconds(); math.Abs(s.Limit()/want-1) > 0.1 {
				t.Errorf("from %v times the truth n came to %.0f, not %.0f", guess, s.Limit(), want)
			}
		}
	})
}

func TestLatencySettlesAfterCapacityChanges(t *testing.T) {
	eachTarget(t, func(t *testing.T, target time.Duration) {
		t.Helper()
		s := newServer(target)
		s.run(3, settlingTime(target))
		for _, capacity := range []float64{1000, 2000} {
			s.capacity = capacity
			s.run(3, settlingTime(target))
			s.wantOnTarget(t, 3, target)
		}
	})
}

func TestLatencyLimitDoesNotWindUpInCalm(t *testing.T) {
	s := newServer(500 * time.Millisecond)
	before := s.Limit()
	if calm := s.run(0.5, time.Minute); calm.shed > 0 || s.Limit() > before {
		t.Errorf("%d were shed, and n went from %v to %v", calm.shed, before, s.Limit())
	}
	if burst := s.run(10, 2*time.Second); burst.p99 > 0.6 {
		t.Errorf("p99 was %v s in the burst that followed", burst.p99)
	}
	s.run(0.5, 10*time.Millisecond)
	if calm := s.run(0.5, 5*time.Second); calm.shed > 0 {
		t.Errorf("%d were shed after the overload", calm.shed)
	}
}

func TestLatencyLimitSurvivesAStall(t *testing.T) {
	c := planner.NewLatencyController(100 * time.Millisecond)
	c.Start(1000)
	for i := range 1000 {
		before := c.Limit()
		c.Observe(planner.Delivery{Records: 50, Latency: time.Hour, Transit: time.Hour, Limit: c.Limit(), Limited: true})
		if c.Limit() < max(1, before/2) {
			t.Fatalf("delivery %d took n from %v to %v", i, before, c.Limit())
		}
	}
}

func TestAnUnreachableTargetIsReportedAndNotChased(t *testing.T) {
	for _, load := range []float64{0.5, 3} {
		t.Run(fmt.Sprint(load), func(t *testing.T) {
			s := newServer(50 * time.Millisecond)
			s.delay = 200 * time.Millisecond
			s.run(load, 20*time.Second)
			got := s.run(load, 10*time.Second)
			idle, unreachable := s.Unreachable()
			if !unreachable || (idle-s.delay).Abs() > 5*time.Millisecond || got.usage < 0.95*min(1, load) || got.mean > 1.05*s.Target().Seconds() {
				t.Errorf("idle %v (%v), mean %.3f s, %.0f%% useful work", idle, unreachable, got.mean, 100*got.usage)
			}
			s.delay = 0
			s.run(0.1, time.Second)
			if _, unreachable := s.Unreachable(); unreachable || s.Target() != 50*time.Millisecond {
				t.Errorf("with the delay gone it still aims for %v", s.Target())
			}
		})
	}
}

func TestWaitingAtTheIngressDoesNotMakeATargetUnreachable(t *testing.T) {
	c := planner.NewLatencyController(100 * time.Millisecond)
	for range 50 {
		c.Observe(planner.Delivery{Records: 1, Latency: time.Second, Transit: time.Millisecond, Alone: true})
	}
	if idle, unreachable := c.Unreachable(); unreachable {
		t.Errorf("out of reach, at %v", idle)
	}
}
