package planner

// Shift is the largest fraction of any stage's records that one host gains when routes change.
func Shift(before, after []Route) (most float64) {
	type component struct {
		stage int
		host  string
	}
	gain := map[component]float64{}
	add := func(routes []Route, sign float64) {
		for _, route := range routes {
			for stage, host := range route.Hosts {
				gain[component{stage, host}] += sign * route.Share
			}
		}
	}
	add(after, 1)
	add(before, -1)
	for _, share := range gain {
		most = max(most, share)
	}
	return most
}
