package region

import "math"

// mostCorners bounds the work on a section. Leaving corners out only makes the polygon smaller.
const mostCorners = 64

// Section returns the corners of the feasible region of a pair of applications,
// from the second's axis to the first's, while the others stay at t on the ray of the last Push.
func (s *Solver) Section(t float64, pair [2]int) ([][2]float64, error) {
	p := s.hold(s.program.clone(), t)
	top, err := p.farthest(pair, [2]float64{0, 1})
	if err != nil {
		return nil, err
	}
	right, err := p.farthest(pair, [2]float64{1, 0})
	if err != nil {
		return nil, err
	}
	corners := [][2]float64{{0, top[1]}, {right[0], 0}}
	// Each side is pushed along its normal: it is a facet, or it yields a corner between its ends.
	for i := 0; i+1 < len(corners) && len(corners) < mostCorners; {
		a, b := corners[i], corners[i+1]
		normal := [2]float64{max(0, a[1]-b[1]), max(0, b[0]-a[0])}
		c, err := p.farthest(pair, normal)
		if err != nil {
			return nil, err
		}
		if normal[0]*(c[0]-a[0])+normal[1]*(c[1]-a[1]) <= 1e-7*right[0]*top[1] || right[0]*top[1] == 0 {
			i++
			continue
		}
		corners = append(corners[:i+1], append([][2]float64{c}, corners[i+1:]...)...)
	}
	return corners, nil
}

// farthest maximises a weighted sum of the rates of a pair of applications.
func (p *program) farthest(pair [2]int, weights [2]float64) (rates [2]float64, err error) {
	scale := math.SmallestNonzeroFloat32
	for i, q := range pair {
		scale = max(scale, weights[i]*p.space.Apps[q].Unit)
	}
	for i, q := range pair {
		p.worth[q] = weights[i] / scale
	}
	p.reprice()
	err = p.optimize()
	flows := p.flows()
	return [2]float64{total(flows[pair[0]]), total(flows[pair[1]])}, err
}
