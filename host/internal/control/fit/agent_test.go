package fit

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/feasible"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

func TestSharesFollowRatesCostsAndRoutesWithNoLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "x", "y", "z", "a", "b")
	// Of three voters, a and b could be the quorum.
	c.until("all five vote", func() bool {
		return !slices.ContainsFunc(slices.Concat(c.hosts["a"].node.Members(), c.hosts["b"].node.Members()), func(m overlay.Member) bool { return !m.Voter })
	})
	for _, name := range []string{"x", "y", "z"} {
		c.crash(name)
	}
	leaderless := func() bool { return c.hosts["a"].node.Leader() == "" && c.hosts["b"].node.Leader() == "" }
	c.until("there is no leader", leaderless)

	c.offer(twoServers("a", "b", 1)...)
	c.untilScore(0.6)
	if bound, ok := c.hosts["b"].Guarantee("two"); ok && bound > ErrorBound {
		t.Errorf("the stated error is %v", bound)
	}
	c.offer(twoServers("a", "b", 10)...)
	c.untilScore(0.6)
	c.offer(chain("one", "a", 1, "ab", 1, 3), chain("two", "b", 1, "ab", 1, 1))
	c.untilScore(1)
	c.offer(chain("one", "a", 1, "aba", 1, 1, 1), chain("two", "b", 1, "bbb", 1, 1, 2))
	c.untilScore(0.625)

	c.offer(twoServers("a", "b", 0.1)...)
	if keeps := c.untilScore(0.2); keeps[0][0] != 1 || keeps[1][0] != 1 {
		t.Errorf("after the overload the keeps are %v", keeps)
	}
	if !leaderless() {
		t.Error("a leader appeared")
	}
}

func TestManyIngressesAgreeAcrossHostsThatTheyDoNotShare(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "a", "b", "c", "d")
	c.network.SetLoss(0.01)
	var demands []Demand
	for i := range 24 {
		hosts := []string{"ab", "cb", "cd"}[i%3]
		d := chain(fmt.Sprint("app", i), hosts[:1], 1, hosts, 0.1+0.07*float64(i%5), 0.1+0.05*float64(i%7))
		d.App.MinShare, d.App.Lossless = 0.01, i == 0
		if i%4 == 1 {
			d.App.Stages = append(d.App.Stages, planner.Stage{CPU: 0.2, Selectivity: 1, Worth: 2, Hosts: []string{hosts[1:]}})
			d.Routes[0].Hosts = append(d.Routes[0].Hosts, hosts[1:])
		}
		demands = append(demands, d)
	}
	demands[23].App.Host = "d"
	c.offer(demands...)
	p, _ := c.problem(make([][]float64, len(demands)))
	best, err := planner.SolveShedding(p)
	if err != nil {
		t.Fatal(err)
	}
	keeps := c.untilScore(planner.ShedScore(p, best))
	if keeps[0][0] != 1 || slices.Min(slices.Concat(keeps...)) < 0.01-1e-9 {
		t.Errorf("a lossless application or a minimum share was not served: %v", keeps)
	}
	c.until("the first ingress decides for all", func() bool {
		d := c.hosts["d"]
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.answers["app23"].from == "a"
	})
}

func TestSeveralRoutesShareOneKeep(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "a", "b")
	spread := chain("spread", "b", 4, "a", 1)
	spread.Routes = []planner.Route{{Hosts: []string{"a"}, Share: 0.25}, {Hosts: []string{"b"}, Share: 0.75}}
	c.offer(spread, chain("pinned", "a", 1, "a", 2))
	c.untilScore(4.0/3 + 1.0/3)
}

func TestHostsOnOneMachineShareItsCores(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "a", "b", "c")
	for _, h := range c.hosts {
		h.SetMachines([]Machine{{Cores: 1.5, Hosts: []string{"a", "b", "c"}}})
	}
	// Each fits on its own host, and neither uses the one that speaks for the machine.
	c.offer(chain("light", "b", 2, "b", 0.5), chain("heavy", "c", 1, "c", 1))
	c.untilScore(2.5)
}

func TestWhatASilentHostSaidExpires(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "a", "b", "0")
	demands := twoServers("0", "a", 1)
	c.offer(demands...)
	c.untilScore(0.6)

	// The ingress that ran the rounds goes, with its application.
	c.crash("0")
	c.demands = demands[1:]
	c.untilScore(0.5)

	c.offer(chain("one", "a", 1, "ab", 2, 4))
	c.untilScore(0.25)
	c.crash("b")
	c.untilScore(0.5)
}

