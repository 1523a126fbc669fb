package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// deployingAtOnce bounds the applications that are being started at the same time.
const deployingAtOnce = 4

// App is an application that reads a stream.
type App struct {
	Name string
	// Body is the YAML of all but the name and the source. Its sinks name streams of Outputs.
	Body string
	// Via is the index of the host that it is deployed through, which is then its ingress.
	Via int
	// Input gives JSON lines. It is usually a *Feed.
	Input io.Reader
	// Outputs have names that are unique in the cluster. Each is usually a *Probe.
	Outputs map[string]io.Writer
}

// Cluster is hosts h1, h2 and so on, with applications running.
type Cluster struct {
	*host.Local
	apps []App
	// pipes are the ends from which the hosts read.
	pipes []io.Closer
}

// Start starts hosts that lend cpu cores each, and deploys the applications.
// configure, unless it is nil, may change each host's Config.
func Start(ctx context.Context, hosts int, cpu float64, configure func(index int, config *host.Config), apps ...App) (*Cluster, error) {
	inputs, outputs := map[string]io.Reader{}, map[string]io.Writer{}
	c := &Cluster{apps: apps}
	var err error
	for _, app := range apps {
		inputs[app.Name], err = c.connect(app.Input)
		if err != nil {
			c.closePipes()
			return nil, err
		}
		maps.Copy(outputs, app.Outputs)
	}
	c.Local, err = host.StartLocal(ctx, hosts, func(i int, config *host.Config) {
		config.CPU = cpu
		config.Inputs = inputs
		config.Outputs = outputs
		if configure != nil {
			configure(i, config)
		}
	})
	if err != nil {
		c.closePipes()
		return nil, err
	}
	var deploying errgroup.Group
	deploying.SetLimit(deployingAtOnce)
	for _, app := range apps {
		deploying.Go(func() error { return c.deploy(ctx, app) })
	}
	if err := deploying.Wait(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// connect puts a pipe of the system between a Feed and its host, as a shell would.
func (c *Cluster) connect(input io.Reader) (io.Reader, error) {
	switch input := input.(type) {
	case *io.PipeReader:
		c.pipes = append(c.pipes, input)
	case *Feed:
		from, to, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		c.pipes = append(c.pipes, from)
		go func() {
			_, _ = io.Copy(to, input) // It fails only once the other end is closed.
			_ = to.Close()
		}()
		return from, nil
	}
	return input, nil
}

// closePipes frees the reads and writes in progress.
func (c *Cluster) closePipes() {
	c.endFeeds()
	for _, pipe := range c.pipes {
		_ = pipe.Close() // Nothing more is read.
	}
}

func (c *Cluster) deploy(ctx context.Context, app App) error {
	text := fmt.Sprintf("name: %s\nsource: {stream: %[1]s, format: jsonl}\n%s", app.Name, app.Body)
	parsed, err := host.ParseApplication(app.Name+".yaml", []byte(text))
	if err == nil {
		_, err = c.Hosts[app.Via].Client().Deploy(ctx, parsed, host.DeployOptions{})
	}
	return err
}

// Report returns the status, or an error if an application has failed.
func (c *Cluster) Report(ctx context.Context) (status.Report, error) {
	report, err := c.Status(ctx)
	for _, app := range report.Apps {
		if app.State == status.Failed {
			return report, fmt.Errorf("%s failed: %s", app.Name, app.Error)
		}
	}
	return report, err
}

// Finish ends the feeds, waits for every application to drain, and returns the last status.
func (c *Cluster) Finish(ctx context.Context) (status.Report, error) {
	c.endFeeds()
	for _, app := range c.apps {
		if err := c.Wait(ctx, app.Name); err != nil {
			return status.Report{}, err
		}
	}
	return c.Report(ctx)
}

// Close stops the feeds and the hosts at once.
func (c *Cluster) Close() error {
	c.endFeeds()
	defer c.closePipes()
	return c.Local.Close()
}

func (c *Cluster) endFeeds() {
	for _, app := range c.apps {
		if feed, ok := app.Input.(*Feed); ok {
			feed.End()
		}
	}
}

// StageCPU returns the CPU seconds that all stages have spent on delivered records.
func StageCPU(report status.Report) (seconds float64) {
	for _, app := range report.Apps {
		for _, stage := range app.Stages {
			seconds += stage.CPU * float64(stage.In)
		}
	}
	return seconds
}

// Spin is the CPU seconds that a round of the spin service takes on this machine.
type Spin float64

// Calibrate measures spin, with about a third of a second of work.
func Calibrate(ctx context.Context) (Spin, error) {
	const records, rounds = 1000, 4000
	c, err := Start(ctx, 1, 1, nil, App{
		Name: "calibration", Input: strings.NewReader(strings.Repeat("{}\n", records)), Outputs: map[string]io.Writer{"out": io.Discard},
		Body: fmt.Sprintf("stages: [{service: spin, config: {rounds: %d}}]\nsink: {stream: out}", rounds),
	})
	if err != nil {
		return 0, err
	}
	report, err := c.Finish(ctx)
	return Spin(StageCPU(report) / (records * rounds)), errors.Join(err, c.Close())
}

// Rounds returns the rounds that make a record cost so much CPU.
func (s Spin) Rounds(cost time.Duration) int { return max(1, int(cost.Seconds()/float64(s)+0.5)) }

// Stage returns, in YAML's flow style, a stage of that cost that runs on the given hosts, or on any.
func (s Spin) Stage(cost time.Duration, hosts ...string) string {
	where := ""
	if len(hosts) > 0 {
		where = ", hosts: [" + strings.Join(hosts, ", ") + "]"
	}
	return fmt.Sprintf("{service: spin, config: {rounds: %d}%s}", s.Rounds(cost), where)
}
