package deployment

import (
	"slices"
	"strings"
	"time"
)

// Shed is the consent to shed records.
type Shed struct {
	Latency  time.Duration `json:"latency"`
	MinShare float64       `json:"min_share"`
	// Protect is a condition, and By are fields or expressions.
	Protect string   `json:"protect,omitempty"`
	By      []string `json:"by,omitempty"`
}

// ReadsMetadata reports whether sorting records may need more than their bytes.
func (s *Shed) ReadsMetadata() bool {
	return s != nil && strings.Contains(strings.ToLower(s.Protect+strings.Join(s.By, " ")), "meta")
}

// Joins reports whether the step is a part of the built-in join.
func (s Step) Joins() bool { return s.Builtin && s.Offered == "join" }

// AfterJoin returns the first step that takes the pairs of a join, or 0 if there is none.
func (d *Deployment) AfterJoin() int {
	return max(0, slices.IndexFunc(d.Steps, func(s Step) bool { return s.Parent >= 0 && d.Steps[s.Parent].Joins() && !s.Joins() }))
}

// Sorts reports whether the ingress must look into records to choose which to shed.
func (d *Deployment) Sorts() bool {
	return d.Shed != nil && (d.Shed.Protect != "" || len(d.Shed.By) > 0 || d.AfterJoin() > 0)
}
