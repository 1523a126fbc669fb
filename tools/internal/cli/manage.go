package cli

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
)

func init() { register(deployCommand, removeCommand, pauseCommand, resumeCommand) }

func deployCommand() *cli.Command {
	return remote{
		name: "deploy", usage: "start or change an application in a cluster", arguments: []string{"APP.yaml"},
		help: "A running application of the same name changes between two batches, with nothing lost or doubled.\n" +
			"Sources and sinks are opened on the host deployed through, unless they name another.",
		example: "weir deploy examples/apps/dirtiest.yaml --host 127.0.0.1:7401",
		flags: []cli.Flag{
			discardStateFlag(),
			&cli.BoolFlag{Name: "restart", Usage: "run from the start of the input, rewinding a broker, and write file sinks anew"},
		},
		action: func(c *cli.Context, client *host.Client) error {
			app, err := host.LoadApplication(c.Args().First())
			if err != nil {
				return err
			}
			applied, err := client.Apply(c.Context, app, host.DeployOptions{DiscardState: c.Bool("discard-state"), Restart: c.Bool("restart")})
			if err != nil {
				return err
			}
			return printApplied(c, client, app.Name(), applied, string(applied.Outcome))
		},
	}.command()
}

func discardStateFlag() cli.Flag {
	return &cli.BoolFlag{Name: "discard-state", Usage: "allow a change that loses a stage's state or the source's position"}
}

func printApplied(c *cli.Context, client *host.Client, app string, applied host.Applied, outcome string) error {
	if _, err := fmt.Fprintf(c.App.Writer, "%s: %s\n", app, outcome); err != nil {
		return err
	}
	for _, line := range slices.Concat(applied.Changes, applied.Notes) {
		fmt.Fprintf(c.App.ErrWriter, "  %s\n", console.Indented(line))
	}
	report, err := client.Status(c.Context)
	if deployed, _ := report.App(app); err == nil && deployed.Waiting != "" {
		fmt.Fprintf(c.App.ErrWriter, "warning: %s is waiting for %s\n", app, console.Indented(deployed.Waiting))
	}
	return nil
}

func removeCommand() *cli.Command {
	return remote{
		name: "remove", usage: "stop an application and delete its state", arguments: []string{"APP"},
		help:    "The application stops reading, and what it has read is processed and flushed first.\nIts outputs and rejected records stay, and so does its position on a broker.",
		example: "weir remove dirtiest --host 127.0.0.1:7401",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "do not wait for it to drain"}},
		action: func(c *cli.Context, client *host.Client) error {
			before, err := client.Status(c.Context)
			if err != nil {
				return err
			}
			leaves, err := client.Leaves(c.Context, c.Args().First())
			if err != nil {
				return err
			}
			if err := client.Remove(c.Context, c.Args().First(), c.Bool("force")); err != nil {
				return err
			}
			if app, _ := before.App(c.Args().First()); !c.Bool("force") && !canDrain(before, app) {
				fmt.Fprintf(c.App.ErrWriter, "warning: %s was not running, so its open windows were not flushed\n", app.Name)
			}
			for _, sentence := range leaves {
				fmt.Fprintf(c.App.ErrWriter, "%s: %s\n", c.Args().First(), console.Indented(sentence))
			}
			return confirm(c, "removed", nil)
		},
	}.command()
}

func canDrain(report status.Report, app status.App) bool {
	down := slices.ContainsFunc(report.Hosts, func(h status.Host) bool { return !h.Alive && slices.Contains(app.Ingress, h.Name) })
	return app.State == status.Done || app.State == status.Running && !down
}

func pauseCommand() *cli.Command {
	return remote{
		name: "pause", usage: "have an application read nothing until it is resumed", arguments: []string{"APP"},
		help:    "What is under way is delivered. It keeps its state, its open windows and its place in the input,\nalso over restarts and changes.",
		example: "weir pause dirtiest --host 127.0.0.1:7401",
		action: func(c *cli.Context, client *host.Client) error {
			return confirm(c, "paused", client.Pause(c.Context, c.Args().First()))
		},
	}.command()
}

func resumeCommand() *cli.Command {
	return remote{
		name: "resume", usage: "let a paused application go on", arguments: []string{"APP"},
		help:    "It reads on from where it was paused.",
		example: "weir resume dirtiest --host 127.0.0.1:7401",
		action: func(c *cli.Context, client *host.Client) error {
			return confirm(c, "resumed", client.Resume(c.Context, c.Args().First()))
		},
	}.command()
}
