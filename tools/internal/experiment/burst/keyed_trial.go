package burst

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// baseLoad is the part of each host that records' work takes before the burst. Sources, hops and checkpoints add about 0.15.
	baseLoad = 0.55
	// filler is a further host with all the machine's cores. It makes the state, and reads and writes the other application's records.
	filler = "h5"
	// A trial looks at the status every pollEvery, which is often enough to see each move.
	pollEvery = 250 * time.Millisecond
	// moveTail is how long after its switch a move still counts, since the first batch after that may be held up.
	moveTail = 200 * time.Millisecond
)

// keyedTrial is one burst on the application "keyed", which enters at h1. The stateless "other" keeps h2 to h4 as busy.
type keyedTrial struct {
	*keyedLab
	keys  int
	level float64

	cluster      *live.Cluster
	keyed, other *stream
	moves        []status.Move
}

// run returns a row of the table.
func (t *keyedTrial) run(ctx context.Context, policy string) (row []float64, err error) {
	release := make(chan struct{})
	base, before := baseLoad*t.Cores/keyedHosts/keyedCost.Seconds(), t.Warmup+time.Second
	t.keyed = &stream{keys: t.keys, release: release, steps: []paceStep{{base, before}, {base * (1 + t.level/100), t.Length}}}
	t.other = &stream{release: release, steps: []paceStep{{base * (keyedHosts - 1), before + t.Length}}}
	var stop func() error
	t.cluster, stop, err = t.start(ctx, keyedHosts+1, func(config *host.Config) {
		if config.Name == filler {
			config.CPU = float64(runtime.NumCPU())
		}
		for name, s := range map[string]*stream{"keyed": t.keyed, "other": t.other} {
			config.Inputs[name] = s
			config.Outputs[name] = s
		}
		config.Policy = func() planner.Policy { return policies[policy](t.Warmup) }
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	err = t.deployBoth(ctx)
	close(release)
	if err != nil {
		return nil, err
	}
	burstAt := time.Now().Add(before)
	if err := sleep.For(ctx, before); err != nil {
		return nil, err
	}
	calm, err := t.await(ctx, func(status.App) bool { return true })
	if err != nil {
		return nil, err
	}
	app, err := t.await(ctx, func(app status.App) bool { return app.State == status.Done })
	if err != nil {
		return nil, err
	}
	if err := t.keyed.checkOrder(int(app.Read-app.Missed) - t.keys); err != nil {
		return nil, err
	}
	return t.row(float64(app.Missed-calm.Missed)/float64(app.Read-calm.Read), burstAt), nil
}

// deployBoth first makes all the state. Deploying again brings that to h1, and has the stage's costs measured afresh.
func (t *keyedTrial) deployBoth(ctx context.Context) error {
	if err := t.writeLines("keys.jsonl", t.keys, func(dst []byte, i int) []byte { return fmt.Appendf(dst, `{"pad":"%0*d"}`+"\n", padDigits, i) }); err != nil {
		return err
	}
	source := func(name, host string, s *stream) string {
		return fmt.Sprintf("{stream: %s, format: jsonl, host: %s, pace: {buffer: %v, steps: [%s]}}", name, host, t.Buffer, s.describeSteps())
	}
	const keyed = "{name: keyed, rate: %f, source: [{file: keys.jsonl, host: h1}, %s], stages: [{%s, hosts: [%s]}], sink: {stream: keyed}}"
	base := t.keyed.steps[0].rate
	if err := t.deploy(ctx, t.cluster, keyed, base, source("keyed", "h1", t.keyed), t.stage(t.keys, keyBytes), filler); err != nil {
		return err
	}
	if _, err := t.await(ctx, func(app status.App) bool { return app.Checkpointed >= int64(t.keys) }); err != nil {
		return err
	}
	if err := t.deploy(ctx, t.cluster, keyed, base, source("keyed", "h1", t.keyed), t.stage(t.keys, keyBytes), "h1, h2, h3, h4"); err != nil {
		return err
	}
	err := t.deploy(ctx, t.cluster, "{name: other, rate: %f, source: %s, stages: [%s], sink: {stream: other, host: %s}}",
		t.other.steps[0].rate, source("other", filler, t.other), t.spin.Stage(keyedCost, "h2", "h3", "h4"), filler)
	return errors.Join(err, sleep.For(ctx, preparing))
}

// await waits for the keyed application to meet a condition, and notes its moves meanwhile.
func (t *keyedTrial) await(ctx context.Context, met func(status.App) bool) (status.App, error) {
	for {
		report, err := t.cluster.Report(ctx)
		if err != nil {
			return status.App{}, err
		}
		app, _ := report.App("keyed")
		if len(app.Stages) > 0 && app.Stages[0].Keyed != nil {
			for _, m := range app.Stages[0].Keyed.RecentMoves {
				if !slices.ContainsFunc(t.moves, func(known status.Move) bool { return known.Time.Equal(m.Time) && known.To == m.To }) {
					t.moves = append(t.moves, m)
				}
			}
		}
		if met(app) {
			return app, nil
		}
		if err := sleep.For(ctx, pollEvery); err != nil {
			return app, err
		}
	}
}

// row measures the gaps in the output: those that overlap any move, and all during the burst.
func (t *keyedTrial) row(missed float64, burstAt time.Time) []float64 {
	var moved int64
	for _, m := range t.moves {
		moved += m.Bytes
	}
	inMoves, inBurst := math.NaN(), 0.0
	for i := 1; i < len(t.keyed.outputs); i++ {
		from, to := t.keyed.outputs[i-1].at, t.keyed.outputs[i].at
		gap := 1000 * to.Sub(from).Seconds()
		if to.After(burstAt) {
			inBurst = max(inBurst, gap)
		}
		overlaps := func(m status.Move) bool { return m.Time.Sub(to).Seconds() < m.Took && from.Sub(m.Time) < moveTail }
		if !(gap <= inMoves) && slices.ContainsFunc(t.moves, overlaps) {
			inMoves = gap
		}
	}
	return []float64{100 * missed, float64(len(t.moves)), float64(moved) / 1e6, inMoves, inBurst}
}
