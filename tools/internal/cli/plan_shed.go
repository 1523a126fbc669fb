package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/scenario"
)

var shedFlags = []cli.Flag{
	&cli.StringFlag{Name: "shed", Usage: "say whose records to shed, by `METHOD`: solver, fit or local"},
	&cli.Float64Flag{Name: "min-share", Usage: "with --shed, keep at least this `FRACTION` for every output, capacity allowing"},
	&cli.Float64Flag{Name: "fit-error", Value: planner.DefaultFITError, Usage: "with --shed fit, the `FRACTION` of the best score that may be given up"},
	&cli.IntFlag{Name: "fit-size", Value: planner.DefaultFITSize, Usage: "with --shed fit, the most `CELLS` in a table"},
	&cli.IntFlag{Name: "fit-passes", Value: planner.DefaultFITPasses, Usage: "with --shed fit, the most `PASSES` that refine a table too small for --fit-error"},
}

// shedAnswer is what 'plan --shed --json' prints.
type shedAnswer struct {
	Score float64 `json:"score"`
	// FullScore is the score if everything could be kept.
	FullScore float64         `json:"full_score"`
	Method    string          `json:"method"`
	Apps      []shedAppAnswer `json:"apps"`
	// Headroom is that of the rates with nothing shed.
	Headroom float64 `json:"headroom"`
	// Error and Groups are FIT's.
	Error  *float64           `json:"error,omitempty"`
	Groups []planner.FITGroup `json:"groups,omitempty"`
}

type shedAppAnswer struct {
	Name   string          `json:"name"`
	Keep   []float64       `json:"keep"`
	Rate   float64         `json:"rate"`
	Routes []planner.Route `json:"routes"`
}

// planShed answers 'plan --shed'.
func planShed(c *cli.Context, p *planner.Problem) error {
	if err := checkShedFlags(c); err != nil {
		return err
	}
	for q := range p.Apps {
		p.Apps[q].MinShare = c.Float64("min-share")
	}
	answer := shedAnswer{Method: c.String("shed"), Apps: []shedAppAnswer{}}
	plan, err := answer.solve(c, p)
	if err != nil {
		return err
	}
	answer.describe(p, plan)
	answer.warn(c)
	if c.Bool("json") {
		return printJSON(c, answer)
	}
	if c.IsSet("headroom") {
		fmt.Fprintf(c.App.Writer, "%s\n\n", (&planAnswer{Headroom: answer.Headroom}).verdict(headroomKinds[c.String("headroom")]))
	}
	return answer.print(c.App.Writer, p)
}

// checkShedFlags refuses values out of range, and flags that the method would ignore.
func checkShedFlags(c *cli.Context) error {
	method := c.String("shed")
	if c.IsSet("shed") && !slices.Contains([]string{"solver", "fit", "local"}, method) {
		return usageError("--shed must be solver, fit or local, not %q", method)
	}
	for _, name := range []string{"fit-error", "fit-size", "fit-passes"} {
		if c.IsSet(name) && method != "fit" {
			return usageError("--%s needs --shed fit", name)
		}
	}
	switch share, bound, size := c.Float64("min-share"), c.Float64("fit-error"), c.Int("fit-size"); {
	case c.IsSet("min-share") && method == "":
		return usageError("--min-share needs --shed")
	case !(share >= 0 && share <= 1):
		return usageError("--min-share must be from 0 to 1, not %v", share)
	case !(bound > 0 && bound < 1):
		return usageError("--fit-error must be above 0 and below 1, not %v", bound)
	case size < 1 || size > planner.MaxFITSize:
		return usageError("--fit-size must be from 1 to %d, not %d", planner.MaxFITSize, size)
	case c.Int("fit-passes") < 0 || c.Int("fit-passes") > maxFITPasses:
		return usageError("--fit-passes must be from 0 to %d, not %d", maxFITPasses, c.Int("fit-passes"))
	}
	return nil
}

// maxFITPasses keeps a bound that rounding puts out of reach from running for long.
const maxFITPasses = 100_000

