package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/tools/internal/console"
)

func init() { register(drainCommand, forgetCommand) }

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
