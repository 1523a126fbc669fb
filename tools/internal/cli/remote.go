package cli

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
)

// remote describes a command that manages a cluster through one of its hosts.
type remote struct {
	name, usage string
	// arguments names what the command takes. Those in brackets may be left out.
	arguments     []string
	help, example string
	flags         []cli.Flag
	action        func(*cli.Context, *host.Client) error
}

func (r remote) command() *cli.Command {
	return &cli.Command{
		Name:        r.name[strings.LastIndex(r.name, " ")+1:],
		Usage:       r.usage,
		UsageText:   strings.Join(slices.Concat([]string{"weir", r.name}, r.arguments, []string{"[FLAGS]"}), " "),
		Description: r.help + "\n\nExample:\n  " + r.example,
		Flags: append(r.flags,
			&cli.StringFlag{Name: "host", EnvVars: []string{"WEIR_HOST"}, Required: true, Usage: "the `ADDR` of any host of the cluster, or several with commas, of which the first that answers is used"},
			tokenFlag()),
		Action: func(c *cli.Context) error {
			if err := wantArguments(c, r.arguments...); err != nil {
				return err
			}
			client, err := dial(c)
			if err != nil {
				return err
			}
			defer client.Close()
			return r.action(c, client)
		},
	}
}

// dial connects to the cluster that --host and --token name.
func dial(c *cli.Context) (*host.Client, error) {
	addresses := strings.FieldsFunc(c.String("host"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(addresses) == 0 {
		addresses = []string{c.String("host")}
	}
	if err := wantAddresses("host", addresses...); err != nil {
		return nil, err
	}
	token, err := readToken(c)
	if err != nil {
		return nil, err
	}
	return host.DialAny(c.Context, addresses, token)
}

func wantArguments(c *cli.Context, names ...string) error {
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "[") })
	switch {
	case c.NArg() < len(required):
		return usageError("missing %s", strings.Join(required[c.NArg():], " and "))
	case c.NArg() > len(names):
		return usageError("unexpected argument %q", c.Args().Get(len(names)))
	}
	return nil
}

func wantAddresses(flag string, addresses ...string) error {
	for _, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return usageError("--%s is an address with a port, such as 127.0.0.1:7400, not %q", flag, address)
		}
	}
	return nil
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// printList prints an answer as JSON or as a table, unless it has failed.
func printList[T any](c *cli.Context, list []T, err error, table func(io.Writer, []T) error) error {
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(c, list)
	}
	return table(c.App.Writer, list)
}

// confirm says what has become of the command's argument, unless that failed.
func confirm(c *cli.Context, outcome string, err error) error {
	if err == nil {
		_, err = fmt.Fprintf(c.App.Writer, "%s: %s\n", c.Args().First(), outcome)
	}
	return err
}
