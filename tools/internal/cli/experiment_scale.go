package cli

import (
	"os"
	"strings"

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
			&cli.StringFlag{Name: "parts", Value: commaList(o.Parts), Usage: "a `LIST` of parts"},
			&cli.IntFlag{Name: "apps", Value: o.Apps, Destination: &o.Apps, Usage: "simulate `N` applications"},
			&cli.IntFlag{Name: "hosts", Value: o.Hosts, Destination: &o.Hosts, Usage: "on `N` hosts"},
			&cli.IntFlag{Name: "seeds", Value: o.Seeds, Destination: &o.Seeds, Usage: "in `N` random clusters"},
			&cli.IntFlag{Name: "processes", Value: o.Processes, Destination: &o.Processes, Usage: "start `N` live hosts"},
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "the `TIME` of each live phase"},
		},
		Action: func(c *cli.Context) error { return runScale(c, o) },
	}
}

func runScale(c *cli.Context, o scale.Options) (err error) {
	if err := wantArguments(c); err != nil {
		return err
	}
	o.Parts = strings.Split(c.String("parts"), ",")
	o.Results = c.App.Writer
	o.Log = c.App.ErrWriter
	if err := o.Validate(); err != nil {
		return usageError("%v", err)
	}
	o.Program, err = os.Executable()
	if err != nil {
		return err
	}
	return scale.Run(c.Context, o)
}
