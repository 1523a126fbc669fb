package scenario

import (
	"bytes"
	"encoding/json"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

// Limits reads a cluster's cost table as a scenario, and returns the highest rate of each of its applications.
func Limits(services status.Services) (*planner.Problem, []float64, error) {
	text, err := json.Marshal(services)
	if err != nil {
		return nil, nil, err
	}
	problem, err := Read("the cost table", bytes.NewReader(text))
	if err != nil {
		return nil, nil, err
	}
	limits, err := planner.MaxRates(problem)
	return problem, limits, err
}