func (a *shedAnswer) solve(c *cli.Context, p *planner.Problem) (*planner.Plan, error) {
	if a.Method == "solver" && !c.IsSet("headroom") {
		return planner.SolveShedding(p)
	}
	routes, err := planner.Solve(p, headroomKinds[c.String("headroom")])
	if err != nil {
		return nil, err
	}
	if a.Method == "solver" && routes.Headroom < 0 {
		plan, err := planner.SolveShedding(p)
		if err == nil {
			plan.Headroom = routes.Headroom
		}
		return plan, err
	}
	// Where everything fits, those routes are among the solver's best.
	if a.Method != "fit" {
		return planner.ShedLocally(p, routes)
	}
	options := planner.FITOptions{Error: c.Float64("fit-error"), Size: c.Int("fit-size"), Passes: c.Int("fit-passes")}
	if options.Passes == 0 {
		options.Passes = -1
	}
	result, err := planner.ShedByFIT(p, routes, options)
	if err != nil {
		return nil, err
	}
	a.Error = &result.Error
	a.Groups = result.Groups
	return result.Plan, nil
}

func (a *shedAnswer) describe(p *planner.Problem, plan *planner.Plan) {
	a.Headroom = plan.Headroom
	a.Score = planner.ShedScore(p, plan)
	for q, app := range plan.Apps {
		routes := []planner.Route{}
		for _, r := range app.Routes {
			routes = append(routes, planner.Route{Hosts: servicesOnly(&p.Apps[q], r.Hosts), Share: r.Share})
		}
		a.Apps = append(a.Apps, shedAppAnswer{Name: app.Name, Keep: app.Keep, Rate: app.Rate, Routes: routes})
		for _, s := range p.Apps[q].Outputs() {
			a.FullScore += app.Rate * p.Apps[q].Stages[s].Worth
		}
	}
}

// warn says what was asked for but not achieved.
func (a *shedAnswer) warn(c *cli.Context) {
	const rounding = 1e-6
	if bound := c.Float64("fit-error"); a.Error != nil && *a.Error > bound*(1+rounding) {
		fmt.Fprintf(c.App.ErrWriter, "warning: FIT guarantees an error of %s, not the %s asked for; raise --fit-size or --fit-passes\n",
			shedPercent(*a.Error), shedPercent(bound))
	}
	for _, app := range a.Apps {
		if len(app.Routes) == 0 {
			fmt.Fprintf(c.App.ErrWriter, "warning: no host can run %q\n", app.Name)
		} else if least := slices.Min(app.Keep); least < c.Float64("min-share")*(1-rounding) {
			fmt.Fprintf(c.App.ErrWriter, "warning: the minimum share of %q does not fit; it gets %s\n", app.Name, shedPercent(least))
		}
	}
}

func (a *shedAnswer) print(w io.Writer, p *planner.Problem) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "APP\tOUTPUT\tRATE\tKEEP\tKEPT RATE\tSCORE")
	shedding := false
	for q, app := range a.Apps {
		for o, s := range p.Apps[q].Outputs() {
			stage, kept := p.Apps[q].Stages[s], app.Rate*app.Keep[o]
			if stage.Name == scenario.PassThrough {
				stage.Name = "-"
			}
			shedding = shedding || app.Keep[o] < 1
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
				app.Name, stage.Name, shedRate(app.Rate), shedPercent(app.Keep[o]), shedRate(kept), shedRate(kept*stage.Worth))
		}
	}
	if !shedding {
		fmt.Fprintf(table, "\nNothing need be shed. The score is %s.\n", shedRate(a.Score))
		return table.Flush()
	}
	fmt.Fprintf(table, "\nThe score is %s, of %s with nothing shed.\n", shedRate(a.Score), shedRate(a.FullScore))
	if a.Error != nil {
		fmt.Fprintf(table, "It is within %s of the best on these routes.\n", shedPercent(*a.Error))
		fmt.Fprintln(table, "\nCOMPETING APPS\tOVERLOADED HOSTS\tCELLS\tENTRIES\tPASSES\tERROR")
	}
	for _, g := range a.Groups {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\n", shedNames(g.Inputs), shedNames(g.Chain), g.Cells, g.Entries, g.Passes, shedPercent(g.Error))
	}
	return table.Flush()
}

// shedRate gives six digits, or all those before the point.
func shedRate(v float64) string {
	if v >= 1e5 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.6g", v)
}

// shedPercent has three digits, and shows 100% only for everything.
func shedPercent(fraction float64) string {
	if fraction < 1 {
		fraction = math.Min(fraction, 0.999)
	}
	return fmt.Sprintf("%.3g%%", 100*fraction)
}

func shedNames(names []string) string {
	const listed = 4
	if len(names) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:listed-1], ", "), len(names)-listed+1)
	}
	return strings.Join(names, ", ")
}
