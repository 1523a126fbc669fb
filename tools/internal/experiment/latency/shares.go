package latency

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// A contest has three hosts. Applications enter at the last, so that the leader can be lost.
	contestHosts, contestIngress = 3, 2
	// recordBytes is about the size of a feed's record between hosts.
	recordBytes = 33
)

// entrant is one application of a contest. Its load is in multiples of what one host carries.
type entrant struct {
	name, shed string
	target     time.Duration
	load       float64
	// best is the percentage that it would keep if all else were free.
	best float64
}

type contest struct {
	name     string
	entrants []entrant
	// on lists the hosts that may run the costly stage. Nil means all.
	on []string
	// narrow gives the ingress the bandwidth for half of what a host carries.
	narrow bool
	// leaderless stops the leader and the other voter once the shares are known.
	leaderless bool
}

func contests() []contest {
	const short, usual, long = 200 * time.Millisecond, 300 * time.Millisecond, time.Second
	weighted := []entrant{{"dear", "weight: 5", short, 0.7, 100}, {"cheap", "weight: 1", long, 2, 15}}
	floored := []entrant{{"dear", "weight: 5", long, 3, 20}, {"floored", "min_share: 0.2", short, 2, 20}}
	return []contest{
		{name: "burst", entrants: []entrant{{"bursting", "weight: 1", usual, 2.2, 100}}},
		{name: "weights", on: []string{"h3"}, entrants: weighted},
		{name: "min-share", on: []string{"h3"}, entrants: floored},
		{name: "starved", on: []string{"h3"}, entrants: []entrant{{"dear", "weight: 5", usual, 2, 49}, {"cheap", "weight: 1", usual, 2, 1}}},
		{name: "no-leader", on: []string{"h3"}, entrants: floored, leaderless: true},
		{name: "network", on: []string{"h2"}, narrow: true, entrants: []entrant{{"dear", "weight: 5", short, 0.35, 100}, {"cheap", "weight: 1", long, 1, 15}}},
	}
}

func (b bench) shares(ctx context.Context) (experiment.Outcome, error) {
	cases := contests()
	// Only the first contest keeps more than one host busy.
	b.Hosts = 1
	b.Cores -= (contestHosts - 1) * b.CPU
	results, err := repeated(ctx, b, "shares", cases, b.runContest)
	if err != nil {
		return experiment.Outcome{}, err
	}
	out := experiment.Outcome{Table: &experiment.Table{
		Keys: []string{"case", "app", "target"}, Measures: []string{"best_percent", "kept_percent", "shed_before", "mean_ratio", "p99_ratio"},
	}}
	for i, c := range cases {
		for j, e := range c.entrants {
			var runs [][]float64
			for _, r := range results[i] {
				runs = append(runs, r[j])
			}
			out.Table.Add([]string{c.name, e.name, e.target.String()}, runs)
		}
	}
	return out, nil
}

// runContest returns the measures of each entrant.
func (b bench) runContest(ctx context.Context, c contest) (values [][]float64, err error) {
	var ends []timed
	var apps []live.App
	var longest time.Duration
	for _, e := range c.entrants {
		t := b.timed(e.name, fmt.Sprintf("shed: {latency: %v, %s}", e.target, e.shed), c.on...)
		t.Via = contestIngress
		ends = append(ends, t)
		apps = append(apps, t.App)
		longest = max(longest, e.target)
	}
	cluster, err := live.Start(ctx, contestHosts, b.CPU, func(i int, config *host.Config) {
		config.Shedding = b.Shedding
		if c.narrow && i == contestIngress {
			config.Net = recordBytes * b.capacity() / 2
		}
	}, apps...)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	cluster.Client = cluster.Hosts[contestIngress].Client()
	offer := func(scale float64) {
		for i, e := range c.entrants {
			ends[i].feed.SetRate(scale * e.load * b.capacity())
		}
	}
	s := script{cluster: cluster}
	offer(0.1)
	s.after(ctx, b.Hold/2)
	offer(1)
	if c.leaderless {
		s.after(ctx, b.Hold/2)
		for _, h := range cluster.Hosts[:contestIngress] {
			_ = h.Close() // Closing the cluster reports the same error.
		}
	}
	settled := s.after(ctx, b.settling(longest))
	end := s.after(ctx, b.Hold)
	for i, e := range c.entrants {
		t := live.Between(settled.at, end.at, ends[i].probe)
		values = append(values, []float64{
			e.best, kept(e.name, settled, end), float64(settled.app(e.name).Shed), t.Mean / e.target.Seconds(), t.P99 / e.target.Seconds(),
		})
	}
	return values, s.err
}
