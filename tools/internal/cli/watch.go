package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/console"
)

const (
	// shortestInterval keeps a watcher from being a load of its own.
	shortestInterval = 10 * time.Millisecond
	// watchTimeout is how long a host may take over a report before it is said not to answer.
	watchTimeout = 5 * time.Second
)

func checkInterval(c *cli.Context, interval time.Duration) error {
	if !c.Bool("watch") {
		return usageError("--interval needs --watch")
	}
	if interval < shortestInterval {
		return usageError("--interval is at least %v, not %v", shortestInterval, interval)
	}
	return nil
}

// watchStatus redraws a terminal, and elsewhere prints one report after another. It outlasts a restart of the host.
func watchStatus(c *cli.Context, client *host.Client) error {
	terminal := console.TerminalOf(c.App.Writer)
	if c.Bool("json") {
		terminal = nil
	}
	for wait := time.Duration(0); sleep.For(c.Context, wait) == nil; wait = c.Duration("interval") {
		ctx, cancel := context.WithTimeout(c.Context, watchTimeout)
		report, err := client.Status(ctx)
		cancel()
		heading := time.Now().Format(time.DateTime) + "  " + c.String("host")
		switch {
		case c.Context.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how a watch ends
		case err != nil && terminal != nil:
			err = terminal.Redraw(fmt.Sprintf("%s does not answer; still trying\n\n%s\n", heading, console.Plain(err.Error())))
		case err != nil:
			_, err = fmt.Fprintf(c.App.ErrWriter, "%s does not answer; still trying: %s\n", heading, console.Indented(err.Error()))
		default:
			err = showReport(c, terminal, heading, report)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func showReport(c *cli.Context, terminal *console.Terminal, heading string, report status.Report) error {
	report, err := narrow(c, report)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		encoder := json.NewEncoder(c.App.Writer)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	}
	var text strings.Builder
	text.WriteString(heading + "\n\n")
	if err := writeReport(c, &text, report); err != nil {
		return err
	}
	if terminal != nil {
		return terminal.Redraw(text.String())
	}
	_, err = fmt.Fprintln(c.App.Writer, &text)
	return err
}
