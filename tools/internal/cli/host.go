package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/overlay"
)

// handoverTimeout is within the 90 s that systemd allows a service to stop.
const handoverTimeout = 30 * time.Second

func init() { register(hostCommand, recoverCommand) }

func hostCommand() *cli.Command {
	return &cli.Command{
		Name:      "host",
		Usage:     "run a host of a cluster",
		UsageText: "weir host --name NAME --listen ADDR --data DIR [--join ADDR] [FLAGS]",
		Description: "Without --join or stored state the host founds a cluster. The token comes from WEIR_TOKEN or\n" +
			"--token-file. Ctrl-C or SIGTERM hands the host's work over before it exits.\n\n" +
			"Example:\n  export WEIR_TOKEN=$(weir token)\n" +
			"  weir host --name a --listen 127.0.0.1:7401 --data a.weir &\n" +
			"  weir host --name b --listen 127.0.0.1:7402 --data b.weir --join 127.0.0.1:7401 --cpu 0.5 &",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "name", Required: true, Usage: "a `NAME` that no other host has"},
			&cli.StringFlag{Name: "listen", Required: true, Usage: "the UDP `ADDR` for peers and commands, such as 0.0.0.0:7400"},
			&cli.StringFlag{Name: "data", Required: true, Usage: "the `DIR` for the catalog, modules and checkpoints"},
			&cli.StringSliceFlag{Name: "join", Usage: "the `ADDR` of any host of the cluster; may be repeated"},
			&cli.StringFlag{Name: "advertise", Usage: "the `ADDR` at which others reach this host", DefaultText: "worked out from --listen"},
			&cli.Float64Flag{Name: "cpu", Usage: "the `CORES` to lend", DefaultText: "all"},
			&cli.StringFlag{Name: "net", Usage: "the `BYTES` a second to lend each way, such as 12500000 or 10MB", DefaultText: "no limit"},
			&cli.StringFlag{Name: "services", Usage: "offer only the services `a,b`", DefaultText: "all"},
			&cli.GenericFlag{Name: "allow", Value: &paths{}, Usage: "let deploy users' applications use files in `DIR`, where {user} is their owner; may be repeated", DefaultText: "nowhere"},
			sheddingFlag(),
			tokenFlag(),
			&cli.StringFlag{Name: "log-format", Value: "text", Usage: "the log's `FORMAT`: text or json"},
			&cli.StringFlag{Name: "log-level", Value: "info", Usage: "the least `LEVEL` to log: debug, info, warn or error"},
		}, httpFlags("")...),
		Action: runHost,
	}
}

// paths is a flag that may be repeated. Unlike a StringSliceFlag it leaves commas alone.
type paths []string

func (p *paths) String() string { return strings.Join(*p, " ") }

func (p *paths) Set(path string) error {
	*p = append(*p, path)
	return nil
}

func sheddingFlag() cli.Flag {
	return &cli.StringFlag{Name: "shedding", Value: string(host.Solver), Usage: "`WHO` decides whose records are shed: solver, on the leader, or fit, with none"}
}

// checkLending checks the flags that run and host share.
func checkLending(c *cli.Context) error {
	if cores := c.Float64("cpu"); c.IsSet("cpu") && (!(cores > 0) || math.IsInf(cores, 0)) {
		return usageError("--cpu is a number of cores above 0, not %v", cores)
	}
	if s := host.Shedding(c.String("shedding")); s != host.Solver && s != host.FIT {
		return usageError("--shedding is %s or %s, not %q", host.Solver, host.FIT, s)
	}
	return nil
}

func runHost(c *cli.Context) error {
	config, err := hostConfig(c)
	if err != nil {
		return err
	}
	page, err := listenHTTP(c, config.Log)
	if err != nil {
		return err
	}
	if page != nil {
		defer page.Close()
		config.Log.Info("serving the dashboard and metrics", slog.String("url", page.URL()), slog.String("link", page.Link()))
	}
	h, err := host.Start(c.Context, config)
	if err != nil {
		return err
	}
	if page != nil {
		page.Watch(h.Client(), h)
	}
	defer onHangup(h.Reopen)()
	config.Log.Info("the host is ready", slog.String("name", h.Name()), slog.String("addr", h.Addr()))
	select {
	case err := <-h.Failed():
		return errors.Join(err, h.Close())
	case <-c.Context.Done():
	}
	defer announceStop(c.Context, func() { config.Log.Info("handing work over; signal again to exit at once") })()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context), handoverTimeout)
	defer cancel()
	return h.Shutdown(ctx)
}

func hostConfig(c *cli.Context) (config host.Config, err error) {
	err = cmp.Or(wantArguments(c), checkLending(c), wantAddresses("listen", c.String("listen")), wantAddresses("join", c.StringSlice("join")...))
	if err != nil {
		return config, err
	}
	config = host.Config{
		Name: c.String("name"), Listen: c.String("listen"), Advertise: c.String("advertise"), DataDir: c.String("data"),
		Join: c.StringSlice("join"), CPU: c.Float64("cpu"), Shedding: host.Shedding(c.String("shedding")),
		Services: strings.FieldsFunc(c.String("services"), func(r rune) bool { return r == ',' || r == ' ' }),
		Allow:    *c.Generic("allow").(*paths), Private: []string{c.String("token-file"), c.String("http-secret-file")},
		Inputs: map[string]io.Reader{"-": c.App.Reader}, Outputs: map[string]io.Writer{"-": c.App.Writer},
	}
	if config.DataDir == "" || c.IsSet("services") && len(config.Services) == 0 {
		return config, usageError("--data and --services may not be empty")
	}
	if c.IsSet("net") {
		var size strict.Size
		if err := size.UnmarshalText([]byte(c.String("net"))); err != nil || size <= 0 {
			return config, usageError("--net is bytes a second above 0, such as 12500000 or 10MB, not %q", c.String("net"))
		}
		config.Net = float64(size)
	}
	config.Log, err = hostLogger(c)
	if err != nil {
		return config, err
	}
	config.Token, err = readToken(c)
	return config, err
}

func hostLogger(c *cli.Context) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(c.String("log-level"))); err != nil {
		return nil, usageError("--log-level is debug, info, warn or error, not %q", c.String("log-level"))
	}
	switch options := (&slog.HandlerOptions{Level: level}); c.String("log-format") {
	case "text":
		return slog.New(slog.NewTextHandler(c.App.ErrWriter, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(c.App.ErrWriter, options)), nil
	}
	return nil, usageError("--log-format is text or json, not %q", c.String("log-format"))
}

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name:      "recover",
		Usage:     "make a stopped host the only voter, after most voters are lost for good",
		UsageText: "weir recover --data DIR",
		Description: "Run it on one surviving host, then start that host again. The others adopt its catalog.\n\n" +
			"Example:\n  weir recover --data /var/lib/weir",
		Flags: []cli.Flag{&cli.StringFlag{Name: "data", Required: true, Usage: "the host's data `DIR`"}},
		Action: func(c *cli.Context) error {
			if err := wantArguments(c); err != nil {
				return err
			}
			if err := overlay.Recover(c.String("data")); err != nil {
				return err
			}
			fmt.Fprintln(c.App.ErrWriter, "Start this host again: it will lead alone, and the others will follow it.")
			return nil
		},
	}
}
