package catalog

import (
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
)

// End says how the flow in a seat ended.
type End struct {
	Seat   Seat              `json:"seat"`
	Ending deployment.Ending `json:"ending"`
}

func (s *State) end(e End) {
	if s.Holds(e.Seat) {
		ended := *s.Apps[e.Seat.App]
		ended.Endings = append(withoutEnding(ended.Endings, e.Seat.Shard), e.Ending)
		s.Apps[ended.Name] = &ended
	}
}

func withoutEnding(endings []deployment.Ending, shard int) []deployment.Ending {
	return slices.DeleteFunc(slices.Clone(endings), func(e deployment.Ending) bool { return e.Shard == shard })
}
