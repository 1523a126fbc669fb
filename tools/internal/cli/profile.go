package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/tools/internal/costtable"
)

func init() { register(profileCommand) }

func profileCommand() *cli.Command {
	return &cli.Command{
		Name:  "profile",
		Usage: "measure what services cost on a sample",
		UsageText: "weir profile SERVICE... --input FILE [--config JSON]... [--json | --csv] [--compare TABLE]\n" +
			"weir profile APP.yaml [--input FILE] [--json | --csv] [--compare TABLE]",
		Description: `SERVICE is a built-in's name, a .wasm file or its folder; each gets the whole input. Each stage
of an application gets what the stage before it emits, and no sink is written.
The JSON's services can be used in a scenario for 'weir plan'.

Examples:
  weir profile hot.wasm --input hot/sample.jsonl --json > costs.json
  weir profile hot.wasm --input hot/sample.jsonl --compare costs.json
  weir profile hot.wasm --input hot/sample.jsonl --pprof cpu.prof
  weir profile app.yaml`,
		Flags: sampleFlags(
			&cli.StringFlag{Name: "pprof", Usage: "write the CPU of the module's own functions to `FILE`, for go tool pprof"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.BoolFlag{Name: "csv", Usage: "print CSV"},
			&cli.StringFlag{Name: "compare", Aliases: []string{"baseline"}, Usage: "fail if a service is slower than in `TABLE`, an earlier JSON or CSV"},
			&cli.Float64Flag{Name: "tolerance", Value: 0.25, Usage: "the `FRACTION` by which CPU per record may rise before --compare fails"},
			&cli.BoolFlag{Name: "cluster", Usage: "measure a service on every host of a cluster"},
			&cli.StringFlag{Name: "host", EnvVars: []string{"WEIR_HOST"}, Usage: "with --cluster, the `ADDR` of any of its hosts"},
			tokenFlag(),
			&cli.DurationFlag{Name: "duration", Value: time.Second, Usage: "the CPU `TIME` to spend on timing each service"},
			&cli.Int64Flag{Name: "records", Usage: "read at most `N` records", DefaultText: "10 million, or a minute's work"},
		),
		Action: profileServices,
	}
}

func profileServices(c *cli.Context) error {
	switch {
	case c.NArg() == 0:
		return usageError("name a service or an application's file")
	case c.Bool("json") && c.Bool("csv"):
		return usageError("choose one of --json and --csv")
	case c.IsSet("pprof") && (c.IsSet("compare") || c.Bool("cluster")):
		return usageError("--pprof samples one run on this machine and slows it, so it cannot go with --compare or --cluster")
	case c.IsSet("pprof") && sampleReads(c, c.String("pprof")):
		return usageError("--pprof would replace %s, which the profile reads; give it a file of its own", c.String("pprof"))
	case c.Duration("duration") <= 0 || c.Int64("records") < 0 || !(c.Float64("tolerance") >= 0):
		return usageError("--duration must be above 0, and --records and --tolerance at least 0")
	}
	var earlier costtable.Table
	if c.IsSet("compare") {
		var err error
		earlier, err = costtable.Read(c.String("compare"))
		if err != nil {
			return err
		}
	}
	table, err := measureUntilSure(c, earlier)
	if err != nil {
		return err
	}
	if err := printCosts(c, table); err != nil || !c.IsSet("compare") {
		return err
	}
	comparison := c.App.Writer
	if c.Bool("json") || c.Bool("csv") {
		comparison = c.App.ErrWriter
	}
	fmt.Fprintln(comparison)
	return table.Compare(comparison, earlier, c.Float64("tolerance"))
}

// measureUntilSure measures again while a service seems slower than in the earlier
// table, and keeps its best: a shared machine can be slow for seconds at a time.
func measureUntilSure(c *cli.Context, earlier costtable.Table) (costtable.Table, error) {
	const retries = 2
	best, err := measureCosts(c)
	if err != nil || len(earlier.Services) == 0 {
		return costtable.New(best), err
	}
	for range retries {
		verdict := costtable.New(best).Compare(io.Discard, earlier, c.Float64("tolerance"))
		if !errors.Is(verdict, costtable.ErrRegression) || !rereadable(c.String("input")) {
			break
		}
		fmt.Fprintln(c.App.ErrWriter, "Slower than before; measuring again to be sure")
		again, err := measureCosts(c)
		if err != nil {
			break // such as an application that reads stdin; the first verdict stands
		}
		for i := range min(len(best), len(again)) {
			if again[i].CPU < best[i].CPU {
				best[i] = again[i]
			}
		}
	}
	return costtable.New(best), c.Err()
}

// rereadable is false for stdin and pipes.
func rereadable(input string) bool {
	info, err := os.Stat(input)
	return input != "-" && (err != nil || info.Mode().IsRegular())
}

func measureCosts(c *cli.Context) (rows []kit.Cost, err error) {
	input, err := sampleInput(c)
	if err != nil {
		return nil, err
	}
	options := kit.ProfileOptions{Duration: c.Duration("duration"), Records: c.Int64("records")}
	if c.IsSet("pprof") {
		var functions bytes.Buffer
		options.Pprof = &functions
		defer func() {
			if err == nil {
				err = os.WriteFile(c.String("pprof"), functions.Bytes(), 0o666)
			}
		}()
	}
	switch app := slices.ContainsFunc(c.Args().Slice(), isApp); {
	case app && c.Bool("cluster"):
		return nil, usageError("--cluster measures a service, not an application")
	case app && c.NArg() > 1:
		return nil, usageError("profile one application at a time, with no other service")
	case app && checkAppFlags(c) != nil:
		return nil, checkAppFlags(c)
	case app:
		return kit.ProfileApp(c.Context, c.Args().First(), input, options)
	case input.File == "":
		return nil, usageError("flag --input is required; - reads stdin")
	}
	services, err := namedServices(c)
	if err != nil {
		return nil, err
	}
	if c.Bool("cluster") {
		return profileOnCluster(c, services, input, options)
	}
	return kit.Profile(c.Context, services, input, options)
}

func printCosts(c *cli.Context, table costtable.Table) (err error) {
	switch {
	case c.Bool("json"):
		err = printJSON(c, table)
	case c.Bool("csv"):
		err = table.WriteCSV(c.App.Writer)
	default:
		err = table.WriteText(c.App.Writer)
	}
	for _, cost := range table.Services {
		for _, warning := range cost.Warnings {
			fmt.Fprintf(c.App.ErrWriter, "warning: %s: %s\n", cost.Name, warning)
		}
	}
	return err
}
