package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
	"github.com/weir/weir/tools/internal/costtable"
	"github.com/weir/weir/tools/internal/scenario"
)

func init() { register(registerCommand, unregisterCommand, servicesCommand) }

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

func unregisterCommand() *cli.Command {
	return remote{
		name: "unregister", usage: "take a service, or one version of it, out of a cluster", arguments: []string{"NAME[@N]"},
		help:    "It is refused while an application runs it. weir services --versions shows which do.",
		example: "weir unregister clean@1 --host 127.0.0.1:7401",
		action: func(c *cli.Context, client *host.Client) error {
			return confirm(c, "unregistered", client.Unregister(c.Context, c.Args().First()))
		},
	}.command()
}

func servicesCommand() *cli.Command {
	return remote{
		name: "services", usage: "show what each service costs on each host",
		help:    "The JSON also holds the live hosts and the applications, and is a scenario for weir plan.",
		example: "weir services --json --host 127.0.0.1:7401 | weir plan -",
		flags:   []cli.Flag{jsonFlag(), &cli.BoolFlag{Name: "versions", Usage: "list the versions of registered services, and who uses them"}},
		action: func(c *cli.Context, client *host.Client) error {
			if c.Bool("versions") {
				return printVersions(c, client)
			}
			services, err := client.Services(c.Context)
			if err != nil {
				return err
			}
			if c.Bool("json") {
				return printJSON(c, services)
			}
			if err := console.Services(c.App.Writer, services.Services); err != nil {
				return err
			}
			return printLimits(c.App.Writer, services)
		},
	}.command()
}

// printLimits gives each application's limit as weir plan would.
func printLimits(w io.Writer, services status.Services) error {
	if len(services.Apps) == 0 {
		return nil
	}
	problem, limits, err := scenario.Limits(services)
	if err != nil {
		_, err = fmt.Fprintf(w, "\nThe applications' limits are not known: %v\n", err)
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nAPPLICATION\tLIMIT ALONE")
	for q, app := range problem.Apps {
		fmt.Fprintf(table, "%s\t%s\n", app.Name, planRate(limits[q]))
	}
	return table.Flush()
}

func printVersions(c *cli.Context, client *host.Client) error {
	versions, err := client.Versions(c.Context)
	return printList(c, versions, err, console.Versions)
}