func TestSharesRecoverFromAPartition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "a", "b", "c")
	c.offer(twoServers("a", "c", 1)...)
	c.untilScore(0.6)
	c.network.Partition(c.hosts["c"].node.Addr())
	c.until("one has the hosts to itself", func() bool {
		keep, ok := c.hosts["a"].Keep("one")
		return ok && math.Abs(keep[0]-1.0/3) < 1e-6
	})
	c.network.Heal()
	c.untilScore(0.6)
}

func TestAnIdleClusterSendsNoTablesAndIgnoresNoise(t *testing.T) {
	t.Parallel()
	pace := testTiming
	pace.heartbeat, pace.silence = time.Hour, 2*time.Hour
	c := newCluster(t, pace, "a", "b")
	c.offer(twoServers("a", "a", 0.01)...)
	c.untilScore(0.02)
	a, b := c.hosts["a"], c.hosts["b"].carrier
	for i := range 20 {
		c.offer(twoServers("a", "a", 0.01+0.0001*float64(i))...)
		a.announce(t.Context())
	}
	c.until("no call is under way", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return !a.peers["b"].calling
	})
	b.mu.Lock()
	rate, rounds := b.heard["a"].demands[0].App.Rate, len(b.rounds)
	b.mu.Unlock()
	if rate != 0.01 || rounds > 0 {
		t.Errorf("b heard of a rate of %v, and of %d rounds", rate, rounds)
	}
	// A burst does not wait for the heartbeat.
	c.offer(twoServers("a", "a", 1)...)
	c.untilScore(0.6)
}

func TestKeepIsFalseUntilThereIsAnAnswer(t *testing.T) {
	t.Parallel()
	pace := testTiming
	pace.silence = time.Hour
	c := newCluster(t, pace, "a", "b")
	c.network.Partition(c.hosts["b"].node.Addr())
	broken := chain("broken", "a", math.NaN(), "a", 1)
	c.offer(append(twoServers("a", "a", 0.01), broken)...)
	c.until("b has failed to answer", func() bool {
		a := c.hosts["a"]
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.peers["b"] != nil && a.peers["b"].failing
	})
	for _, app := range []string{"one", "broken", "unknown"} {
		if keep, ok := c.hosts["a"].Keep(app); ok {
			t.Errorf("%s keeps %v", app, keep)
		}
	}
	c.network.Heal()
	c.demands = c.demands[:2]
	c.untilScore(0.02)
}

func TestOtherVersionsAndOversizedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testTiming, "a", "b")
	a := c.hosts["a"].Agent
	refusal := func(_ none, err error) string { return fmt.Sprint(err) }
	announce := func(req announcement) string { return refusal(call[none](t.Context(), a, "b", methodAnnounce, req)) }
	pass := func(req passRequest) string { return refusal(call[none](t.Context(), a, "b", methodPass, req)) }
	misrouted := chain("x", "a", 1, "ab", 1, 1)
	misrouted.Routes[0].Hosts = []string{"b"}
	large := &feasible.Query{}
	large.Axes = slices.Grow(large.Axes, 1)[:1]
	large.Axes[0].Steps = tableSize
	for want, got := range map[string]string{
		"FIT version 2":        announce(announcement{header: header{version + 1, "a"}}),
		"1025 applications":    announce(announcement{a.header(), make([]Demand, maxApps+1)}),
		"1 hosts for 2 stages": announce(announcement{a.header(), []Demand{misrouted}}),
		"no query":             pass(passRequest{header: a.header()}),
		"4097 cells":           pass(passRequest{header: a.header(), Query: large}),
		"round is over":        pass(passRequest{header: a.header(), Query: &feasible.Query{}}),
		"not fractions": refusal(call[none](t.Context(), a, "b", methodShares,
			sharesRequest{a.header(), map[string]share{"x": {Keep: []float64{2}}}})),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want an error with %q", got, want)
		}
	}
}

// BenchmarkReaction times a tenfold step in the rates, until two ingresses hold new shares.
func BenchmarkReaction(b *testing.B) {
	c := newCluster(b, liveTiming, "a", "b")
	for rate := 1.0; b.Loop(); rate = 11 - rate {
		c.offer(twoServers("a", "b", rate)...)
		c.untilScore(0.6)
	}
}
