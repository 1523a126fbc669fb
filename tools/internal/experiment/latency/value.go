package latency

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

// The parts that shed by value run at valueLoad times capacity.
const valueLoad = 10

type protectCase struct {
	// One record in every is an alarm.
	every int64
	rule  string
}

func (b bench) protect(ctx context.Context) (experiment.Outcome, error) {
	cases := []protectCase{{1000, ""}, {1000, "alarm"}, {5, "alarm"}}
	results, err := repeated(ctx, b, "protect", cases, b.runProtect)
	if err != nil {
		return experiment.Outcome{}, err
	}
	table := &experiment.Table{
		Keys: []string{"one_in", "protect"}, Measures: []string{"alarms", "arrived", "out_of_order", "mean_ratio", "useful_percent", "status_says_so"},
	}
	for i, c := range cases {
		table.Add([]string{fmt.Sprint(c.every), strconv.FormatBool(c.rule != "")}, results[i])
	}
	return experiment.Outcome{Table: table}, nil
}

func (b bench) runProtect(ctx context.Context, c protectCase) ([]float64, error) {
	target := b.Targets[len(b.Targets)/2]
	app := b.timed("alarms", fmt.Sprintf("shed: {latency: %v, protect: %q}", target, c.rule))
	app.feed.Fields = func(dst []byte, id int64) []byte {
		return strconv.AppendBool(append(dst, `,"alarm":`...), id%c.every == 0)
	}
	var output bytes.Buffer
	app.Outputs["alarms"] = io.MultiWriter(app.probe, &output)
	cluster, err := b.start(ctx, app.App)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	s := script{cluster: cluster}
	app.feed.SetRate(valueLoad * b.capacity())
	settled := s.after(ctx, b.settling(target))
	held := s.after(ctx, b.Hold)
	s.finish(ctx)
	var arrived, disordered, told float64
	last := int64(-1)
	for decoder := json.NewDecoder(&output); s.err == nil && decoder.More(); {
		var record struct{ ID int64 }
		s.err = decoder.Decode(&record)
		if record.ID%c.every == 0 {
			arrived++
		}
		if record.ID <= last {
			disordered++
		}
		last = record.ID
	}
	if held.app("alarms").SheddingProtected {
		told = 1
	}
	alarms, mean := (app.feed.Sent()+c.every-1)/c.every, live.Between(settled.at, held.at, app.probe).Mean
	return []float64{float64(alarms), arrived, disordered, mean / target.Seconds(), b.useful(settled, held), told}, s.err
}

const (
	// The k-th of zipfKeys comes k times as seldom as the first. A run lasts zipfHolds, and its plot has a point for each band of keys.
	zipfKeys, zipfHolds, zipfBand = 1000, 3, 50

	keysBody = `stages:
  - %s
  - service: aggregate
    config: {by: key, values: {count: count(), sum: sum(v)}}
sink: {stream: rows}
shed: {latency: %v, by: [%s]}
`
)

type keysResult struct {
	values []float64
	// errors has that of each key's count, in percent.
	errors []float64
}

func (b bench) keys(ctx context.Context) (experiment.Outcome, error) {
	results, err := repeated(ctx, b, "keys", []string{"", "key"}, b.runKeys)
	if err != nil {
		return experiment.Outcome{}, err
	}
	table := &experiment.Table{Keys: []string{"shed"}, Measures: []string{
		"keys_with_no_row", "worst_count_percent", "worst_sum_percent", "count_covered", "sum_covered", "kept_percent", "useful_percent",
	}}
	chart := experiment.Chart{Title: "The worst count among 50 keys", X: "key, from the most frequent to the rarest", Y: "error (%)"}
	for i, name := range []string{"at random", "by key"} {
		var runs [][]float64
		for _, r := range results[i] {
			runs = append(runs, r.values)
		}
		table.Add([]string{name}, runs)
		series := experiment.Series{Name: name}
		for band := range slices.Chunk(results[i][0].errors, zipfBand) {
			series.Points = append(series.Points, experiment.Point{X: float64(zipfBand * (len(series.Points) + 1)), Y: experiment.Interval{Mean: slices.Max(band)}})
		}
		chart.Series = append(chart.Series, series)
	}
	return experiment.Outcome{Table: table, Charts: map[string]experiment.Chart{"error": chart}}, nil
}

func (b bench) runKeys(ctx context.Context, by string) (keysResult, error) {
	below := []float64{1}
	for k := 2; k <= zipfKeys; k++ {
		below = append(below, below[k-2]+1/float64(k))
	}
	truth, random := make([]tally, zipfKeys), rand.New(rand.NewPCG(1, 2))
	feed := &live.Feed{Every: b.Every, Fields: func(dst []byte, _ int64) []byte {
		key, _ := slices.BinarySearch(below, below[zipfKeys-1]*random.Float64())
		v := 50 + random.IntN(100)
		truth[key] = tally{truth[key].count + 1, truth[key].sum + float64(v)}
		return fmt.Appendf(dst, `,"key":%d,"v":%d`, key, v)
	}}
	var rows bytes.Buffer
	cluster, err := b.start(ctx, live.App{
		Name: "keys", Input: feed, Outputs: map[string]io.Writer{"rows": &rows},
		Body: fmt.Sprintf(keysBody, b.spin.Stage(b.Cost), b.Targets[len(b.Targets)/2], by),
	})
	if err != nil {
		return keysResult{}, err
	}
	defer cluster.Close()
	s := script{cluster: cluster}
	began := s.after(ctx, 0)
	feed.SetRate(valueLoad * b.capacity())
	held := s.after(ctx, zipfHolds*b.Hold)
	s.finish(ctx)
	got := make([]estimateRow, zipfKeys)
	for decoder := json.NewDecoder(&rows); s.err == nil && decoder.More(); {
		var r estimateRow
		s.err = decoder.Decode(&r)
		got[r.Key] = r
	}
	result := judgeKeys(got, truth)
	result.values = append(result.values, kept("keys", began, held), b.useful(began, held))
	return result, s.err
}

// judgeKeys takes a key with no row for one whose estimates are 0.
func judgeKeys(rows []estimateRow, truth []tally) (result keysResult) {
	var missing, worstSum float64
	var covered tally
	for key, r := range rows {
		t := truth[key]
		result.errors = append(result.errors, 100*math.Abs(r.Count-t.count)/max(1, t.count))
		worstSum = max(worstSum, 100*math.Abs(r.Sum-t.sum)/max(1, t.sum))
		if r.Count == 0 && t.count > 0 {
			missing++
		}
		if math.Abs(r.Count-t.count) <= r.CountMargin {
			covered.count += 100.0 / zipfKeys
		}
		if math.Abs(r.Sum-t.sum) <= r.SumMargin {
			covered.sum += 100.0 / zipfKeys
		}
	}
	result.values = []float64{missing, slices.Max(result.errors), worstSum, covered.count, covered.sum}
	return result
}
