package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// runner is where weir run has its applications: on hosts in this process, or attached to a cluster.
type runner interface {
	Start(context.Context, *host.Application) error
	Stop(ctx context.Context, app string) error
	Wait(ctx context.Context, app string) error
	Status(context.Context) (status.Report, error)
	Reopen()
}

func clusterRunFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "cluster", Usage: "have a cluster do the work; files, stdin and stdout are still this machine's"},
		&cli.StringFlag{Name: "host", EnvVars: []string{"WEIR_HOST"}, Usage: "with --cluster, the `ADDR` of any of its hosts, or several with commas"},
		tokenFlag(),
	}
}

// checkPlaceFlags refuses the flags that are for the other place.
func checkPlaceFlags(c *cli.Context) error {
	if !c.Bool("cluster") {
		if c.IsSet("token-file") || c.String("host") != os.Getenv("WEIR_HOST") {
			return usageError("--host and --token-file need --cluster; the number of hosts in this process is --hosts")
		}
		return nil
	}
	for _, flag := range []string{"hosts", "cpu", "shedding", "state", "discard-state", "http", "http-secret-file", "http-name", "pprof"} {
		if c.IsSet(flag) {
			return usageError("--%s is for hosts in this process, and does not go with --cluster", flag)
		}
	}
	if c.String("host") == "" {
		return usageError("--cluster needs --host or WEIR_HOST")
	}
	return nil
}

func attach(c *cli.Context, log *slog.Logger) (_ runner, stop func(), _ error) {
	client, err := dial(c)
	if err != nil {
		return nil, nil, err
	}
	attached, err := client.Attach(host.AttachOptions{
		Inputs: map[string]io.Reader{"-": c.App.Reader}, Outputs: map[string]io.Writer{"-": c.App.Writer}, Log: log,
	})
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	return attached, func() { _, _ = attached.Close(), client.Close() }, nil
}

// embedded runs applications on hosts in this process.
type embedded struct {
	*host.Local
	options host.DeployOptions
}

func (e embedded) Start(ctx context.Context, app *host.Application) error {
	_, err := e.Deploy(ctx, app, e.options)
	return err
}

func (e embedded) Reopen() {
	for _, h := range e.Hosts {
		h.Reopen()
	}
}
