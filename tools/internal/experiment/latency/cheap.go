package latency

import (
	"context"
	"fmt"
	"io"

	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	cheapCores, cheapLoad = 0.1, 5
	// flood is more records a second than cheapCores can read.
	flood = 1e7
)

func (b bench) cheap(ctx context.Context) (experiment.Outcome, error) {
	b.Hosts = 1
	b.CPU = cheapCores
	// A feed this fast takes more CPU than its host, so runs go one by one.
	b.Cores = cheapCores
	whole, err := b.runCheap(ctx, "", flood)
	if err != nil {
		return experiment.Outcome{}, err
	}
	table := &experiment.Table{Keys: []string{"target"}, Measures: []string{"whole_per_s", "read_per_s", "kept_per_s", "mean_ratio", "p99_ratio"}}
	for _, target := range b.Targets[:min(2, len(b.Targets))] {
		results, err := repeated(ctx, b, "cheap", []string{fmt.Sprintf("shed: {latency: %v}", target)}, func(ctx context.Context, shed string) ([]float64, error) {
			r, err := b.runCheap(ctx, shed, cheapLoad*whole.read)
			return []float64{whole.read, r.read, r.kept, r.Mean / target.Seconds(), r.P99 / target.Seconds()}, err
		})
		if err != nil {
			return experiment.Outcome{}, err
		}
		table.Add([]string{target.String()}, results[0])
	}
	return experiment.Outcome{Table: table}, nil
}

// cheapResult has rates in records a second.
type cheapResult struct {
	read, kept float64
	live.Timing
}

func (b bench) runCheap(ctx context.Context, shed string, rate float64) (cheapResult, error) {
	probe := &live.Probe{}
	feed := &live.Feed{Every: b.Every, Fields: func(dst []byte, id int64) []byte {
		return append(append(dst, `,"station":"harbour","co":`...), '1'+byte(id%9), '0'+byte(id%10))
	}}
	cluster, err := b.start(ctx, live.App{
		Name: "cheap", Input: feed, Outputs: map[string]io.Writer{"cheap": probe},
		Body: "stages: [{service: filter, config: {where: co > 97}}]\nsink: {stream: cheap}\n" + shed,
	})
	if err != nil {
		return cheapResult{}, err
	}
	defer cluster.Close()
	s := script{cluster: cluster}
	feed.SetRate(rate)
	settled := s.after(ctx, b.Hold)
	held := s.after(ctx, b.Hold)
	read := float64(held.app("cheap").Read-settled.app("cheap").Read) / held.at.Sub(settled.at).Seconds()
	return cheapResult{read, read * kept("cheap", settled, held) / 100, live.Between(settled.at, held.at, probe)}, s.err
}
