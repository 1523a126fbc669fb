package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/tools/internal/experiment/fit"
	"github.com/weir/weir/tools/internal/scenario"
)

func fitCommand() *cli.Command {
	o := fit.Defaults()
	return &cli.Command{
		Name:      "fit",
		Usage:     "compare the shedding solver, FIT and local shedding",
		UsageText: "weir experiment fit [FLAGS]",
		Description: "Reports each method's weighted output against load, and FIT's table size, time and error\n" +
			"against its bound and the number of inputs, as tables, CSV files and plots. The part live runs\n" +
			"the two-server example on real hosts, for about 40 s.\n\n" +
			"Example:\n  weir experiment fit --parts load --out results",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Value: o.Dir, Destination: &o.Dir, Usage: "write CSV files and plots to `DIR`"},
			namesFlag("parts", &o.Parts, "a `LIST` of "+strings.Join(fit.PartNames(), ", ")),
			&cli.StringFlag{Name: "scenario", Usage: "in the part load, scale the rates of this `FILE` in place of the built-in workloads"},
			&cli.IntFlag{Name: "seeds", Value: o.Seeds, Destination: &o.Seeds, Usage: "repeat on `N` random problems"},
			&cli.IntFlag{Name: "size", Value: o.Size, Destination: &o.Size, Usage: "in the part bound, the most `CELLS` in a table"},
			numbersFlag("loads", &o.Loads, "in the part live, a `LIST` of multiples of capacity"),
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "in the part live, the `TIME` for which each load is measured"},
			coresFlag(&o.Cores),
		},
		Action: func(c *cli.Context) (err error) {
			o.Results = c.App.Writer
			o.Log = c.App.ErrWriter
			if c.IsSet("scenario") {
				o.Scenario, err = scenario.Load(c.String("scenario"))
				if err != nil {
					return err
				}
			}
			return runExperiment(c, o, fit.Run)
		},
	}
}
