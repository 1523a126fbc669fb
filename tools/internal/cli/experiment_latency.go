package cli

import (
	"fmt"
	"strconv"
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
			&cli.StringFlag{Name: "parts", Value: commaList(o.Parts), Usage: "a `LIST` of " + strings.Join(latency.PartNames(), ", ")},
			&cli.StringFlag{Name: "targets", Value: commaList(o.Targets), Usage: "a `LIST` of latency targets"},
			&cli.StringFlag{Name: "queries", Value: commaList(o.Queries), Usage: "in the part queries, a `LIST` of numbers of queries"},
			&cli.StringFlag{Name: "traces", Destination: &o.Traces, DefaultText: "generated", Usage: "in the part queries, a `DIR` with a file of CPU percentages for each server"},
			&cli.StringFlag{Name: "loads", Value: commaList(o.Loads), Usage: "in the part step, a `LIST` of multiples of capacity"},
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
		Action: func(c *cli.Context) error { return runLatency(c, o) },
	}
}

func coresFlag(cores *float64) cli.Flag {
	return &cli.Float64Flag{
		Name: "cores", Value: *cores, Destination: cores, DefaultText: "5/8 of the machine", Usage: "run cases side by side while they lend at most `CORES` together",
	}
}

func runLatency(c *cli.Context, o latency.Options) (err error) {
	if err := wantArguments(c); err != nil {
		return err
	}
	o.Parts, o.Shedding = strings.Split(c.String("parts"), ","), host.Shedding(c.String("shedding"))
	o.Results, o.Log = c.App.Writer, c.App.ErrWriter
	if o.Targets, err = listFlag(c, "targets", "a time such as 300ms", time.ParseDuration); err != nil {
		return err
	}
	if o.Queries, err = listFlag(c, "queries", "a whole number", strconv.Atoi); err != nil {
		return err
	}
	if o.Loads, err = numbersFlag(c, "loads"); err != nil {
		return err
	}
	if err := o.Validate(); err != nil {
		return usageError("%v", err)
	}
	return latency.Run(c.Context, o)
}

func commaList[T any](values []T) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, fmt.Sprint(v))
	}
	return strings.Join(texts, ",")
}

func numbersFlag(c *cli.Context, name string) ([]float64, error) {
	return listFlag(c, name, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// listFlag parses the values of a flag, which commas separate.
func listFlag[T any](c *cli.Context, name, want string, parse func(string) (T, error)) (values []T, _ error) {
	for text := range strings.SplitSeq(c.String(name), ",") {
		v, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, usageError("--%s: %q is not %s", name, text, want)
		}
		values = append(values, v)
	}
	return values, nil
}
