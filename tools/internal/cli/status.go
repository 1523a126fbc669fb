package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/tools/internal/console"
)

const followInterval = 500 * time.Millisecond

func init() { register(statusCommand, logsCommand) }

func statusCommand() *cli.Command {
	return remote{
		name: "status", usage: "show a cluster's hosts and applications, or one application in full", arguments: []string{"[APP]"},
		help: "Applications in trouble come first, each with the cause. For each stage it shows the rate, what a record\n" +
			"costs and which hosts do the work.",
		example: "weir status --host 127.0.0.1:7401 --watch",
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print JSON; with --watch, a report a line"},
			&cli.BoolFlag{Name: "check", Usage: "exit 1 unless every application is ok, shedding or paused"},
			&cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "keep it up to date, until Ctrl-C"},
			&cli.DurationFlag{Name: "interval", Value: time.Second, Usage: "the `TIME` between two reports of --watch", Action: checkInterval},
		},
		action: showStatus,
	}.command()
}

func showStatus(c *cli.Context, client *host.Client) error {
	switch {
	case c.Bool("watch") && c.Bool("check"):
		return usageError("--check looks once, so it does not go with --watch")
	case c.Bool("watch"):
		return watchStatus(c, client)
	}
	report, err := client.Status(c.Context)
	if err == nil {
		report, err = narrow(c, report)
	}
	switch {
	case err != nil:
	case c.Bool("json"):
		err = printJSON(c, report)
	default:
		err = writeReport(c, c.App.Writer, report)
	}
	if troubles := console.Troubles(report.Apps); err == nil && c.Bool("check") && len(troubles) > 0 {
		return fmt.Errorf("in trouble: %d of %d\n  %s", len(troubles), len(report.Apps), strings.Join(troubles, "\n  "))
	}
	return err
}

// narrow leaves only the application that the command names, if it names one.
func narrow(c *cli.Context, report status.Report) (status.Report, error) {
	if c.NArg() == 0 {
		return report, nil
	}
	name := c.Args().First()
	if app, found := report.App(name); found {
		report.Apps = []status.App{app}
		return report, nil
	}
	var names []string
	for _, app := range report.Apps {
		names = append(names, app.Name)
	}
	return report, fmt.Errorf("there is no application %q%s", name, spelling.HintOrList(name, "applications", names))
}

// writeReport takes one that is narrowed.
func writeReport(c *cli.Context, w io.Writer, report status.Report) error {
	if c.NArg() == 0 {
		return console.Report(w, report)
	}
	return console.App(w, report.Apps[0], true)
}

func logsCommand() *cli.Command {
	return remote{
		name: "logs", usage: "show an application's recent log", arguments: []string{"APP"},
		help:    "It holds operators' lines, warnings and re-plans from all hosts: the last 1,000 lines.",
		example: "weir logs dirtiest --follow --host 127.0.0.1:7401",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing new lines"}},
		action:  printLogs,
	}.command()
}

func printLogs(c *cli.Context, client *host.Client) error {
	for after := (time.Time{}); c.Context.Err() == nil; {
		lines, err := client.Logs(c.Context, c.Args().First(), after)
		if err != nil && c.Context.Err() == nil {
			return err
		}
		for _, line := range lines {
			after = line.Time
			fmt.Fprintf(c.App.Writer, "%s %-5s %s\n", line.Time.Local().Format("2006-01-02 15:04:05.000"), line.Level, console.Indented(line.Text))
		}
		if !c.Bool("follow") {
			break
		}
		_ = sleep.For(c.Context, followInterval) // An interrupt ends the loop.
	}
	return nil
}
