package cli

import "github.com/urfave/cli/v2"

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
