package cli

import (
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/tools/internal/experiment/latency"
)

func latencyCommand() *cli.Command {
	o := latency.Defaults()
	return &cli.Command{
		Name:      "latency",
		Usage:     "overload live hosts, and measure latency, shares and estimates from outside",
		UsageText: "weir experiment latency [FLAGS]",
		Description: "queries runs more and more queries past capacity, with and without the controller. step sweeps\n" +
			"overloads and targets beside a lossless application. shares lets applications compete, and\n" +
			"estimates checks results against the truth. protect and keys shed by value, and cheap overloads the\n" +
			"reading itself. All take about four minutes on two idle cores.\n\n" +
			"Example:\n  weir experiment latency --parts step --targets 300ms --loads 2,5",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Value: o.Dir, Destination: &o.Dir, Usage: "write CSV files and plots to `DIR`"},
			namesFlag("parts", &o.Parts, "a `LIST` of "+strings.Join(latency.PartNames(), ", ")),
			listFlag("targets", &o.Targets, "a `LIST` of latency targets", "a time such as 300ms", time.ParseDuration),
			countsFlag("queries", &o.Queries, "in the part queries, a `LIST` of numbers of queries"),
			&cli.StringFlag{Name: "traces", Destination: &o.Traces, DefaultText: "generated", Usage: "in the part queries, a `DIR` with a file of CPU percentages for each server"},
			numbersFlag("loads", &o.Loads, "in the part step, a `LIST` of multiples of capacity"),
			&cli.Float64Flag{Name: "neighbour", Value: o.Neighbour, Destination: &o.Neighbour, Usage: "in the part step, the `FRACTION` of the CPU that a lossless application takes"},
			&cli.IntFlag{Name: "hosts", Value: o.Hosts, Destination: &o.Hosts, Usage: "the number `N` of hosts in a run; the part shares always has 3"},
			&cli.Float64Flag{Name: "cpu", Value: o.CPU, Destination: &o.CPU, Usage: "the `CORES` that each host is lent"},
			coresFlag(&o.Cores),
			sheddingFlag(),
			&cli.DurationFlag{Name: "cost", Value: o.Cost, Destination: &o.Cost, Usage: "the CPU `TIME` of a record"},
			&cli.DurationFlag{Name: "every", Value: o.Every, Destination: &o.Every, Usage: "the `TIME` between clumps of input"},
			&cli.DurationFlag{Name: "hold", Value: o.Hold, Destination: &o.Hold, Usage: "the `TIME` for which each rate is measured"},
			&cli.IntFlag{Name: "repeats", Value: o.Repeats, Destination: &o.Repeats, Usage: "run each case `N` times"},
		},
		Action: func(c *cli.Context) error {
			o.Results = c.App.Writer
			o.Log = c.App.ErrWriter
			o.Shedding = host.Shedding(c.String("shedding"))
			return runExperiment(c, o, latency.Run)
		},
	}
}
