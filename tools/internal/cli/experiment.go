package cli

import "github.com/urfave/cli/v2"

var experiments []func() *cli.Command

func init() { register(experimentCommand) }

// registerExperiment adds a sub-command of "weir experiment". Call it from init.
func registerExperiment(command func() *cli.Command) {
	experiments = append(experiments, command)
}

func experimentCommand() *cli.Command {
	subcommands := build(experiments)
	description := "Each experiment measures one of Weir's methods against its baselines."
	if len(subcommands) > 0 {
		description += "\n\nExample:\n  weir experiment " + subcommands[0].Name
	}
	return &cli.Command{
		Name:        "experiment",
		Usage:       "measure the planner and the shedding methods against baselines",
		UsageText:   "weir experiment NAME [FLAGS]",
		Description: description,
		Subcommands: subcommands,
	}
}
