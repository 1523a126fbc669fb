package latency

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// estimateLoad sheds four records in five.
	estimateLoad = 5
	// A window has windowRecords, of so many keys. A record's event time is its id, in seconds.
	windowRecords, keys = 400, 4
	// estimateHolds is the length of a run, which by default has over 1,000 windows.
	estimateHolds = 9
)

const estimateBody = `stages:
  - %s
  - service: aggregate
    config: {by: key, time: at, window: %ds, values: {count: count(), sum: sum(v), avg: avg(v)}}
sink: {stream: rows}
shed: {latency: %v}
`

// eventOrigin is a time at which a window starts.
const eventOrigin = windowRecords * 2_000_000

type estimateCase struct {
	rotation bool
	every    time.Duration
}

// group is one key in one window.
type group struct{ window, key int64 }

// tally is the count and the sum of a group.
type tally struct{ count, sum float64 }

type estimateRow struct {
	Key         int64     `json:"key"`
	Start       time.Time `json:"window_start"`
	Kept        float64   `json:"kept"`
	Count       float64   `json:"count"`
	CountMargin float64   `json:"count_margin"`
	Sum         float64   `json:"sum"`
	SumMargin   float64   `json:"sum_margin"`
	Avg         float64   `json:"avg"`
	AvgMargin   float64   `json:"avg_margin"`
}

func (b bench) estimates(ctx context.Context) (experiment.Outcome, error) {
	cases := []estimateCase{
		{false, b.Every}, {true, b.Every}, {true, 10 * time.Millisecond}, {true, 100 * time.Millisecond}, {false, 100 * time.Millisecond},
	}
	results, err := repeated(ctx, b, "estimates", cases, b.runEstimates)
	if err != nil {
		return experiment.Outcome{}, err
	}
	out := experiment.Outcome{Table: &experiment.Table{Keys: []string{"keys", "every"}, Measures: []string{
		"windows", "kept_percent", "count_bias_percent", "sum_bias_percent", "count_covered", "sum_covered", "avg_covered",
	}}}
	for i, c := range cases {
		order := "random"
		if c.rotation {
			order = "rotation"
		}
		out.Table.Add([]string{order, c.every.String()}, results[i])
	}
	return out, nil
}

func (b bench) runEstimates(ctx context.Context, c estimateCase) ([]float64, error) {
	truth, random := map[group]tally{}, rand.New(rand.NewPCG(1, 2))
	feed := &live.Feed{Every: c.every, Fields: func(dst []byte, id int64) []byte {
		g := group{id / windowRecords, id % keys}
		if !c.rotation {
			g.key = random.Int64N(keys)
		}
		v := 10*g.key + random.Int64N(100)
		truth[g] = tally{truth[g].count + 1, truth[g].sum + float64(v)}
		return fmt.Appendf(dst, `,"at":%d,"key":%d,"v":%d`, eventOrigin+id, g.key, v)
	}}
	var rows bytes.Buffer
	cluster, err := b.start(ctx, live.App{
		Name: "estimates", Input: feed, Outputs: map[string]io.Writer{"rows": &rows},
		Body: fmt.Sprintf(estimateBody, b.spin.Stage(b.Cost), windowRecords, b.Targets[len(b.Targets)/2]),
	})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	s := script{cluster: cluster}
	feed.SetRate(estimateLoad * b.capacity())
	s.after(ctx, estimateHolds*b.Hold)
	s.finish(ctx)
	if s.err != nil {
		return nil, s.err
	}
	return judge(&rows, truth)
}

// judge returns the measures of the part. A bias is that of the key with the
// largest. Rows of which nothing was shed are left out of the coverage.
func judge(rows io.Reader, truth map[group]tally) ([]float64, error) {
	var sampled, kept float64
	var covered [3]float64
	var got, want [keys]tally
	for decoder := json.NewDecoder(rows); decoder.More(); {
		var r estimateRow
		if err := decoder.Decode(&r); err != nil {
			return nil, err
		}
		t, known := truth[group{(r.Start.Unix() - eventOrigin) / windowRecords, r.Key}]
		if !known {
			return nil, fmt.Errorf("no record had the key %d in the window of %v", r.Key, r.Start)
		}
		got[r.Key] = tally{got[r.Key].count + r.Count, got[r.Key].sum + r.Sum}
		if r.Kept == 1 {
			continue
		}
		sampled++
		kept += r.Kept
		for i, hit := range []bool{
			math.Abs(r.Count-t.count) <= r.CountMargin, math.Abs(r.Sum-t.sum) <= r.SumMargin, math.Abs(r.Avg-t.sum/t.count) <= r.AvgMargin,
		} {
			if hit {
				covered[i] += 100
			}
		}
	}
	for g, t := range truth {
		want[g.key] = tally{want[g.key].count + t.count, want[g.key].sum + t.sum}
	}
	var bias tally
	for key := range keys {
		bias = tally{further(bias.count, got[key].count/want[key].count-1), further(bias.sum, got[key].sum/want[key].sum-1)}
	}
	return []float64{
		sampled / keys, 100 * kept / sampled, 100 * bias.count, 100 * bias.sum, covered[0] / sampled, covered[1] / sampled, covered[2] / sampled,
	}, nil
}

// further returns whichever is further from 0.
func further(a, b float64) float64 {
	if math.Abs(b) > math.Abs(a) {
		return b
	}
	return a
}
