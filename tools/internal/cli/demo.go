package cli

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/tools/internal/console"
	"github.com/weir/weir/tools/internal/demo"
)

func init() { register(demoCommand) }

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "show a burst being re-routed, keyed state moving and an overload being shed",
		UsageText: "weir demo [FLAGS]",
		Description: "Runs four hosts and two applications on this machine for about 25 seconds, with made-up\n" +
			"air-quality readings. It needs no set-up, and prints the address of its dashboard.\n\n" +
			"Example:\n  weir demo\n  weir demo --beat 5s --http :8080",
		Flags: append([]cli.Flag{
			&cli.DurationFlag{Name: "beat", Value: time.Second, Usage: "the `TIME` between two lines of the story"},
		}, httpFlags(":0")...),
		Action: runDemo,
	}
}

func runDemo(c *cli.Context) error {
	if err := wantArguments(c); err != nil {
		return err
	}
	if c.Duration("beat") <= 0 {
		return usageError("--beat must be above 0")
	}
	page, err := listenHTTP(c, console.NewLogger(c.App.ErrWriter, slog.LevelWarn))
	if err != nil {
		return err
	}
	if page != nil {
		defer page.Close()
		fmt.Fprintf(c.App.ErrWriter, "watch it at %s\n", page.Link())
	}
	fmt.Fprintln(c.App.ErrWriter, "starting the hosts; the first time, the built-in services are compiled to Wasm")
	d, err := demo.Start(c.Context, c.App.Writer, c.Duration("beat"))
	if err != nil {
		return err
	}
	defer d.Close()
	if page != nil {
		page.Watch(d.Client, d.Hosts...)
	}
	if err := d.Tell(c.Context); err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.App.Writer, "\nNext: 'weir run APP.yaml' runs your own application, and 'weir new DIR --lang go' starts an operator.")
	return err
}
