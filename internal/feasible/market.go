package feasible

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A table grows exponentially with its axes. Past its size limit the sites put
// prices on their resources instead, which takes more passes but only a few
// numbers for each branch. The method is the proximal point algorithm, with each
// step solved by Hildreth's: a site sets the price at which its resource is just
// full, given the prices of the others.

const (
	// bisections narrows an interval to about the precision of a float64.
	bisections = 50
	// boldness is how far one step moves a branch that is free of charge, as a
	// fraction of its range. Larger steps find the prices more slowly, and
	// smaller ones the levels.
	boldness = 1.0
	// passesPerStep is how often the sites revise prices before the wish moves.
	passesPerStep = 2
)

// Market is a demand curve: a branch takes Wish − Step·charge, between its
// level in Query.Base and Top.
type Market struct {
	Wish, Step, Top []float64
	// Ledger is the outcome of the previous pass.
	Ledger Ledger
}

// Ledger holds the prices in force.
type Ledger struct {
	// Prices has, for each site, a price for each resource in use.
	Prices map[string][]float64
	// Charge is what each branch pays for all its records.
	Charge []float64
	// Budget is the price of all the room of the sites passed so far.
	Budget float64
}

func (m *Market) covers(n int) bool {
	return len(m.Wish) == n && len(m.Step) == n && len(m.Top) == n && len(m.Ledger.Charge) == n
}

// reopen copies the ledger for a new pass.
func (l Ledger) reopen() *Ledger {
	return &Ledger{Prices: maps.Clone(l.Prices), Charge: slices.Clone(l.Charge)}
}

func (m *Market) demand(b int, base []float64, charge float64) float64 {
	return max(base[b], min(m.Top[b], m.Wish[b]-m.Step[b]*charge))
}

// trade revises one site's prices in the ledger.
func (m *Market) trade(site string, base []float64, rows []row, l *Ledger) {
	prices := make([]float64, len(rows))
	copy(prices, l.Prices[site])
	for i, r := range rows {
		prices[i] = m.revise(r, prices[i], base, l.Charge)
		l.Budget += prices[i] * r.room
	}
	if l.Prices == nil {
		l.Prices = map[string][]float64{}
	}
	l.Prices[site] = prices
}

// revise replaces a row's old price in charge by the lowest at which demand fits.
func (m *Market) revise(r row, old float64, base, charge []float64) float64 {
	low, high := 0.0, 0.0 // Above high, demand no longer responds.
	for i, b := range r.branch {
		charge[b] -= old * r.load[i]
		if m.Step[b] > 0 {
			free, slope := m.Wish[b]-m.Step[b]*charge[b], m.Step[b]*r.load[i]
			high = max(high, (free-base[b])/slope, (free-m.Top[b])/slope)
		}
	}
	fits := func(price float64) bool {
		used := 0.0
		for i, b := range r.branch {
			used += r.load[i] * m.demand(b, base, charge[b]+price*r.load[i])
		}
		return used <= r.room*(1+roundoff)
	}
	if fits(0) {
		return 0
	}
	for range bisections {
		if middle := (low + high) / 2; fits(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	for i, b := range r.branch {
		charge[b] += high * r.load[i]
	}
	return high
}

// auction is the asking side of a market.
type auction struct {
	Market
	base, worth []float64
	// splits say that a branch gets no more than its parent. They belong to no
	// site, so their prices are set here.
	splits      []row
	splitPrices []float64
}

func newAuction(f Forest, base, top, worth, start []float64) *auction {
	n := len(base)
	a := &auction{base: base, worth: worth, Market: Market{
		Wish: make([]float64, n), Step: make([]float64, n), Top: top,
		Ledger: Ledger{Charge: make([]float64, n)},
	}}
	below := slices.Clone(worth)
	for b, p := range slices.Backward(f.Parent) {
		if p != Trunk {
			below[p] += below[b]
			a.splits = append(a.splits, row{branch: []int{b, p}, load: []float64{1, -1}})
		}
		if below[b] > 0 {
			a.Step[b] = boldness * (top[b] - base[b]) / below[b]
		}
	}
	a.splitPrices = make([]float64, len(a.splits))
	a.stepFrom(start)
	return a
}

// stepFrom wishes for one step uphill from levels.
func (a *auction) stepFrom(levels []float64) {
	for b := range a.Wish {
		a.Wish[b] = levels[b] + a.Step[b]*a.worth[b]
	}
}

// accept takes the sites' prices, and returns the levels in demand.
func (a *auction) accept(l *Ledger) []float64 {
	a.Ledger = *l
	for i, r := range a.splits {
		a.splitPrices[i] = a.revise(r, a.splitPrices[i], a.base, a.Ledger.Charge)
	}
	levels := make([]float64, len(a.base))
	for b := range levels {
		levels[b] = a.demand(b, a.base, a.Ledger.Charge[b])
	}
	return levels
}

// ceiling bounds the score of all feasible levels. It holds for any prices,
// converged or not: nothing feasible pays more than the budget, and no branch
// can gain more than its worth beyond its charge.
func (a *auction) ceiling() float64 {
	gain := floats.SubTo(make([]float64, len(a.worth)), a.worth, a.Ledger.Charge)
	sum := a.Ledger.Budget
	for b, g := range gain {
		sum += max(g*a.base[b], g*a.Top[b])
	}
	return sum
}
