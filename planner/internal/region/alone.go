package region

// Alone returns the highest rate of application q with the cluster to itself.
func (s *Space) Alone(q int) (float64, error) {
	only, ray := s.Only(q), Ray{Slope: []float64{1}}
	solver := NewSolver(only, nil, nil)
	reach, err := solver.Push(ray)
	if point := solver.settle(solver.program, reach); only.Overfull(point.Routing) {
		reach = only.Housed(point, ray).Reach
	}
	return reach, err
}
