// Package demo shows Weir through a burst and an overload. Every figure that it tells is measured as it runs.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/host"
)

const (
	hosts = 4
	// lent is each host's CPU. Together they leave room on a machine of two cores.
	lent = 0.25
	// firstRate is slow enough for any machine, and is used until a reading's cost is known.
	firstRate = 150
)

//go:embed *.yaml
var files embed.FS

// Demo is a cluster with its two applications running.
type Demo struct {
	*host.Local
	out io.Writer
	// beat is the time between two lines of the story.
	beat            time.Duration
	alerts, ranking sensors
	board           board
	stopSensors     context.CancelFunc
	sensing         sync.WaitGroup
	pipes           []io.Closer
}

// Start starts the hosts and the applications. The story then takes about 25 beats.
func Start(ctx context.Context, out io.Writer, beat time.Duration) (*Demo, error) {
	d := &Demo{out: out, beat: beat}
	sensing, stop := context.WithCancel(context.WithoutCancel(ctx))
	d.stopSensors = stop
	inputs := map[string]io.Reader{}
	for name, s := range map[string]*sensors{"alerts": &d.alerts, "ranking": &d.ranking} {
		r, w := io.Pipe()
		d.pipes = append(d.pipes, r)
		inputs[name] = r
		d.sensing.Go(func() { s.run(sensing, w) })
	}
	var err error
	d.Local, err = host.StartLocal(ctx, hosts, func(_ int, config *host.Config) {
		config.CPU = min(lent, float64(runtime.NumCPU())/(2*hosts))
		config.Inputs = inputs
		config.Outputs = map[string]io.Writer{"alerts": io.Discard, "ranking": &d.board}
	})
	if err == nil {
		err = d.deploy(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) deploy(ctx context.Context) error {
	var deploying errgroup.Group
	for _, file := range []string{"alerts.yaml", "ranking.yaml"} {
		deploying.Go(func() error {
			text, err := files.ReadFile(file)
			if err != nil {
				return err
			}
			app, err := host.ParseApplication(file, text)
			if err == nil {
				_, err = d.Deploy(ctx, app, host.DeployOptions{})
			}
			return err
		})
	}
	return deploying.Wait()
}

// Close stops the sensors and the hosts.
func (d *Demo) Close() error {
	d.stopSensors()
	for _, pipe := range d.pipes {
		_ = pipe.Close() // Closing a pipe cannot fail.
	}
	d.sensing.Wait()
	if d.Local == nil {
		return nil
	}
	return d.Local.Close()
}

func (d *Demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }
