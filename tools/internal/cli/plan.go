package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/scenario"
)

func init() { register(planCommand) }

func planCommand() *cli.Command {
	return &cli.Command{
		Name:      "plan",
		Usage:     "answer capacity questions, with no cluster",
		UsageText: "weir plan APP.yaml --costs TABLE --rate N --host-cpu CORES [--json]\nweir plan SCENARIO [FLAGS]",
		Description: "For an application, says how many hosts a rate takes, and what caps the rate.\n" +
			"A scenario is hosts, services and applications in a YAML or JSON file (- is stdin). For that it\n" +
			"prints how far all rates can grow, each application's limit, the bottlenecks and the routes.\n\n" +
			"Examples:\n  weir plan app.yaml --costs costs.json --rate 50000 --host-cpu 2\n  weir plan examples/scenarios/burst-3x4.json --rates a0=150",
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.StringFlag{Name: "costs", Usage: "take the services' costs from `TABLE`, as weir profile or weir services wrote it"},
		}, sizingFlags(), scenarioFlags(), shedFlags),
		Action: runPlan,
	}
}

func scenarioFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "rates", Usage: "replace some of the file's rates, as in `a=100,b=250`"},
		&cli.StringFlag{Name: "headroom", Value: "relative", Usage: "`KIND` of growth: relative, to rate·(1 + c), or absolute, to rate + c"},
		&cli.StringFlag{Name: "method", Value: "auto", Usage: "`HOW` to plan: auto, which is within 2% for a large cluster; exact, however long that takes; or index, which is built for the file's rates and answers --rates"},
	}
}

var headroomKinds = map[string]planner.Headroom{"relative": planner.Relative, "absolute": planner.Absolute}

func runPlan(c *cli.Context) error {
	kind, known := headroomKinds[c.String("headroom")]
	switch method := c.String("method"); {
	case c.NArg() != 1:
		return usageError("expected one scenario or application file, got %d arguments", c.NArg())
	case scenario.IsApplication(c.Args().First()):
		return planHosts(c)
	case !known:
		return usageError("--headroom is relative or absolute, not %q", c.String("headroom"))
	case method != "auto" && method != "exact" && method != "index":
		return usageError("--method is auto, exact or index, not %q", method)
	case c.IsSet("shed") && method == "index":
		return usageError("--shed cannot be combined with --method index")
	}
	declared, err := readScenario(c)
	if err != nil {
		return err
	}
	if name := firstSet(c, sizingFlags()); name != "" {
		return usageError("--%s is for an application; a scenario has its own hosts, and --rates", name)
	}
	asked, err := withRates(declared, c.String("rates"))
	if err != nil {
		return err
	}
	if firstSet(c, shedFlags) != "" {
		return planShed(c, asked)
	}
	answer, err := answerPlan(declared, asked, kind, c.String("method"))
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, answer)
	}
	return answer.print(c.App.Writer, asked, kind)
}

func readScenario(c *cli.Context) (*planner.Problem, error) {
	costs, err := readCosts(c)
	if err != nil {
		return nil, err
	}
	if path := c.Args().First(); path != "-" {
		return scenario.Load(path, costs...)
	}
	return scenario.Read("stdin", c.App.Reader, costs...)
}

// withRates returns a copy of p with the rates of a --rates flag.
func withRates(p *planner.Problem, flag string) (*planner.Problem, error) {
	asked, names := *p, make([]string, len(p.Apps))
	asked.Apps = slices.Clone(p.Apps)
	for q, app := range p.Apps {
		names[q] = app.Name
	}
	seen := map[string]bool{}
	for pair := range strings.FieldsFuncSeq(flag, func(r rune) bool { return r == ',' }) {
		cut := strings.LastIndexByte(pair, '=')
		if cut < 0 {
			return nil, usageError("--rates takes NAME=RATE pairs, not %q", pair)
		}
		name, text := strings.TrimSpace(pair[:cut]), strings.TrimSpace(pair[cut+1:])
		q := slices.Index(names, name)
		rate, err := strconv.ParseFloat(text, 64)
		switch {
		case q < 0:
			return nil, usageError("--rates: %w", scenario.Unknown("application", name, names))
		case seen[name]:
			return nil, usageError("--rates names %q twice", name)
		case err != nil || rate != 0 && !(rate >= planner.MinValue && rate <= planner.MaxValue):
			return nil, usageError("--rates: the rate of %q must be a number from 0 to %g, not %q", name, planner.MaxValue, text)
		}
		asked.Apps[q].Rate = rate
		seen[name] = true
	}
	return &asked, nil
}

type planAnswer struct {
	Headroom float64 `json:"headroom"`
	// Gap is the fraction by which the rates at that headroom may fall short of the best plan's. The index proves none.
	Gap  *float64    `json:"gap,omitempty"`
	Apps []appAnswer `json:"apps"`
	// Bottlenecks belong to the exact plan, so an answer from the index has none.
	Bottlenecks []planner.Bottleneck `json:"bottlenecks,omitempty"`
	IndexPoints int                  `json:"index_points,omitempty"`
	// Approximate says that limits may be up to 2% low, and that the gains of a core are upper bounds.
	Approximate bool `json:"approximate,omitempty"`
}

type appAnswer struct {
	Name        string          `json:"name"`
	Rate        float64         `json:"rate"`
	MaxRate     float64         `json:"max_rate"`
	PlannedRate float64         `json:"planned_rate"`
	Routes      []planner.Route `json:"routes"`
}

func answerPlan(declared, asked *planner.Problem, kind planner.Headroom, method string) (_ *planAnswer, err error) {
	answer, found := &planAnswer{Apps: []appAnswer{}}, &planner.Analysis{}
	if method == "index" {
		found.Plan, answer.IndexPoints, err = planFromIndex(declared, asked, kind)
		if err == nil {
			found.MaxRates, err = planner.MaxRates(asked)
		}
	} else {
		found, err = planner.Analyze(asked, kind, method == "exact")
	}
	if err != nil {
		return nil, err
	}
	plan, limits := found.Plan, found.MaxRates
	if method != "index" {
		answer.Gap = &plan.Gap
		answer.Approximate = !found.Exact
	}
	answer.Bottlenecks = found.Bottlenecks
	answer.Headroom = plan.Headroom
	for q, app := range plan.Apps {
		routes := []planner.Route{}
		for _, r := range app.Routes {
			routes = append(routes, planner.Route{Hosts: servicesOnly(&asked.Apps[q], r.Hosts), Share: r.Share})
		}
		answer.Apps = append(answer.Apps, appAnswer{app.Name, app.Rate, limits[q], app.PlannedRate, routes})
	}
	return answer, nil
}

func planFromIndex(declared, asked *planner.Problem, kind planner.Headroom) (plan *planner.Plan, points int, err error) {
	index, err := planner.NewIndex(declared, kind)
	if err != nil {
		return nil, 0, fmt.Errorf("building the index: %w", err)
	}
	rates := make([]float64, len(asked.Apps))
	for q, app := range asked.Apps {
		rates[q] = app.Rate
	}
	plan, err = index.Plan(rates)
	return plan, index.Len(), err
}

// servicesOnly leaves out of a route the stages that are no service.
func servicesOnly(app *planner.App, hosts []string) []string {
	kept := []string{}
	for s, host := range hosts {
		if app.Stages[s].Name != scenario.PassThrough {
			kept = append(kept, host)
		}
	}
	return kept
}
