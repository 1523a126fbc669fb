package cli

import (
	"bufio"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
)

// skippedEvery separates two warnings of records that were skipped.
const skippedEvery = 5 * time.Second

func init() { register(tailCommand) }

func tailCommand() *cli.Command {
	positive := func(name string) func(*cli.Context, int) error {
		return func(_ *cli.Context, n int) error {
			if n < 1 {
				return usageError("--%s is at least 1, not %d", name, n)
			}
			return nil
		}
	}
	return remote{
		name: "tail", usage: "print an application's records as they pass", arguments: []string{"APP"},
		help: "It prints those that reach the sinks from now on, until Ctrl-C or the application's end. The application\n" +
			"never waits for it: what comes faster than it is printed is skipped, and counted on stderr.",
		example: "weir tail dirtiest --stage 1 --where 'pm25 > 100' -n 10 --host 127.0.0.1:7401",
		flags: []cli.Flag{
			&cli.IntFlag{Name: "stage", Usage: "print what leaves stage `N`, as weir status numbers them", DefaultText: "the sinks", Action: positive("stage")},
			&cli.StringFlag{Name: "where", Usage: "print only the records for which `EXPR` holds, as in a filter"},
			&cli.IntFlag{Name: "count", Aliases: []string{"n"}, Usage: "stop after `COUNT` records", DefaultText: "no limit", Action: positive("count")},
		},
		action: tail,
	}.command()
}

func tail(c *cli.Context, client *host.Client) error {
	app, out := c.Args().First(), bufio.NewWriter(c.App.Writer)
	onTerminal := console.TerminalOf(c.App.Writer) != nil
	var printed int
	var skipped int64
	var warned time.Time
	for sample, err := range client.Tail(c.Context, app, host.TailOptions{Stage: c.Int("stage"), Where: c.String("where")}) {
		if c.Context.Err() != nil {
			return nil // Ctrl-C is how a tail ends.
		} else if err != nil {
			return err
		}
		for _, record := range sample.Records {
			text := string(record.Bytes)
			if onTerminal {
				text = console.Plain(text)
			}
			fmt.Fprintln(out, text)
			printed++
			if printed == c.Int("count") {
				return out.Flush()
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		skipped += sample.Skipped
		if skipped > 0 && (time.Since(warned) > skippedEvery || sample.State != status.Running) {
			fmt.Fprintf(c.App.ErrWriter, "warning: %s came too fast to be shown\n", records(skipped))
			skipped = 0
			warned = time.Now()
		}
		switch sample.State {
		case status.Failed:
			return errors.New(app + " has failed")
		case status.Done:
			fmt.Fprintf(c.App.ErrWriter, "%s is done\n", app)
		}
	}
	return nil
}
