package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/weir/weir/tools/internal/experiment/scale"
)

func scaleCommand() *cli.Command {
	o := scale.Defaults()
	return &cli.Command{
		Name:      "scale",
		Usage:     "time a burst on a thousand simulated hosts, and measure the leader of a hundred real ones",
		UsageText: "weir experiment scale [FLAGS]",
		Description: "The part live starts each host as a process on loopback, and needs Linux. It takes about five minutes of two cores.\n\n" +
			"Example:\n  weir experiment scale --parts sim --apps 1000 --hosts 5000",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Value: o.Dir, Destination: &o.Dir, Usage: "write CSV files to `DIR`"},
			namesFlag("parts", &o.Parts, "a `LIST` of parts"),
			&cli.IntFlag{Name: "apps", Value: o.Apps, Destination: &o.Apps, Usage: "simulate `N` applications"},
			&cli.IntFlag{Name: "hosts", Value: o.Hosts, Destination: &o.Hosts, Usage: "on `N` hosts"},
			&cli.IntFlag{Name: "seeds", Value: o.Seeds, Destination: &o.Seeds, Usage: "in `N` random clusters"},
			&cli.IntFlag{Name: "processes", Value: o.Processes, Destination: &o.Processes, Usage: "start `N` live hosts"},
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "the `TIME` of each live phase"},
		},
		Action: func(c *cli.Context) error {
			o.Results = c.App.Writer
			o.Log = c.App.ErrWriter
			return runExperiment(c, o, scale.Run)
		},
	}
}
