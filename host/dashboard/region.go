package dashboard

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/planner"
)

// region is the rates that two applications can have together, while the others keep theirs.
type region struct {
	// Names lists what the axes can be: the applications planned for, each shard on its own.
	Names []string `json:"names"`
	X     string   `json:"x"`
	Y     string   `json:"y"`
	// Corners run from the y axis to the x axis. Without them, Note says why.
	Corners [][2]float64 `json:"corners,omitempty"`
	Note    string       `json:"note,omitempty"`
	// Limits has the highest rate of each axis, or of the only application, with the cluster to itself.
	Limits map[string]float64 `json:"limits,omitempty"`
	// Rates are those at which their records arrive, read or not, and Trail is the recent pairs of them.
	Rates map[string]float64 `json:"rates,omitempty"`
	Trail [][2]float64       `json:"trail,omitempty"`
}

func (c *cluster) region(ctx context.Context, query question) (region, error) {
	select {
	case c.solving <- struct{}{}:
		defer func() { <-c.solving }()
	case <-ctx.Done():
		return region{}, errors.New("another region is still being worked out")
	}
	problem, err := c.client.Problem(ctx)
	if err != nil {
		return region{}, err
	}
	return c.history.Load().region(problem, query.Get("x"), query.Get("y")), nil
}

func (h *history) region(problem *planner.Problem, x, y string) region {
	r := region{Names: []string{}}
	for _, app := range problem.Apps {
		r.Names = append(r.Names, app.Name)
	}
	if len(r.Names) < 2 {
		r.Note = "it takes two running applications"
		r.Limits = limits(problem, r.Names...)
		r.Rates = h.presentRates(r.Names...)
		return r
	}
	r.X = choose(r.Names, x, "")
	r.Y = choose(r.Names, y, r.X)
	r.Limits = limits(problem, r.X, r.Y)
	r.Rates = h.presentRates(r.X, r.Y)
	corners, err := planner.Boundary(problem.Busy(), r.X, r.Y)
	if err != nil {
		r.Note = err.Error()
	} else if len(corners) == 0 {
		r.Note = "the other applications alone need more than the hosts lend"
	}
	r.Corners = corners
	xs, ys := h.shardRates(r.X), h.shardRates(r.Y)
	for back := min(len(xs), len(ys)); back > 0; back-- {
		r.Trail = append(r.Trail, [2]float64{xs[len(xs)-back], ys[len(ys)-back]})
	}
	return r
}

// limits returns the highest rates of those of the applications that have one.
func limits(problem *planner.Problem, names ...string) map[string]float64 {
	only := *problem
	only.Apps = slices.DeleteFunc(slices.Clone(problem.Apps), func(a planner.App) bool { return !slices.Contains(names, a.Name) })
	rates, _ := planner.MaxRates(&only) // Boundary gives the reason.
	found := map[string]float64{}
	for q, rate := range rates {
		if rate < planner.Unlimited {
			found[only.Apps[q].Name] = rate
		}
	}
	return found
}

// choose returns wanted or its first shard if it can, and else the first name that is not taken.
func choose(names []string, wanted, taken string) string {
	for _, name := range []string{wanted, wanted + "#0"} {
		if name != taken && slices.Contains(names, name) {
			return name
		}
	}
	return names[slices.IndexFunc(names, func(name string) bool { return name != taken })]
}

// presentRates evens out the last few seconds, since an application that is behind reads in lumps.
func (h *history) presentRates(shards ...string) map[string]float64 {
	const evenedOver = 3
	present := map[string]float64{}
	for _, shard := range shards {
		rates := h.shardRates(shard)
		rates = rates[max(0, len(rates)-evenedOver):]
		for _, rate := range rates {
			present[shard] += rate / float64(len(rates))
		}
	}
	return present
}

// shardRates gives a shard, named as in "app#2", an even part of its application's recent rates.
func (h *history) shardRates(shard string) (rates []float64) {
	name, _, _ := strings.Cut(shard, "#")
	app, _ := h.report.App(name)
	for _, p := range h.recent(name, trailPoints) {
		rates = append(rates, max(0, p.arrivals)/float64(max(1, len(app.Ingress))))
	}
	return rates
}
