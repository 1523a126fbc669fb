package feasible

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Options bound the work. None has a default here.
type Options struct {
	// Error is the fraction of the best score that may be given up.
	Error float64
	// Size is the most cells in a table.
	Size int
	// Passes is the most price passes for a group whose table would be larger.
	Passes int
	// Previous holds the shares in force, which stay if they are nearly as good.
	Previous map[string][]float64
}

// Ask has the last site of chain answer q, then each earlier one in turn.
type Ask func(chain []string, q *Query) (*Reply, error)

// Outcome is the answer for every input that uses an overloaded resource.
type Outcome struct {
	// Keep has a level for each output of each input that may be shed.
	Keep map[string][]float64
	// Served has, for each lossless input, the fraction of its rate that fits.
	Served map[string]float64
	// Groups describes each set of inputs that compete.
	Groups []Group
}

// Group says how the shares of some competing inputs were found.
type Group struct {
	Inputs []string `json:"apps"`
	// Chain lists the overloaded sites, upstream first.
	Chain []string `json:"hosts"`
	// Error is proven: the group scores at least 1 − Error of the most it could.
	Error float64 `json:"error"`
	// Cells is the size of the table, and Entries how many were feasible everywhere.
	Cells   int `json:"cells"`
	Entries int `json:"entries"`
	// Passes counts all trips along Chain, and PricePasses those that set prices.
	Passes      int `json:"passes"`
	PricePasses int `json:"price_passes"`
}

// Direct asks sites that are in this process.
func Direct(sites []*Site) Ask {
	byName := map[string]*Site{}
	for _, s := range sites {
		byName[s.survey.Site] = s
	}
	return func(chain []string, q *Query) (reply *Reply, err error) {
		for _, name := range slices.Backward(chain) {
			reply, err = byName[name].Answer(q, reply)
			if err != nil {
				return nil, err
			}
		}
		return reply, nil
	}
}

// Solve serves lossless inputs, then minimum shares, then the highest score.
func Solve(surveys []Survey, ask Ask, o Options) (*Outcome, error) {
	return solve(surveys, ask, func(r *round) ([]float64, error) { return r.best(o) })
}

// Guaranteed serves lossless inputs and minimum shares, and nothing more.
func Guaranteed(surveys []Survey, ask Ask) (*Outcome, error) {
	return solve(surveys, ask, func(r *round) ([]float64, error) { return r.floor() })
}

func solve(surveys []Survey, ask Ask, decide func(*round) ([]float64, error)) (*Outcome, error) {
	inputs, err := gather(surveys)
	if err != nil {
		return nil, err
	}
	out := &Outcome{Keep: map[string][]float64{}, Served: map[string]float64{}}
	for _, r := range rounds(surveys, inputs, true, ask) {
		n := len(r.forest.Parent)
		levels, err := r.fill(filled(n, 0), filled(n, 1), fairPasses)
		if err != nil {
			return nil, err
		}
		for i, name := range r.forest.Names {
			out.Served[name] = levels[r.forest.First[i]]
		}
	}
	for _, r := range rounds(surveys, inputs, false, ask) {
		r.held = out.Served
		levels, err := decide(r)
		if err != nil {
			return nil, err
		}
		r.forest.Store(out.Keep, levels)
		out.Groups = append(out.Groups, r.Group)
	}
	return out, nil
}

// gather collects the inputs of all sites, which must agree on their shape.
func gather(surveys []Survey) (map[string]Input, error) {
	inputs := map[string]Input{}
	for _, s := range surveys {
		for _, in := range s.Inputs {
			if err := in.check(); err != nil {
				return nil, fmt.Errorf("%s: %w", s.Site, err)
			}
			if seen, ok := inputs[in.Name]; !ok {
				inputs[in.Name] = in
			} else if !slices.Equal(seen.Parent, in.Parent) || seen.Lossless != in.Lossless {
				return nil, fmt.Errorf("%s has another version of %q", s.Site, in.Name)
			}
		}
	}
	return inputs, nil
}

// rounds splits the lossless inputs, or the others, into groups that share no
// overloaded resource.
func rounds(surveys []Survey, inputs map[string]Input, lossless bool, ask Ask) []*round {
	rivals := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			in, ok := inputs[name]
			return !ok || in.Lossless != lossless
		})
	}
	groups := partition{}
	for _, s := range surveys {
		for _, names := range s.Rivals {
			groups.join(rivals(names))
		}
	}
	members, chains := map[string][]Input{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		first := groups.find(name)
		members[first] = append(members[first], inputs[name])
	}
	for _, s := range upstreamFirst(surveys) {
		for _, name := range rivals(slices.Concat(s.Rivals...)) {
			if first := groups.find(name); !slices.Contains(chains[first], s.Site) {
				chains[first] = append(chains[first], s.Site)
			}
		}
	}
	var all []*round
	for _, first := range slices.Sorted(maps.Keys(members)) {
		all = append(all, newRound(members[first], chains[first], ask))
	}
	return all
}

func upstreamFirst(surveys []Survey) []Survey {
	return slices.SortedFunc(slices.Values(surveys), func(a, b Survey) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Site, b.Site))
	})
}

// partition is a union-find structure over names.
type partition map[string]string

func (p partition) find(name string) string {
	if _, ok := p[name]; !ok {
		p[name] = name
	}
	for p[name] != name {
		p[name] = p[p[name]]
		name = p[name]
	}
	return name
}

func (p partition) join(names []string) {
	for _, name := range names {
		a, b := p.find(names[0]), p.find(name)
		p[max(a, b)] = min(a, b)
	}
}
