package deployment

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Fate says what has become of a stage of old that no step of d continues. It comes after Inherit.
func (d *Deployment) Fate(old *Deployment, stage int) string {
	was := old.Steps[stage]
	now, found := d.successor(old, stage)
	switch {
	case !found:
		return "it was removed"
	case was.Keyed != nil && now.Keyed == nil:
		return "its new module is not keyed"
	case was.Keyed == nil && now.Keyed != nil && !now.Builtin:
		return "its new module is keyed, which the old one was not"
	case was.Keyed != nil && !slices.Equal(was.Keyed.Key, now.Keyed.Key):
		return "its key changed from " + was.Keyed.describe() + " to " + now.Keyed.describe()
	}
	var changes []string
	if now.Module != was.Module && !now.Builtin {
		changes = append(changes, "its module")
	}
	if !same(now.Config, was.Config) {
		changes = append(changes, "its config"+changedMembers(was.Config, now.Config))
	}
	for _, name := range differing(was.Files, now.Files) {
		changes = append(changes, "its file "+name)
	}
	if len(changes) == 0 || was.Keyed != nil {
		return "it now has another input and other sinks"
	}
	return strings.Join(changes, " and ") + " changed"
}

// successor finds the new stage that stands in place of one of old's: by its name, its module, or else its position.
func (d *Deployment) successor(old *Deployment, stage int) (Step, bool) {
	was, taken := old.Steps[stage], old.IDs()
	for _, alike := range []func(int, Step) bool{
		func(i int, s Step) bool { return s.Service == was.Service && i == stage },
		func(_ int, s Step) bool { return s.Service == was.Service },
		func(_ int, s Step) bool { return !s.Builtin && s.Module == was.Module },
		func(i int, s Step) bool { return !s.Builtin && !was.Builtin && s.Stateful && i == stage },
	} {
		for i, s := range d.Steps {
			if s.Sink == nil && !slices.Contains(taken, s.ID) && alike(i, s) {
				return s, true
			}
		}
	}
	return Step{}, false
}

// changedMembers names, in brackets, the keys in which two configs differ, if they are objects.
func changedMembers(before, after json.RawMessage) string {
	var was, now map[string]json.RawMessage
	if json.Unmarshal(canonical(before), &was) != nil || json.Unmarshal(canonical(after), &now) != nil {
		return ""
	}
	return " (" + cmp.Or(strings.Join(differing(was, now), ", "), "the order of its keys") + ")"
}

func differing[V any](was, now map[string]V) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return same(was[name], now[name]) })
}

func (k *Keyed) describe() string {
	if len(k.Key) == 0 {
		return "none"
	}
	return "[" + strings.Join(k.Key, ", ") + "]"
}

// expires reports whether s would measure its ttl by the clock from the event times that was has stored.
func (s Step) expires(was Step) bool {
	return s.Keyed != nil && s.Keyed.TTL > 0 && !s.Keyed.EventTime() && was.Keyed.EventTime()
}
