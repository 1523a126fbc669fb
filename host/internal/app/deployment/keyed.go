package deployment

import (
	"slices"
	"time"
)

// Keyed says how a keyed stage's records get their keys and times.
type Keyed struct {
	// Key has the fields whose values make a record's key.
	Key []string `json:"key,omitempty"`
	// Time is the field that has a record's event time.
	Time string `json:"time,omitempty"`
	// TimeLayout and TimeZone say how to read it.
	TimeLayout string        `json:"time_layout,omitempty"`
	TimeZone   string        `json:"time_zone,omitempty"`
	TTL        time.Duration `json:"ttl,omitempty"`
	// Enveloped says that the stage before has given each record its key and time, as a built-in's first does.
	Enveloped bool `json:"enveloped,omitempty"`
	// Rules are those that the module asked for as it started, if it did.
	Rules *TimeRules `json:"rules,omitempty"`
}

// TimeRules say how event time advances, as docs/abi.md does.
type TimeRules struct {
	Jump        int64 `json:"jump"`
	Skew        int64 `json:"skew"`
	Idle        int64 `json:"idle"`
	Lateness    int64 `json:"lateness,omitempty"`
	FollowClock bool  `json:"follow_clock,omitempty"`
}

// EventTime reports whether the stage's time comes from its records, not the clock.
func (k *Keyed) EventTime() bool { return k.Time != "" || k.Enveloped && k.Rules != nil }

// Upgrades returns, by the index of each keyed stage that is to load its state
// with other code, settings or memory, the stage of old that it continues. It comes after Inherit.
func (d *Deployment) Upgrades(old *Deployment) map[int]Step {
	upgrades, ids := map[int]Step{}, old.IDs()
	for i, step := range d.Steps {
		if at := slices.Index(ids, step.ID); at >= 0 && step.Keyed != nil {
			if was := old.Steps[at]; was.identity() != step.identity() || was.Memory != step.Memory {
				upgrades[i] = was
			}
		}
	}
	return upgrades
}

// HasKeyedModule reports whether a stage that is no built-in is keyed.
func (d *Deployment) HasKeyedModule() bool {
	return slices.ContainsFunc(d.Steps, func(s Step) bool { return s.Keyed != nil && !s.Builtin })
}
