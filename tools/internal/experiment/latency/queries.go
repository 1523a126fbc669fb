package latency

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// Generated traces are of so many servers and readings.
	servers, readings = 10, 288
	// maxTrace bounds the bytes of a trace's file.
	maxTrace = 16 << 20
)

// slideRates are the readings a second of each server, one after another.
var slideRates = []float64{50, 100, 150, 100, 50}

// queryBody spends a record's cost, then takes the mean. A second branch shows
// each record to a probe. The minimum share makes all queries shed alike.
const queryBody = `stages:
  - %s
  - split:
      - stages: [{service: aggregate, config: {window: 1s, values: {cpu: avg(cpu)}}}]
        sink: {stream: %[2]s-mean}
      - sink: {stream: %[2]s}
`

// queryCase has a target of 0 if it runs without the controller.
type queryCase struct {
	queries int
	target  time.Duration
}

func (c queryCase) controller() string {
	if c.target == 0 {
		return "none"
	}
	return c.target.String()
}

// queries is the experiment of Kalyvianaki, Charalambous, Fiscato and Pietzuch.
func (b bench) queries(ctx context.Context) (experiment.Outcome, error) {
	var cases []queryCase
	for _, target := range append([]time.Duration{0}, b.Targets...) {
		for _, n := range b.Queries {
			cases = append(cases, queryCase{n, target})
		}
	}
	results, err := repeated(ctx, b, "queries", cases, b.runQueries)
	if err != nil {
		return experiment.Outcome{}, err
	}
	out := experiment.Outcome{Table: &experiment.Table{
		Keys: []string{"target", "queries"}, Measures: []string{"peak_load", "mean_s", "p99_s", "useful_percent", "kept_percent"},
	}}
	for i, c := range cases {
		out.Table.Add([]string{c.controller(), strconv.Itoa(c.queries)}, results[i])
	}
	const x = "queries"
	return out, errors.Join(
		plot(&out, "mean_s", x, experiment.Chart{Title: "Mean latency, by target", X: x, Y: "seconds"}),
		plot(&out, "useful_percent", x, experiment.Chart{Title: "Useful work, by target", X: x, Y: "% of the CPU lent"}),
		plot(&out, "kept_percent", x, experiment.Chart{Title: "Records kept, by target", X: x, Y: "%"}),
	)
}

func (b bench) runQueries(ctx context.Context, c queryCase) ([]float64, error) {
	var apps []live.App
	var feeds []*live.Feed
	var probes []*live.Probe
	for i := range c.queries {
		name, feed, probe := fmt.Sprint("q", i+1), &live.Feed{Every: b.Every, Fields: b.reading}, &live.Probe{}
		app := live.App{
			Name: name, Input: feed, Outputs: map[string]io.Writer{name: probe, name + "-mean": io.Discard},
			Body: fmt.Sprintf(queryBody, b.spin.Stage(b.Cost), name),
		}
		if c.target > 0 {
			app.Body += fmt.Sprintf("shed: {latency: %v, min_share: 1}", c.target)
		}
		apps = append(apps, app)
		feeds = append(feeds, feed)
		probes = append(probes, probe)
	}
	cluster, err := b.start(ctx, apps...)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	s := script{cluster: cluster}
	began := s.after(ctx, 0)
	end, peak := began, 0.0
	for _, rate := range slideRates {
		rate *= float64(len(b.traces))
		for _, feed := range feeds {
			feed.SetRate(rate)
		}
		end = s.after(ctx, b.Hold)
		peak = max(peak, rate*float64(c.queries)/b.capacity())
	}
	var read, shed int64
	for _, app := range end.Apps {
		read += app.Read
		shed += app.Shed
	}
	timing := live.Between(began.at, end.at, probes...)
	return []float64{peak, timing.Mean, timing.P99, b.useful(began, end), 100 - 100*float64(shed)/float64(read)}, s.err
}

// reading appends the next reading of the next server.
func (b bench) reading(dst []byte, id int64) []byte {
	server, at := int(id%int64(len(b.traces))), id/int64(len(b.traces))
	dst = strconv.AppendInt(append(dst, `,"server":`...), int64(server), 10)
	return strconv.AppendInt(append(dst, `,"cpu":`...), int64(b.traces[server][at%int64(len(b.traces[server]))]), 10)
}

// loadTraces reads a whole number a line from each file of a folder. Without one it generates traces.
func loadTraces(dir string) (traces [][]int, err error) {
	if dir == "" {
		return generateTraces(), nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			trace, err := loadTrace(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			traces = append(traces, trace)
		}
	}
	if len(traces) == 0 {
		return nil, fmt.Errorf("%s has no files", dir)
	}
	return traces, nil
}

func loadTrace(path string) (trace []int, err error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxTrace {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, maxTrace)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(strings.TrimRight(string(data), "\r\n "), "\n") {
		percent, err := strconv.Atoi(strings.TrimSpace(line))
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %.40q is not a whole number", path, i+1, line)
		}
		trace = append(trace, percent)
	}
	return trace, nil
}

// generateTraces gives each server a level of its own, a daily swing and noise.
func generateTraces() (traces [][]int) {
	random := rand.New(rand.NewPCG(1, 1))
	for range servers {
		level, trace := 5+40*random.Float64(), make([]int, readings)
		for i := range trace {
			trace[i] = int(min(100, level*math.Exp(0.3*math.Sin(2*math.Pi*float64(i)/readings)+0.3*random.NormFloat64())))
		}
		traces = append(traces, trace)
	}
	return traces
}
