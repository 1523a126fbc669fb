package burst

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

// The parts keyed and spread run a user's keyed operator on real hosts, each with a data folder.
const (
	keyedHosts = 4
	// keyBytes is the state of each key, and keyedCost the CPU of a record.
	keyBytes, keyedCost = 4000, 400 * time.Microsecond
)

//go:embed ballast/main.go
var ballastSource []byte

var keyedParts = []experiment.Part[*keyedLab]{
	{Name: "keyed", Title: "A burst on a keyed stage, whose host and three others are about 70% busy", Measure: (*keyedLab).bursts},
	{Name: "spread", Title: "A keyed stage that reads a file as fast as its hosts allow", Measure: (*keyedLab).spread},
}

// keyedLab has what the trials share.
type keyedLab struct {
	*Options
	dir  string
	spin live.Spin
}

func runKeyed(ctx context.Context, o *Options) error {
	dir, err := os.MkdirTemp("", "weir-experiment-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	lab := &keyedLab{Options: o, dir: dir}
	module := filepath.Join(dir, "ballast")
	source, err := kit.New(module, "go")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(module, source), ballastSource, 0o600); err != nil {
		return err
	}
	lab.spin, err = live.Calibrate(ctx)
	if err != nil {
		return err
	}
	return experiment.Run(ctx, "live", keyedParts, lab, o.Output)
}

// start starts hosts that lend a quarter of the cores each. configure may change their Config.
func (l *keyedLab) start(ctx context.Context, hosts int, configure func(*host.Config)) (c *live.Cluster, stop func() error, err error) {
	data, err := os.MkdirTemp(l.dir, "data-")
	if err != nil {
		return nil, nil, err
	}
	c, err = live.Start(ctx, hosts, l.Cores/keyedHosts, func(_ int, config *host.Config) {
		config.DataDir = filepath.Join(data, config.Name)
		configure(config)
	})
	return c, func() error { return errors.Join(c.Close(), os.RemoveAll(data)) }, err
}

func (l *keyedLab) deploy(ctx context.Context, c *live.Cluster, format string, args ...any) error {
	app, err := host.ParseApplication(filepath.Join(l.dir, "app.yaml"), fmt.Appendf(nil, format, args...))
	if err == nil {
		_, err = c.Deploy(ctx, app, host.DeployOptions{})
	}
	return err
}

// stage returns the keyed stage in YAML's flow style, without its braces.
func (l *keyedLab) stage(keys, bytes int) string {
	const spareMiB = 256
	return fmt.Sprintf("module: ./ballast, key: pad, memory: %dMiB, config: {rounds: %d, bytes: %d}", min(4095, spareMiB+4*keys*bytes>>20), l.spin.Rounds(keyedCost), bytes)
}

func (l *keyedLab) writeLines(name string, n int, line func(dst []byte, i int) []byte) error {
	var text []byte
	for i := range n {
		text = line(text, i)
	}
	return os.WriteFile(filepath.Join(l.dir, name), text, 0o600)
}

func (l *keyedLab) bursts(ctx context.Context) (experiment.Outcome, error) {
	table := &experiment.Table{
		Keys:     []string{"state_MB", "burst_%", "policy"},
		Measures: []string{"missed_%", "moves", "moved_MB", "gap_in_moves_ms", "gap_ms"},
	}
	levels := l.Levels
	if len(levels) == 0 {
		levels = []float64{80, 300}
	}
	for _, megabytes := range l.States {
		for _, level := range levels {
			for _, policy := range l.Policies {
				if policy != "barre" && policy != "frozen" {
					continue
				}
				trial := keyedTrial{keyedLab: l, keys: int(megabytes * 1e6 / keyBytes), level: level}
				row, err := trial.run(ctx, policy)
				if err != nil {
					return experiment.Outcome{}, err
				}
				table.Add([]string{fmt.Sprint(megabytes), fmt.Sprint(level), policy}, [][]float64{row})
			}
		}
	}
	return experiment.Outcome{Table: table}, nil
}

// spread gives one host and then four a file that should take each Length. All state begins on one host, so the time includes the moves.
func (l *keyedLab) spread(ctx context.Context) (experiment.Outcome, error) {
	table := &experiment.Table{Keys: []string{"hosts"}, Measures: []string{"records/s", "speedup", "second_half/s", "its_speedup"}}
	var alone [2]float64
	for _, hosts := range []int{1, keyedHosts} {
		times, err := l.readFile(ctx, hosts)
		if err != nil {
			return experiment.Outcome{}, err
		}
		rates := [2]float64{rate(times), rate(times[len(times)/2:])}
		if hosts == 1 {
			alone = rates
		}
		table.Add([]string{fmt.Sprint(hosts)}, [][]float64{{rates[0], rates[0] / alone[0], rates[1], rates[1] / alone[1]}})
	}
	return experiment.Outcome{Table: table}, nil
}

func rate(outputs []output) float64 {
	return float64(len(outputs)) / outputs[len(outputs)-1].at.Sub(outputs[0].at).Seconds()
}

func (l *keyedLab) readFile(ctx context.Context, hosts int) (outputs []output, err error) {
	// Keys are small, or making them would weigh more on the shorter file.
	const keys, bytes = 10_000, 100
	s := &stream{keys: keys}
	records := int(math.Ceil(float64(hosts) * l.Cores / keyedHosts * float64(l.Length) / float64(keyedCost)))
	if err := l.writeLines("all.jsonl", records, func(dst []byte, i int) []byte { return s.appendRecord(dst, int64(i)) }); err != nil {
		return nil, err
	}
	c, stop, err := l.start(ctx, hosts, func(config *host.Config) { config.Outputs["spread"] = s })
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	if err := l.deploy(ctx, c, "{name: spread, source: {file: all.jsonl}, stages: [{%s}], sink: {stream: spread}}", l.stage(keys, bytes)); err != nil {
		return nil, err
	}
	if err := c.Wait(ctx, "spread"); err != nil {
		return nil, err
	}
	return s.outputs, s.checkOrder(records)
}

// checkOrder requires that so many records have come out, in the order in which they went in.
func (s *stream) checkOrder(want int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 1; i < len(s.outputs); i++ {
		if s.outputs[i].number <= s.outputs[i-1].number {
			return fmt.Errorf("record %d came out after record %d", s.outputs[i].number, s.outputs[i-1].number)
		}
	}
	if len(s.outputs) != want {
		return fmt.Errorf("%d records came out, of %d", len(s.outputs), want)
	}
	return nil
}

func (s *stream) describeSteps() string {
	var steps []string
	for _, step := range s.steps {
		steps = append(steps, fmt.Sprintf("{rate: %f, for: %v}", step.rate, step.length))
	}
	return strings.Join(steps, ", ")
}
