package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/console"
)

// lastWordsTimeout bounds the look at what a forced exit leaves undone.
const lastWordsTimeout = time.Second

// tolerance is how many records of an application may be left out of its result.
type tolerance struct{ records, percent float64 }

func parseTolerance(text string) (tolerance, error) {
	number, relative := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err == nil && relative && value >= 0 && value <= 100:
		return tolerance{percent: value}, nil
	case err == nil && !relative && value >= 0 && value == float64(int64(value)):
		return tolerance{records: value}, nil
	}
	return tolerance{}, usageError("--tolerate is a number of records, such as 10, or a share up to 100%%, such as 1%%, not %q", text)
}

func (t tolerance) allows(app status.App) bool {
	left := float64(leftOut(app))
	return left <= t.records || 100*left <= t.percent*float64(app.Read+app.Lost)
}

// leftOut counts the records that were set aside, late, missed or lost upstream.
func leftOut(app status.App) int64 {
	n := app.Rejected + app.Missed + app.Lost
	for _, stage := range app.Stages {
		n += max(0, stage.Late-stage.Rejected) // A built-in sets its late records aside, but another operator need not.
	}
	return n
}

// summarise closes the run. The report lists the applications in their order.
func summarise(c *cli.Context, apps []*host.Application, report status.Report, tolerated tolerance) error {
	var failed, short, incomplete []string
	for i, app := range report.Apps {
		switch unstarted := app.Error == errInterrupted.Error(); {
		case (app.Stopped || unstarted) && apps[i].Finite():
			short = append(short, app.Name)
		case app.State != status.Done:
			failed = append(failed, app.Name)
		case !tolerated.allows(app):
			incomplete = append(incomplete, fmt.Sprintf("%s lacks %s", app.Name, records(leftOut(app))))
		}
		app.Error = "" // It was printed when it happened.
		if started := app.State == status.Done || app.Read > 0; started && (!c.Bool("quiet") || leftOut(app) > 0) {
			fmt.Fprintln(c.App.ErrWriter, console.Summary(app))
		}
		if app.State == status.Failed && app.Read > 0 && app.StateDir != "" {
			fmt.Fprintf(c.App.ErrWriter, "%s: its next run goes on from the checkpoint in %s\n", app.Name, app.StateDir)
		}
	}
	switch {
	case len(failed) > 0:
		return fmt.Errorf("%s failed", strings.Join(failed, ", "))
	case len(short) > 0:
		return exitWith{signalsOf(c.Context).status(), errors.New("a signal cut short the input of " + strings.Join(short, ", "))}
	case len(incomplete) > 0:
		return exitWith{exitIncomplete, fmt.Errorf("the result of %s; --tolerate allows that", strings.Join(incomplete, ", and that of "))}
	}
	return nil
}

// abandon says what an exit at once leaves undone, and returns its status.
func abandon(c *cli.Context, client runner, apps []*host.Application) int {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context), lastWordsTimeout)
	defer cancel()
	report, _ := client.Status(ctx) // Without one there is nothing to say.
	for _, app := range report.Apps {
		switch {
		case app.State != status.Running:
		case app.StateDir != "":
			fmt.Fprintf(c.App.ErrWriter, "%s: exiting with %s undelivered, and none dropped: its next run goes on from %s\n", app.Name, records(app.Held), app.StateDir)
		default:
			fmt.Fprintf(c.App.ErrWriter, "%s: exiting drops %s that it had read, and any open windows\n", app.Name, records(app.Held))
		}
	}
	if slices.ContainsFunc(apps, (*host.Application).Finite) {
		return signalsOf(c.Context).status()
	}
	return exitFailure
}

func records(n int64) string {
	if n == 1 {
		return "1 record"
	}
	return console.Count(n) + " records"
}
