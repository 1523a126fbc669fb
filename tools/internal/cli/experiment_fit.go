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
			&cli.StringFlag{Name: "parts", Value: strings.Join(o.Parts, ","), Usage: "a `LIST` of " + strings.Join(fit.PartNames(), ", ")},
			&cli.StringFlag{Name: "scenario", Usage: "in the part load, scale the rates of this `FILE` in place of the built-in workloads"},
			&cli.IntFlag{Name: "seeds", Value: o.Seeds, Destination: &o.Seeds, Usage: "repeat on `N` random problems"},
			&cli.IntFlag{Name: "size", Value: o.Size, Destination: &o.Size, Usage: "in the part bound, the most `CELLS` in a table"},
			&cli.StringFlag{Name: "loads", Value: commaList(o.Loads), Usage: "in the part live, a `LIST` of multiples of capacity"},
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "in the part live, the `TIME` for which each load is measured"},
			coresFlag(&o.Cores),
		},
		Action: func(c *cli.Context) error { return runFIT(c, o) },
	}
}

func runFIT(c *cli.Context, o fit.Options) (err error) {
	if err := wantArguments(c); err != nil {
		return err
	}
	o.Parts, o.Results, o.Log = strings.Split(c.String("parts"), ","), c.App.Writer, c.App.ErrWriter
	if o.Loads, err = numbersFlag(c, "loads"); err != nil {
		return err
	}
	if err := o.Validate(); err != nil {
		return usageError("%v", err)
	}
	if c.IsSet("scenario") {
		if o.Scenario, err = scenario.Load(c.String("scenario")); err != nil {
			return err
		}
	}
	return fit.Run(c.Context, o)
}
