package cli

import (
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/tools/internal/console"
)

func init() { register(historyCommand, getCommand, rollbackCommand) }

func historyCommand() *cli.Command {
	return remote{
		name: "history", usage: "show who deployed which revision of an application, and when", arguments: []string{"APP"},
		help:    "The last one runs. A cluster keeps up to 20, with their modules and files, until the\napplication is removed.",
		example: "weir history dirtiest --host 127.0.0.1:7401",
		flags:   []cli.Flag{jsonFlag()},
		action: func(c *cli.Context, client *host.Client) error {
			revisions, err := client.History(c.Context, c.Args().First())
			return printList(c, revisions, err, console.History)
		},
	}.command()
}

// revisionArgument returns 0 if there is none.
func revisionArgument(c *cli.Context) (int, error) {
	if c.NArg() < 2 {
		return 0, nil
	}
	revision, err := strconv.Atoi(c.Args().Get(1))
	if err != nil || revision < 1 {
		return 0, usageError("a revision is a number from 1, as weir history shows, not %q", c.Args().Get(1))
	}
	return revision, nil
}

func getCommand() *cli.Command {
	return remote{
		name: "get", usage: "print the file of a deployed application", arguments: []string{"APP", "[N]"},
		help:    "The file deploys unchanged from any machine: modules and side files go by their hashes in the\ncluster. With N it is that revision's.",
		example: "weir get dirtiest --host 127.0.0.1:7401 > dirtiest.yaml",
		action: func(c *cli.Context, client *host.Client) error {
			revision, err := revisionArgument(c)
			if err != nil {
				return err
			}
			file, err := client.Get(c.Context, c.Args().First(), revision)
			if err == nil {
				_, err = c.App.Writer.Write(file)
			}
			return err
		},
	}.command()
}

func rollbackCommand() *cli.Command {
	return remote{
		name: "rollback", usage: "deploy an earlier revision of an application", arguments: []string{"APP", "[N]"},
		help:    "Without N it is the one before the last change. It is deployed as a new revision, with the\nmodules that it had. State and outputs are not turned back.",
		example: "weir rollback dirtiest 2 --host 127.0.0.1:7401",
		flags:   []cli.Flag{discardStateFlag()},
		action: func(c *cli.Context, client *host.Client) error {
			revision, err := revisionArgument(c)
			if err != nil {
				return err
			}
			revision, applied, err := client.Rollback(c.Context, c.Args().First(), revision, host.DeployOptions{DiscardState: c.Bool("discard-state")})
			if err != nil {
				return err
			}
			outcome := fmt.Sprintf("rolled back to revision %d, as revision %d", revision, applied.Revision)
			if applied.Outcome == host.Unchanged {
				outcome = string(host.Unchanged)
			}
			return printApplied(c, client, c.Args().First(), applied, outcome)
		},
	}.command()
}
