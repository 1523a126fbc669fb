package spec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/operators/classify"
)

// Shed is an application's consent to load shedding.
type Shed struct {
	Latency  strict.Duration `json:"latency" strict:"required" doc:"The target for the mean time from ingress to sink."`
	Weight   float64         `json:"weight" doc:"The worth of one input record that is kept. Default 1."`
	MinShare float64         `json:"min_share" doc:"The fraction of the input that other applications may not crowd out. Default 0.01."`
	Protect  string          `json:"protect,omitempty" doc:"A condition on the input. Records that meet it are shed last, and only if they alone do not fit."`
	By       []string        `json:"by,omitempty" strict:"oneOrList" doc:"Fields of the input. Rare values keep all their records, and frequent ones share what is left."`
}

// SetDefaults implements [strict.Defaulter].
func (s *Shed) SetDefaults() { *s = Shed{Weight: 1, MinShare: 0.01} }

// Validate implements [strict.Validator].
func (s *Shed) Validate() error {
	switch {
	case s.Latency <= 0:
		return strict.At("latency", errors.New("latency must be above 0"))
	case s.MinShare < 0 || s.MinShare > 1:
		return strict.At("min_share", errors.New("min_share is a fraction from 0 to 1"))
	}
	_, err := classify.New(classify.Rule{Protect: s.Protect, By: s.By})
	if wrong, ok := errors.AsType[*classify.Error](err); ok {
		return strict.At(wrong.Key, err)
	}
	return checkWeight(s.Weight)
}

// RuleOf returns how the ingress of an application that may shed sorts its records.
func RuleOf(d *deployment.Deployment) classify.Rule {
	rule := classify.Rule{Protect: d.Shed.Protect, By: d.Shed.By}
	if after := d.AfterJoin(); after > 0 {
		rule.Join = d.Steps[d.Steps[after].Parent].Config
	}
	return rule
}

// checkShedJoin refuses to shed before a join unless the ingress can keep both sides of a key together.
func checkShedJoin(d *deployment.Deployment) error {
	after := d.AfterJoin()
	if d.Shed == nil || after == 0 {
		return nil
	}
	join := d.Steps[d.Steps[after].Parent]
	refuse := func(format string, args ...any) error {
		return d.At(join, fmt.Errorf("with `shed`, records are kept or dropped by the join's key as they are read, so "+format, args...))
	}
	if len(d.Shed.By) > 0 {
		return refuse("`shed` cannot also have `by`")
	}
	if slices.ContainsFunc(d.Steps[after:], deployment.Step.Joins) || d.Steps[after].Parent > 1 && d.Steps[d.Steps[after].Parent-2].Joins() {
		return refuse("there can be only one join")
	}
	for _, i := range d.Path(d.Steps[after].Parent) {
		if s := d.Steps[i]; s.Builtin && !slices.Contains([]string{"join", "filter", "spin"}, s.Offered) {
			return refuse("%s cannot come before it; give `key` as an expression, and put %[1]s after the join", s.Offered)
		}
	}
	return nil
}
