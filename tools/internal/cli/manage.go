package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
	"github.com/weir/weir/tools/internal/costtable"
)

func init() {
	for _, command := range []func() *cli.Command{registerCommand, deployCommand, removeCommand, drainCommand, forgetCommand} {
		register(command)
	}
}

func registerCommand() *cli.Command {
	return remote{
		name: "register", usage: "check a module and give it a name in a cluster", arguments: []string{"NAME", "FILE.wasm"},
		help:    "Each new module of a name is its next version, NAME@2 and so on. Running applications keep\ntheirs until they are deployed again.",
		example: "weir register clean clean.wasm --host 127.0.0.1:7401",
		action: func(c *cli.Context, client *host.Client) error {
			service, err := client.Register(c.Context, c.Args().Get(0), c.Args().Get(1))
			if err != nil {
				return err
			}
			kind := costtable.Kind(service.Stateful, service.Keyed)
			_, err = fmt.Fprintf(c.App.Writer, "%s: registered, %s, module %s, version %d\n", service.Name, kind, service.Hash, service.Version)
			return err
		},
	}.command()
}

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

// confirm says what has become of the command's argument, unless that failed.
func confirm(c *cli.Context, outcome string, err error) error {
	if err == nil {
		_, err = fmt.Fprintf(c.App.Writer, "%s: %s\n", c.Args().First(), outcome)
	}
	return err
}

func canDrain(report status.Report, app status.App) bool {
	down := slices.ContainsFunc(report.Hosts, func(h status.Host) bool { return !h.Alive && slices.Contains(app.Ingress, h.Name) })
	return app.State == status.Done || app.State == status.Running && !down
}

func drainCommand() *cli.Command {
	return remote{
		name: "drain", usage: "move work off a host", arguments: []string{"NAME"},
		help: "Stages, and the sources and sinks that can move, go on elsewhere with their state. It fails if something\n" +
			"must stay. The host keeps running, and takes no work that another can take until --undo or its next start.",
		example: "weir drain b --host 127.0.0.1:7401",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "undo", Usage: "let the host take work again"}},
		action: func(c *cli.Context, client *host.Client) error {
			name := c.Args().First()
			if c.Bool("undo") {
				return confirm(c, "undrained", client.Undrain(c.Context, name))
			}
			pinned, err := client.Drain(c.Context, name)
			if err != nil {
				return err
			}
			if len(pinned) > 0 {
				for i, what := range pinned {
					pinned[i] = "\n  " + console.Indented(what)
				}
				return fmt.Errorf("%s is not drained: all else has moved, but this would wait for it if it went off:%s\n"+
					"a source or sink with `host: [A, B]` can move; weir drain %[1]s --undo lets it take work again", name, strings.Join(pinned, ""))
			}
			return confirm(c, "drained", nil)
		},
	}.command()
}

func forgetCommand() *cli.Command {
	return remote{
		name: "forget", usage: "remove a host that is gone for good", arguments: []string{"NAME"},
		help:    "If the host is started again, it joins again.",
		example: "weir forget b --host 127.0.0.1:7401",
		action: func(c *cli.Context, client *host.Client) error {
			return confirm(c, "forgotten", client.Forget(c.Context, c.Args().First()))
		},
	}.command()
}
