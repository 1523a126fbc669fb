package region

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/planner/internal/route"
)

// drawn is how many hosts of a wide stage one search tries at random.
const drawn = 4

// scout finds a cheap route in a time that does not grow with the cluster. For a stage with many hosts it tries
// a few at random, those of the route to be relieved, and those that its neighbours try, so that they can stay together.
type scout struct {
	pricer *route.Pricer
	random *rand.Rand

	candidates, sampled [][]int
	hosts, pool         []int
	use                 route.Use
	// members has a bit for each host of a wide list.
	members map[*int][]uint64
}

func newScout(net *route.Network) *scout {
	return &scout{pricer: route.NewPricer(net), random: rand.New(rand.NewPCG(1, 1)), members: map[*int][]uint64{}}
}

// find returns a route that lasts until the next call, how many hosts it tried, and whether those were all.
func (s *scout) find(t *route.Tree, near []int) (hosts []int, tried int, thorough bool) {
	n := len(t.Stages)
	s.hosts = slices.Grow(s.hosts[:0], n)[:n]
	s.candidates = s.candidates[:0]
	for len(s.sampled) < n {
		s.sampled = append(s.sampled, nil)
	}
	thorough = true
	for i := range t.Stages {
		among := t.Stages[i].Hosts
		if len(among) > route.Wide {
			among = s.sample(t, i, near)
			thorough = false
		}
		s.candidates = append(s.candidates, among)
		tried += len(among)
	}
	s.pricer.Among(t, s.candidates, s.hosts)
	return s.hosts, tried, thorough
}

func (s *scout) sample(t *route.Tree, i int, near []int) []int {
	stage := &t.Stages[i]
	s.pool = append(s.pool[:0], t.Ingress, near[i])
	if i+1 < len(near) {
		s.pool = append(s.pool, near[i+1])
	}
	if stage.Keyed != nil {
		s.pool = append(s.pool, stage.Keyed.Home)
	}
	sample := s.sampled[i][:0]
	if p := stage.Parent; p != route.None && &t.Stages[p].Hosts[0] == &stage.Hosts[0] {
		sample = append(sample, s.candidates[p]...)
	} else {
		if p != route.None {
			above := s.candidates[p]
			s.pool = append(append(s.pool, near[p]), above[max(0, len(above)-2*drawn):]...)
		}
		for range drawn {
			if h := stage.Hosts[s.random.IntN(len(stage.Hosts))]; !slices.Contains(sample, h) {
				sample = append(sample, h)
			}
		}
	}
	members := s.membersOf(stage.Hosts)
	for _, h := range s.pool {
		if h != route.None && h/64 < len(members) && members[h/64]&(1<<(h%64)) != 0 && !slices.Contains(sample, h) {
			sample = append(sample, h)
		}
	}
	s.sampled[i] = sample
	return sample
}

func (s *scout) membersOf(hosts []int) []uint64 {
	members := s.members[&hosts[0]]
	if members == nil {
		members = make([]uint64, hosts[len(hosts)-1]/64+1)
		for _, h := range hosts {
			members[h/64] |= 1 << (h % 64)
		}
		s.members[&hosts[0]] = members
	}
	return members
}

// A first route meets prices that fall by exp(firstFitSharpness) from the fullest resource to an idle one.
// They are all set anew when the fullest has grown by the factor fuller.
const firstFitSharpness, fuller = 8, 1.1

// firstFit places applications one after another.
type firstFit struct {
	*scout
	space   *Space
	load    []float64
	fullest float64
}

func newFirstFit(s *Space, load []float64) *firstFit {
	f := &firstFit{scout: newScout(s.Net), space: s, load: load}
	f.reprice()
	return f
}

func (f *firstFit) reprice() {
	f.fullest = max(math.SmallestNonzeroFloat32, slices.Max(f.load))
	for r := range f.load {
		f.setPrice(r)
	}
}

func (f *firstFit) setPrice(r int) {
	f.pricer.SetPrice(r, math.Exp(firstFitSharpness*(f.load[r]/f.fullest-1)))
}

func (f *firstFit) place(q int, rate float64) *Path {
	app := &f.space.Apps[q]
	hosts, _, _ := f.find(&app.Tree, app.Lightest.Hosts)
	path := f.space.Path(q, slices.Clone(hosts))
	addLoad(f.load, []Flow{{path, 1}}, rate)
	for _, e := range path.Use {
		if f.load[e.Row] > fuller*f.fullest {
			f.reprice()
		}
		f.setPrice(e.Row)
	}
	return path
}
