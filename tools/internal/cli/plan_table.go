package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/scenario"
)

// listedBottlenecks bounds the table. The JSON has them all.
const listedBottlenecks = 12

func (a *planAnswer) print(w io.Writer, p *planner.Problem, kind planner.Headroom) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, a.verdict(kind))
	if a.Approximate {
		fmt.Fprintf(table, "The proven gap is %.2f%%: the plan's rates are within that much of the best possible.\n", math.Ceil(*a.Gap*1e4)/100)
	}
	if a.IndexPoints > 0 {
		fmt.Fprintf(table, "Answered from an index of %d points; the exact plan may do better.\n", a.IndexPoints)
	}
	fmt.Fprintln(table, "\nAPPLICATION\tRATE\tPLANNED\tLIMIT ALONE")
	for _, app := range a.Apps {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", app.Name, planRate(app.Rate), planRate(app.PlannedRate), planRate(app.MaxRate))
	}
	a.printBottlenecks(table, kind)
	fmt.Fprintln(table, "\nAPPLICATION\tSHARE\tROUTE")
	for q, app := range a.Apps {
		name := app.Name
		for _, r := range app.Routes {
			fmt.Fprintf(table, "%s\t%.3g%%\t%s\n", name, 100*r.Share, describePlanRoute(&p.Apps[q], r.Hosts))
			name = ""
		}
	}
	return table.Flush()
}

func (a *planAnswer) verdict(kind planner.Headroom) string {
	switch c := a.Headroom; {
	case c >= planner.Unlimited:
		return "Headroom is unlimited: at these rates nothing uses any resource."
	case c < -1e-9 && kind == planner.Relative:
		return fmt.Sprintf("Overloaded: headroom is %s, so only %s%% of every rate fits.", planGrowth(c, kind), planRate(100*(1+c)))
	case c < -1e-9:
		return fmt.Sprintf("Overloaded: headroom is %s, so every rate must fall by that much.", planGrowth(c, kind))
	default:
		return fmt.Sprintf("Headroom is %s: every rate can grow by that much at once.", planGrowth(max(0, c), kind))
	}
}

func (a *planAnswer) printBottlenecks(w io.Writer, kind planner.Headroom) {
	if len(a.Bottlenecks) == 0 {
		return
	}
	fmt.Fprintln(w, "\nBOTTLENECK\tRESOURCE\tWEIGHT\tONE MORE CORE BUYS")
	for i, b := range a.Bottlenecks {
		if i == listedBottlenecks {
			fmt.Fprintf(w, "and %d more: see --json\n", len(a.Bottlenecks)-i)
			break
		}
		gain := "nothing"
		if b.CoreGain > 0 {
			gain = "+" + planGrowth(b.CoreGain, kind)
		}
		if b.CoreGain > 0 && a.Approximate {
			gain = "at most " + gain
		}
		fmt.Fprintf(w, "%s\t%s\t%.1f%%\t%s\n", b.Host, b.Resource, 100*b.Weight, gain)
	}
}

func describePlanRoute(app *planner.App, hosts []string) string {
	stages := slices.DeleteFunc(slices.Clone(app.Stages), func(s planner.Stage) bool { return s.Name == scenario.PassThrough })
	parts := make([]string, len(hosts))
	for s, host := range hosts {
		parts[s] = stages[s].Name + "@" + host
	}
	return strings.Join(parts, " ")
}

func planGrowth(c float64, kind planner.Headroom) string {
	if kind == planner.Absolute {
		return planRate(c) + " records/s"
	}
	return planRate(100*c) + "%"
}

// planRate gives four digits, or all those before the point.
func planRate(v float64) string {
	switch {
	case v >= planner.Unlimited:
		return "unlimited"
	case math.Abs(v) >= 1000:
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}
