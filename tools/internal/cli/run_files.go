package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
)

// loadApplications reads the files that weir run is given, and refuses a run that would destroy one of its own inputs or outputs.
func loadApplications(c *cli.Context) ([]*host.Application, error) {
	var apps []*host.Application
	for _, path := range c.Args().Slice() {
		app, err := host.LoadApplication(path)
		if err != nil {
			return nil, err
		}
		if err := checkOwnFiles(app, path, c.String("report")); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		apps = append(apps, app)
	}
	return apps, host.CheckTogether(apps...)
}

func checkOwnFiles(app *host.Application, path, report string) error {
	own, _ := os.Stat(path)
	reported, _ := os.Stat(report)
	switch {
	case report != "" && report != "-" && (os.SameFile(own, reported) || app.Reads(report) || app.Writes(report)):
		return fmt.Errorf("--report would write over %s, which the application needs", report)
	case app.Writes(path):
		return errors.New("the application would write over its own file")
	case app.ReadsStdin() && app.Writes("/dev/stdin"):
		return errors.New("stdin comes from a file that the application writes; write to another")
	case app.Writes("-") && app.Reads("/dev/stdout"):
		return errors.New("stdout goes to a file that the application reads; send it to another name or folder")
	}
	return nil
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func createReport(c *cli.Context) (io.WriteCloser, error) {
	switch path := c.String("report"); path {
	case "":
		return unclosed{io.Discard}, nil
	case "-":
		return unclosed{c.App.Writer}, nil
	default:
		return os.Create(path)
	}
}
