package route

import "slices"

// Wide is the number of hosts beyond which a stage's are not all worth looking at.
const Wide = 48

// Shortlist finds cheapest routes while prices stand still, without trying every host of a list that many stages share.
// Stages that have only that list can move together to a host that charges no more for anything, so the rest are left out.
type Shortlist struct {
	pricer     *Pricer
	unbeaten   map[*int][]int // by list
	candidates [][]int
	// Tried counts the hosts that were priced.
	Tried int
}

// Shortlist is valid until a price changes.
func (p *Pricer) Shortlist() *Shortlist { return &Shortlist{pricer: p, unbeaten: map[*int][]int{}} }

// Cheapest is Pricer.Cheapest with no effort.
func (l *Shortlist) Cheapest(t *Tree, hosts []int) float64 {
	var long []int
	for s := range t.Stages {
		if stage := &t.Stages[s]; len(stage.Hosts) > max(Wide, len(long)) && stage.plain() {
			long = stage.Hosts
		}
	}
	short := l.shorten(t, long)
	l.candidates = l.candidates[:0]
	for s := range t.Stages {
		among := t.Stages[s].Hosts
		if t.Stages[s].has(long) {
			among = short
		}
		l.candidates = append(l.candidates, among)
		l.Tried += len(among)
	}
	return l.pricer.Among(t, l.candidates, hosts)
}

func (s *Stage) plain() bool { return s.Core == 0 && s.Keyed == nil }

func (s *Stage) has(list []int) bool { return list != nil && &s.Hosts[0] == &list[0] && s.plain() }

// shorten keeps the hosts that no other beats, and those where a stage with another list may be.
func (l *Shortlist) shorten(t *Tree, long []int) []int {
	if long == nil {
		return nil
	}
	short := []int{t.Ingress}
	for s := range t.Stages {
		switch stage := &t.Stages[s]; {
		case stage.Keyed != nil:
			short = append(short, stage.Keyed.Home)
		case stage.has(long):
		case len(stage.Hosts) > Wide:
			return long
		default:
			short = append(short, stage.Hosts...)
		}
	}
	short = slices.DeleteFunc(short, func(h int) bool {
		_, listed := slices.BinarySearch(long, h)
		return !listed
	})
	if l.unbeaten[&long[0]] == nil {
		l.unbeaten[&long[0]] = l.findUnbeaten(long)
	}
	short = append(short, l.unbeaten[&long[0]]...)
	slices.Sort(short)
	return slices.Compact(short)
}

func (l *Shortlist) findUnbeaten(hosts []int) (unbeaten []int) {
	type offer struct {
		host int
		rates
	}
	beats := func(a, b offer) bool { return a.cpu <= b.cpu && a.in <= b.in && a.out <= b.out }
	var front []offer
	for _, h := range hosts {
		next := offer{h, l.pricer.ratesOf(h)}
		if !slices.ContainsFunc(front, func(o offer) bool { return beats(o, next) }) {
			front = append(slices.DeleteFunc(front, func(o offer) bool { return beats(next, o) }), next)
		}
	}
	for _, o := range front {
		unbeaten = append(unbeaten, o.host)
	}
	l.Tried += len(hosts)
	return unbeaten
}
