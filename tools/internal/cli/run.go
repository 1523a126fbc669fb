package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
)

// startingAtOnce bounds the applications that are being deployed at the same time.
const startingAtOnce = 8

var errInterrupted = errors.New("interrupted before it started")

func init() { register(runCommand) }

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run applications on hosts in this process or on a cluster, until their input ends",
		UsageText: "weir run APP.yaml... [FLAGS]",
		Description: "The hosts talk QUIC over loopback. Ctrl-C stops reading, then drains and flushes; a second\n" +
			"Ctrl-C exits at once. Records that are set aside go to a file in ./weir-rejected.\n" +
			"An application that reads a broker or HTTP goes on from its checkpoint after a failure or a kill.\n\n" +
			"The exit status is 0 if the result is whole, 1 after a failure, 3 if records were set aside, late,\n" +
			"missed or lost upstream, and 130 or 143 if a signal cut a finite input short.\n\n" +
			"Example:\n  weir run examples/apps/dirtiest.yaml --hosts 3 --report report.json",
		Flags: append([]cli.Flag{
			&cli.IntFlag{Name: "hosts", Value: 1, Usage: "the number `N` of hosts, named h1, h2 and so on"},
			&cli.Float64Flag{Name: "cpu", Usage: "the `CORES` that each host is lent", DefaultText: "the machine, shared out"},
			sheddingFlag(),
			&cli.StringFlag{Name: "report", Usage: "write counts, costs and latencies to `FILE` as JSON"},
			&cli.StringFlag{Name: "tolerate", Value: "0", Usage: "exit with 0 though `N` records, or N%, are left out of an application's result"},
			&cli.StringFlag{Name: "state", Usage: "the `DIR` for the checkpoints of unfinished runs", DefaultText: "weir-state, beside APP.yaml"},
			&cli.BoolFlag{Name: "discard-state", Usage: "allow a change that loses what an unfinished run left"},
			&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print only warnings and errors"},
		}, slices.Concat(clusterRunFlags(), httpFlags(""))...),
		Action: runApplications,
	}
}

func runApplications(c *cli.Context) error {
	if n := c.Int("hosts"); n < 1 || n > host.MaxLocalHosts {
		return usageError("--hosts is from 1 to %d, not %d", host.MaxLocalHosts, n)
	}
	if c.NArg() == 0 {
		return usageError("name at least one application file")
	}
	if err := cmp.Or(checkLending(c), checkPlaceFlags(c)); err != nil {
		return err
	}
	tolerated, err := parseTolerance(c.String("tolerate"))
	if err != nil {
		return err
	}
	apps, err := loadApplications(c)
	if err != nil {
		return err
	}
	// The report's file is made first, so that a long run cannot end in a mistyped path.
	reportTo, err := createReport(c)
	if err != nil {
		return err
	}
	defer reportTo.Close()

	progress := newProgress(c, apps)
	place, stop, err := startRunner(c)
	if err != nil {
		return err
	}
	defer stop()
	defer onHangup(place.Reopen)()
	signalsOf(c.Context).lastWords.Store(new(func() int { return abandon(c, place, apps) }))
	hide := progress.follow(c.Context, place)
	report, err := runToEnd(c, place, apps)
	hide()
	if err != nil {
		return err
	}
	return errors.Join(writeJSON(reportTo, report), reportTo.Close(), summarise(c, apps, report, tolerated))
}

func startRunner(c *cli.Context) (_ runner, stop func(), err error) {
	least := slog.LevelInfo
	if c.Bool("quiet") {
		least = slog.LevelWarn
	}
	log := console.NewLogger(c.App.ErrWriter, least)
	if c.Bool("cluster") {
		return attach(c, log)
	}
	local, stop, err := startWatched(c, log)
	return embedded{local, host.DeployOptions{DiscardState: c.Bool("discard-state"), StateDir: c.String("state")}}, stop, err
}

// startWatched starts the hosts and, if it was asked for, their dashboard.
func startWatched(c *cli.Context, log *slog.Logger) (local *host.Local, stop func(), err error) {
	page, err := listenHTTP(c, log)
	if err != nil {
		return nil, nil, err
	}
	if page == nil {
		local, err = startLocal(c, log)
		return local, func() { _ = local.Close() }, err
	}
	local, err = startLocal(c, log)
	if err != nil {
		return nil, nil, errors.Join(err, page.Close())
	}
	page.Watch(local.Client, local.Hosts...)
	log.Info("the dashboard is at " + page.Link())
	return local, func() { _, _ = page.Close(), local.Close() }, nil
}

func startLocal(c *cli.Context, log *slog.Logger) (*host.Local, error) {
	return host.StartLocal(c.Context, c.Int("hosts"), func(_ int, config *host.Config) {
		config.Log = slog.New(applicationsOnly{Handler: log.Handler()})
		config.Shedding = host.Shedding(c.String("shedding"))
		config.Inputs = map[string]io.Reader{"-": c.App.Reader}
		config.Outputs = map[string]io.Writer{"-": c.App.Writer}
		if c.IsSet("cpu") {
			config.CPU = c.Float64("cpu")
		}
	})
}

// applicationsOnly leaves out what embedded hosts say about themselves, unless it is an error.
type applicationsOnly struct {
	slog.Handler
	ofApplication bool
}

func (h applicationsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return (h.ofApplication || level >= slog.LevelError) && h.Handler.Enabled(ctx, level)
}

func (h applicationsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	named := slices.ContainsFunc(attrs, func(a slog.Attr) bool { return a.Key == "app" })
	return applicationsOnly{h.Handler.WithAttrs(attrs), h.ofApplication || named}
}

// runToEnd runs each application until its input ends or the command is interrupted. One that fails does not stop the others.
func runToEnd(c *cli.Context, client runner, apps []*host.Application) (status.Report, error) {
	ctx := context.WithoutCancel(c.Context)
	defer announceStop(c.Context, func() {
		fmt.Fprintln(c.App.ErrWriter, "draining what was read; interrupt again to exit at once")
	})()
	refusals, starting := make([]error, len(apps)), make(chan struct{}, startingAtOnce)
	var running errgroup.Group
	for i, app := range apps {
		starting <- struct{}{}
		running.Go(func() error {
			refusals[i] = deployUnlessInterrupted(c.Context, client, app)
			<-starting
			if refusals[i] != nil {
				fmt.Fprintf(c.App.ErrWriter, "error: %s: %s\n", app.Name(), console.Indented(refusals[i].Error()))
				return nil
			}
			defer context.AfterFunc(c.Context, func() { _ = client.Stop(ctx, app.Name()) })()
			return client.Wait(ctx, app.Name())
		})
	}
	if err := running.Wait(); err != nil {
		return status.Report{}, err
	}
	report, err := client.Status(ctx)
	ordered := make([]status.App, len(apps))
	for i, app := range apps {
		ordered[i], _ = report.App(app.Name())
		if refusals[i] != nil {
			ordered[i] = status.App{Name: app.Name(), State: status.Failed, Error: refusals[i].Error(), Stages: []status.Stage{}}
		}
	}
	report.Apps = ordered
	return report, err
}

// deployUnlessInterrupted leaves the sinks as they are if the interrupt comes before the application is in the catalog.
func deployUnlessInterrupted(ctx context.Context, client runner, app *host.Application) error {
	if ctx.Err() == nil {
		err := client.Start(ctx, app)
		if err == nil || ctx.Err() == nil {
			return err
		}
		if client.Stop(context.WithoutCancel(ctx), app.Name()) == nil {
			return nil
		}
	}
	return errInterrupted
}
