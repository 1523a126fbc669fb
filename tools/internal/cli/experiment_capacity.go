package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/tools/internal/experiment/capacity"
)

func capacityCommand() *cli.Command {
	o := capacity.Defaults()
	return &cli.Command{
		Name:      "capacity",
		Usage:     "compare the highest rates that cost tables predict with those of live hosts",
		UsageText: "weir experiment capacity [FLAGS]",
		Description: "Each case is predicted from a profile, run as fast as it goes, and predicted again from live costs\n" +
			"at a twentieth of that rate. All take about five minutes on two idle cores.\n\n" +
			"Example:\n  weir experiment capacity --cases dear,large --hosts 4",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Value: o.Dir, Destination: &o.Dir, Usage: "write a CSV file to `DIR`"},
			namesFlag("cases", &o.Cases, "a `LIST` of "+strings.Join(o.Cases, ", ")),
			countsFlag("hosts", &o.Hosts, "a `LIST` of numbers of hosts"),
			&cli.Float64Flag{Name: "cpu", Value: o.CPU, Destination: &o.CPU, Usage: "the `CORES` that the hosts of a run lend together"},
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "the `TIME` for which each rate is measured"},
			&cli.IntFlag{Name: "repeats", Value: o.Repeats, Destination: &o.Repeats, Usage: "run each case `N` times"},
		},
		Action: func(c *cli.Context) error {
			o.Results = c.App.Writer
			o.Log = c.App.ErrWriter
			return runExperiment(c, o, capacity.Run)
		},
	}
}
