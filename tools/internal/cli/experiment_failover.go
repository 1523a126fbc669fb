package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/weir/weir/tools/internal/experiment/failover"
)

func failoverCommand() *cli.Command {
	o := failover.Defaults()
	return &cli.Command{
		Name:      "failover",
		Usage:     "time the pause when a host is killed, drained or frozen, and the CPU of copies",
		UsageText: "weir experiment failover [FLAGS]",
		Description: "Each run starts four hosts as processes, strikes one, and checks the output. All take about two\n" +
			"minutes. It needs Linux.\n\n" +
			"Example:\n  weir experiment failover --cases kill-ingress,copies",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Value: o.Dir, Destination: &o.Dir, Usage: "write CSV files to `DIR`"},
			namesFlag("cases", &o.Cases, "a `LIST` of cases"),
			&cli.IntFlag{Name: "rate", Value: o.Rate, Destination: &o.Rate, Usage: "feed `N` records a second"},
			&cli.IntFlag{Name: "keys", Value: o.Keys, Destination: &o.Keys, Usage: "with `N` keys"},
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "the `TIME` for which CPU is measured"},
			&cli.IntFlag{Name: "repeats", Value: o.Repeats, Destination: &o.Repeats, Usage: "run each case `N` times"},
		},
		Action: func(c *cli.Context) error {
			o.Results = c.App.Writer
			o.Log = c.App.ErrWriter
			return runExperiment(c, o, failover.Run)
		},
	}
}
