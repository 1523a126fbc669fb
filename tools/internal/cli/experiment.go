package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

func init() { register(experimentCommand) }

func experimentCommand() *cli.Command {
	return &cli.Command{
		Name:        "experiment",
		Usage:       "measure the planner and the shedding methods against baselines",
		UsageText:   "weir experiment NAME [FLAGS]",
		Description: "Each experiment measures one of Weir's methods against its baselines.\n\nExample:\n  weir experiment burst",
		Subcommands: []*cli.Command{burstCommand(), capacityCommand(), failoverCommand(), fitCommand(), latencyCommand(), scaleCommand()},
	}
}

// runExperiment runs one, unless the command line is at fault.
func runExperiment[O interface{ Validate() error }](c *cli.Context, options O, run func(context.Context, O) error) error {
	if err := wantArguments(c); err != nil {
		return err
	}
	if err := options.Validate(); err != nil {
		return usageError("%v", err)
	}
	return run(c.Context, options)
}

func coresFlag(cores *float64) cli.Flag {
	return &cli.Float64Flag{
		Name: "cores", Value: *cores, Destination: cores, DefaultText: "5/8 of the machine", Usage: "run cases side by side while they lend at most `CORES` together",
	}
}

func namesFlag(name string, into *[]string, usage string) cli.Flag {
	return listFlag(name, into, usage, "a name", func(text string) (string, error) { return text, nil })
}

func countsFlag(name string, into *[]int, usage string) cli.Flag {
	return listFlag(name, into, usage, "a whole number", strconv.Atoi)
}

func numbersFlag(name string, into *[]float64, usage string) cli.Flag {
	return listFlag(name, into, usage, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// listFlag takes values that commas separate, in place of those that into has. want says what parse takes.
func listFlag[T any](name string, into *[]T, usage, want string, parse func(string) (T, error)) cli.Flag {
	var defaults []string
	for _, v := range *into {
		defaults = append(defaults, fmt.Sprint(v))
	}
	return &cli.StringFlag{Name: name, Value: strings.Join(defaults, ","), Usage: usage, Action: func(_ *cli.Context, list string) error {
		*into = nil
		for text := range strings.SplitSeq(list, ",") {
			v, err := parse(strings.TrimSpace(text))
			if err != nil {
				return usageError("--%s: %q is not %s", name, text, want)
			}
			*into = append(*into, v)
		}
		return nil
	}}
}
