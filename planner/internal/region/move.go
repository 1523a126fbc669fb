package region

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/route"
)

const (
	// The meter is charged for pricing a resource, a route's use of one, and a host for a stage; and for moving a use.
	resourceWork, useWork, hostWork, moveWork = 200, 80, 40, 160
	// A move goes the fraction caution of the way, since other applications are about to make the same.
	caution = 0.6
	// A new route must be cheaper by the fraction margin. A share that changes no price by the fraction dust is worth none.
	margin, dust = 1e-3, 3e-3
	// To spare a route, thin adds up to thinning to the load of a resource that is not full.
	thinning = 0.02
)

// offer is one of an application's flows, by its place in the routing, with its price.
type offer struct {
	flow  int
	price float64
}

func (d *descent) price(path *Path) (price float64) {
	for _, e := range path.Use {
		price += d.prices[e.Row] * e.Value
	}
	return price
}

// improve moves shares from an application's dear routes to its cheap ones, and with explore to new ones.
func (d *descent) improve(q int, explore bool) {
	d.offers = d.offers[:0]
	for i, f := range d.routing[q] {
		d.offers = append(d.offers, offer{i, d.price(f.Path)})
		d.meter.Used += int64(useWork * len(f.Use))
	}
	slices.SortFunc(d.offers, func(a, b offer) int { return cmp.Or(cmp.Compare(b.price, a.price), a.flow-b.flow) })
	flows, cheap := d.routing[q], len(d.offers)-1
	for dear := 0; dear < cheap; dear++ {
		from := &flows[d.offers[dear].flow]
		if from.Amount == 0 {
			continue
		}
		d.move(from, &flows[d.offers[cheap].flow], d.rates[q])
		// A route that was emptied leaves its taker room for the next.
		if from.Amount > 0 && dear+2 < cheap {
			cheap--
		}
	}
	if explore {
		d.explore(q)
	}
	if d.scout != nil {
		d.routing[q] = slices.DeleteFunc(d.routing[q], func(f Flow) bool { return f.Amount == 0 })
	}
}

// explore looks for a route that is cheaper than any in use, to relieve the dearest. While it finds one it goes on to the next.
func (d *descent) explore(q int) {
	app := &d.space.Apps[q]
	for i, misses := 0, 0; i < len(d.offers) && misses <= i/4; i++ {
		from, cheapest := d.offers[i].flow, d.routing[q][d.offers[len(d.offers)-1].flow]
		if d.routing[q][from].Amount == 0 {
			continue
		}
		hosts, tried, thorough := d.scout.find(&app.Tree, d.routing[q][from].Hosts)
		d.scout.use = d.space.use(d.scout.use[:0], q, hosts)
		d.meter.Used += int64(hostWork*tried + 4*useWork*len(d.scout.use))
		to := Flow{Path: &Path{Hosts: hosts, Use: d.scout.use}}
		if to.Open() && d.price(to.Path) < (1-margin)*d.price(cheapest.Path) {
			d.move(&d.routing[q][from], &to, d.rates[q])
		}
		switch {
		case to.Amount > 0:
			d.routing[q] = Merge(d.routing[q], &Path{Hosts: slices.Clone(hosts), Use: slices.Clone(to.Use)}, to.Amount)
		case thorough:
			return
		default:
			misses++
		}
	}
}

// move shifts share between two flows of an application with a rate, until their prices about meet.
func (d *descent) move(from, to *Flow, rate float64) {
	for _, e := range to.Use {
		d.shift[e.Row] += e.Value * rate * d.steepness
	}
	for _, e := range from.Use {
		d.shift[e.Row] -= e.Value * rate * d.steepness
	}
	share := d.step(from, to)
	from.Amount -= share
	to.Amount += share
	for _, use := range [...]route.Use{to.Use, from.Use} {
		for _, e := range use {
			if change := d.shift[e.Row] * share; change != 0 {
				d.prices[e.Row] *= math.Exp(change)
				if d.scout != nil {
					d.scout.pricer.SetPrice(e.Row, d.prices[e.Row])
				}
			}
			d.shift[e.Row] = 0
		}
		d.meter.Used += int64(moveWork * len(use))
	}
}

// step takes what a move adds, and what it saves, each for one exponential in the share moved, and finds where they cross.
func (d *descent) step(from, to *Flow) float64 {
	var adds, addsGrowth, saves, savesGrowth, steepest float64
	for _, e := range to.Use {
		if s := d.shift[e.Row]; s > 0 {
			adds += d.prices[e.Row] * s
			addsGrowth += d.prices[e.Row] * s * s
			steepest = max(steepest, s)
		}
	}
	for _, e := range from.Use {
		if s := -d.shift[e.Row]; s > 0 {
			saves += d.prices[e.Row] * s
			savesGrowth += d.prices[e.Row] * s * s
			steepest = max(steepest, s)
		}
	}
	if !(saves > adds*(1+1e-9)) {
		return 0
	}
	share := from.Amount
	if adds > 0 {
		share = min(share, caution*math.Log(saves/adds)/(addsGrowth/adds+savesGrowth/saves))
	}
	// A resource that is cheap now but small must not end up dearer than all that is saved.
	for _, e := range to.Use {
		if s := d.shift[e.Row]; s*share > 0.5 {
			share = min(share, math.Log(saves/(d.prices[e.Row]*s))/s)
		}
	}
	// No route is left with, or started for, a share that changes no price.
	switch {
	case steepest*(from.Amount-share) < dust && from.Amount-share < share:
		return from.Amount
	case !(share > 0) || to.Amount == 0 && steepest*share < dust:
		return 0
	}
	return share
}

// thin gives the shares of small routes to larger ones, where that hardly changes a load and fills no resource beyond the fullest.
func (s *Space) thin(routing Routing, rates []float64) {
	load := s.Load(routing, rates)
	limit, fullest := slices.Clone(load), slices.Max(load)
	for r := range limit {
		limit[r] = min(fullest, limit[r]+thinning) * (1 + 1e-12)
	}
	for q, flows := range routing {
		for i := len(flows) - 1; i > 0 && s.Apps[q].Class == Limited; i-- {
			rate := rates[q] * flows[i].Amount
			addLoad(load, []Flow{{flows[i].Path, 1}}, -rate)
			taker := slices.IndexFunc(flows[:min(i, 8)], func(f Flow) bool {
				return !slices.ContainsFunc(f.Use, func(e simplex.Entry) bool { return load[e.Row]+rate*e.Value > limit[e.Row] })
			})
			if taker < 0 {
				taker = i
			} else {
				flows[taker].Amount += flows[i].Amount
				flows[i].Amount = 0
			}
			addLoad(load, []Flow{{flows[taker].Path, 1}}, rate)
		}
		routing[q], _ = Normalize(flows, 0)
	}
}
