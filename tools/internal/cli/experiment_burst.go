package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/tools/internal/experiment/burst"
)

func burstCommand() *cli.Command {
	o := burst.Defaults()
	return &cli.Command{
		Name:      "burst",
		Usage:     "compare BARRE with its baselines under bursts",
		UsageText: "weir experiment burst [FLAGS]",
		Description: "Draws clusters that can carry twice their base rates, makes applications burst, and reports\n" +
			"missed records, delay and reaction time for each policy, as tables, CSV files and plots.\n\n" +
			"Examples:\n  weir experiment burst --parts few --policies barre,frozen --out results\n" +
			"  weir experiment burst --live --parts all --levels 80 --policies barre,reserve --seeds 2\n" +
			"  weir experiment burst --parts keyed,spread    # real hosts and a keyed operator, which needs Go to build",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "live", Usage: "use real hosts in this process, about 10 s a trial, and then simulate the same trials"},
			&cli.StringFlag{Name: "out", Value: o.Dir, Destination: &o.Dir, Usage: "write CSV files and plots to `DIR`"},
			namesFlag("parts", &o.Parts, "a `LIST` of "+strings.Join(burst.PartNames(), ", ")),
			namesFlag("policies", &o.Policies, "the `LIST` to compare"),
			&cli.Float64SliceFlag{Name: "levels", Usage: "a `LIST` of burst sizes in percent, in place of each part's own"},
			&cli.Float64SliceFlag{Name: "state", Value: cli.NewFloat64Slice(o.States...), Usage: "a `LIST` of sizes of keyed state in MB, for the part keyed"},
			&cli.StringFlag{Name: "traces", Usage: "add the part trace, with counts from the CSV file or folder at `PATH`"},
			&cli.IntFlag{Name: "apps", Value: o.Apps, Destination: &o.Apps, Usage: "`N` applications"},
			&cli.IntFlag{Name: "hosts", Value: o.Hosts, Destination: &o.Hosts, Usage: "`N` hosts"},
			&cli.IntFlag{Name: "seeds", Value: o.Seeds, Destination: &o.Seeds, Usage: "repeat on `N` random clusters"},
			&cli.Uint64Flag{Name: "first-seed", Value: o.FirstSeed, Destination: &o.FirstSeed, Usage: "draw the first cluster from seed `N`"},
			&cli.Float64Flag{
				Name: "cores", Value: o.Cores, Destination: &o.Cores, DefaultText: "1, or live 40% of the machine", Usage: "the `CORES` of all hosts together",
			},
			&cli.DurationFlag{Name: "warmup", Value: o.Warmup, Destination: &o.Warmup, Usage: "`TIME` before records count"},
			&cli.DurationFlag{Name: "length", Value: o.Length, Destination: &o.Length, Usage: "`TIME` that a burst lasts"},
			&cli.DurationFlag{Name: "buffer", Value: o.Buffer, Destination: &o.Buffer, Usage: "`TIME` of input that an application may hold"},
			&cli.DurationFlag{Name: "deadline", Value: o.Deadline, Destination: &o.Deadline, Usage: "delay up to which a record is on `TIME`"},
			&cli.BoolFlag{Name: "even", Destination: &o.Even, Usage: "space records evenly instead of at random"},
		},
		Action: func(c *cli.Context) error { return runBurst(c, o) },
	}
}

func runBurst(c *cli.Context, o burst.Options) error {
	if err := wantArguments(c); err != nil {
		return err
	}
	o.Results = c.App.Writer
	o.Log = c.App.ErrWriter
	o.Levels = c.Float64Slice("levels")
	o.States = c.Float64Slice("state")
	if path := c.String("traces"); path != "" {
		var err error
		o.Traces, err = burst.ReadTraces(path)
		if err != nil {
			return err
		}
		if !c.IsSet("parts") {
			o.Parts = append(o.Parts, "trace")
		}
	}
	runners := []burst.Runner{burst.Simulator{}}
	if c.Bool("live") {
		live := new(burst.Live)
		runners = []burst.Runner{live, live.Twin()}
		if !c.IsSet("cores") {
			o.Cores = burst.LiveCores()
		}
	}
	if err := o.Validate(); err != nil {
		return usageError("%v", err)
	}
	return burst.Run(c.Context, o, runners...)
}
