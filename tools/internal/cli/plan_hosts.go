package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/costtable"
	"github.com/weir/weir/tools/internal/scenario"
	"github.com/weir/weir/tools/internal/sizing"
)

func sizingFlags() []cli.Flag {
	return []cli.Flag{
		&cli.Float64Flag{Name: "rate", Usage: "for an application, the `N` records a second to carry", DefaultText: "its file's rate"},
		&cli.Float64Flag{Name: "host-cpu", Value: 1, Usage: "for an application, the `CORES` that each host lends"},
		&cli.Float64Flag{Name: "bytes", Usage: "for an application, the `SIZE` of an input record", DefaultText: "as profiled"},
		&cli.Float64Flag{Name: "state", Usage: "for an application, the `BYTES` of state that each keyed stage saves", DefaultText: "too few to matter"},
	}
}

func readCosts(c *cli.Context) ([]scenario.Cost, error) {
	if !c.IsSet("costs") {
		return nil, nil
	}
	table, err := costtable.Read(c.String("costs"))
	if err != nil {
		return nil, err
	}
	costs, err := table.Costs()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.String("costs"), err)
	}
	return costs, nil
}

// firstSet returns the name of the first of the flags that was given, or "".
func firstSet(c *cli.Context, flags []cli.Flag) string {
	for _, flag := range flags {
		if name := flag.Names()[0]; c.IsSet(name) {
			return name
		}
	}
	return ""
}

func planHosts(c *cli.Context) error {
	file := c.Args().First()
	outline, err := kit.OutlineApp(file)
	if err != nil {
		return err
	}
	if name := cmp.Or(firstSet(c, scenarioFlags()), firstSet(c, shedFlags)); name != "" {
		return usageError("--%s is for a scenario, and %s is an application", name, file)
	}
	for _, flag := range sizingFlags() {
		name := flag.Names()[0]
		if v := c.Float64(name); c.IsSet(name) && !(v >= planner.MinValue && v <= planner.MaxValue) {
			return usageError("--%s must be above 0 and at most %g, not %v", name, planner.MaxValue, v)
		}
	}
	rate := cmp.Or(c.Float64("rate"), outline.Rate)
	switch {
	case !c.IsSet("costs"):
		return usageError("an application needs --costs; make the table with 'weir profile %s --json > costs.json'", file)
	case rate == 0:
		return usageError("%s declares no rate, so give the records a second with --rate", file)
	}
	costs, err := readCosts(c)
	if err != nil {
		return err
	}
	model, err := sizing.New(outline, costs, c.Float64("host-cpu"), c.Float64("bytes"))
	if err != nil {
		return fmt.Errorf("%s: %w", c.String("costs"), err)
	}
	if c.IsSet("state") && !model.HoldState(c.Float64("state")) {
		return usageError("--state is for keyed stages, and %s has none", file)
	}
	for _, warning := range model.Warnings {
		fmt.Fprintln(c.App.ErrWriter, "warning:", warning)
	}
	answer, err := model.Hosts(rate)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, answer)
	}
	return printHosts(c.App.Writer, answer)
}

func printHosts(w io.Writer, a sizing.Answer) error {
	counted := func(n float64, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return planRate(n) + " " + noun
	}
	verdict := fmt.Sprintf("No number of hosts of %s can carry %s records a second.", counted(a.HostCPU, "core"), planRate(a.Rate))
	if a.HostsNeeded != nil {
		verdict = fmt.Sprintf("%s records a second take %s of %s.\nThat carries up to %s, so a burst of %.0f%% fits.",
			planRate(a.Rate), counted(float64(*a.HostsNeeded), "host"), counted(a.HostCPU, "core"), planRate(a.PlannedRate), max(0, 100*(a.PlannedRate/a.Rate-1)))
	}
	limit := a.Limit + ", which cannot be spread further"
	if a.Limit == sizing.Ingress {
		limit = "the ingress, which reads, sends and writes the records"
	}
	_, err := fmt.Fprintf(w, "%s\nThe most that any number can carry is %s. The limit is %s.\n", verdict, planRate(a.MaxRate), limit)
	return err
}
