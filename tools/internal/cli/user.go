package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
)

func init() { register(userCommand) }

func userCommand() *cli.Command {
	return &cli.Command{
		Name:      "user",
		Usage:     "add, list and remove the users of a cluster",
		UsageText: "weir user add|list|remove [NAME] [FLAGS]",
		Description: "Each user has a token of their own, and owns what they deploy and register.\n\n" +
			"Example:\n  weir user add mia --role deploy > mia.token",
		Subcommands: []*cli.Command{addUserCommand(), listUsersCommand(), removeUserCommand()},
	}
}

func addUserCommand() *cli.Command {
	return remote{
		name: "user add", usage: "add a user, and print their token", arguments: []string{"NAME"},
		help: "The token goes in the user's WEIR_TOKEN. It cannot start a host, and is not shown again.\n" +
			"view sees hosts, counts and costs. deploy also has applications and services of its own, with\n" +
			"files only where hosts --allow them. admin may do everything.",
		example: "weir user add mia --role deploy > mia.token",
		flags: []cli.Flag{&cli.StringFlag{Name: "role", Required: true, Usage: "the user's `ROLE`: view, deploy or admin", Action: func(_ *cli.Context, role string) error {
			if !slices.Contains([]status.Role{status.View, status.Deploy, status.Admin}, status.Role(role)) {
				return usageError("--role is view, deploy or admin, not %q", role)
			}
			return nil
		}}},
		action: func(c *cli.Context, client *host.Client) error {
			token, err := client.AddUser(c.Context, c.Args().First(), status.Role(c.String("role")))
			if err == nil {
				_, err = fmt.Fprintln(c.App.Writer, token.Text())
			}
			return err
		},
	}.command()
}

func listUsersCommand() *cli.Command {
	return remote{
		name: "user list", usage: "list the users, and what they own",
		help:    "Tokens are not kept, so none is shown.",
		example: "weir user list --host 127.0.0.1:7401",
		flags:   []cli.Flag{jsonFlag()},
		action: func(c *cli.Context, client *host.Client) error {
			users, err := client.Users(c.Context)
			return printList(c, users, err, console.Users)
		},
	}.command()
}

func removeUserCommand() *cli.Command {
	return remote{
		name: "user remove", usage: "end a user's access at once", arguments: []string{"NAME"},
		help:    "Their applications keep running. A user who is added again under that name owns them again.",
		example: "weir user remove mia --host 127.0.0.1:7401",
		action: func(c *cli.Context, client *host.Client) error {
			user, err := client.RemoveUser(c.Context, c.Args().First())
			if err == nil && len(user.Apps) > 0 {
				fmt.Fprintf(c.App.ErrWriter, "warning: the applications of %s stay until weir remove: %s\n", user.Name, strings.Join(user.Apps, ", "))
			}
			return confirm(c, "removed", err)
		},
	}.command()
}
