package deployment

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// IDs returns each step's ID.
func (d *Deployment) IDs() []string {
	ids := make([]string, len(d.Steps))
	for i, step := range d.Steps {
		ids[i] = step.ID
	}
	return ids
}

// Inherit gives each step its ID: that of the step of old which it continues, or else a new one. old may be nil.
func (d *Deployment) Inherit(old *Deployment) {
	if old == nil {
		old = &Deployment{}
	}
	d.nameSinks(old)
	for _, step := range d.stages(Step.identity) {
		d.Steps[step.index].ID = ""
	}
	// A keyed stage's state outlasts its code, so it continues the stage that is most like it.
	for _, identity := range []func(Step) string{Step.identity, Step.keyedService, Step.keyedState} {
		d.inherit(old, identity)
	}
	for i, step := range d.Steps {
		if step.ID == "" {
			d.StartAfresh(i, old)
		}
	}
}

// StartAfresh makes a stage one that continues none of old's.
func (d *Deployment) StartAfresh(stage int, old *Deployment) {
	d.Steps[stage].ID = fmt.Sprintf("stage %d after revision %d", stage, old.Revision)
}

// inherit pairs the stages that are left and have the same identity.
func (d *Deployment) inherit(old *Deployment, identity func(Step) string) {
	taken := d.IDs()
	now := slices.DeleteFunc(d.stages(identity), func(s stage) bool { return taken[s.index] != "" })
	was := slices.DeleteFunc(old.stages(identity), func(s stage) bool { return slices.Contains(taken, old.Steps[s.index].ID) })
	// Alike stages in several branches are told apart by what feeds them and where they lead.
	for _, continues := range []func(a, b stage) bool{
		func(a, b stage) bool { return a.sameInput(b) && a.sharesSink(b) },
		stage.sameInput,
		stage.sharesSink,
		func(a, b stage) bool { return a.unique && b.unique },
	} {
		now = slices.DeleteFunc(now, func(s stage) bool {
			i := slices.IndexFunc(was, func(w stage) bool { return w.identity == s.identity && continues(s, w) })
			if i >= 0 {
				d.Steps[s.index].ID = old.Steps[was[i].index].ID
				was = slices.Delete(was, i, i+1)
			}
			return i >= 0
		})
	}
}

// nameSinks gives each sink an ID that does not depend on whether old has that sink,
// so that undoing a change that failed finds the sink's mark again.
func (d *Deployment) nameSinks(old *Deployment) {
	d.SinkIDs = map[string]string{}
	maps.Copy(d.SinkIDs, old.SinkIDs)
	for i, id := range old.freshSinkIDs() {
		if given := old.Steps[i].ID; given != id {
			d.SinkIDs[id] = given
		}
	}
	for i, id := range d.freshSinkIDs() {
		d.Steps[i].ID = cmp.Or(d.SinkIDs[id], id)
	}
}

// freshSinkIDs returns, by step, the IDs that the sinks of a new application get.
func (d *Deployment) freshSinkIDs() map[int]string {
	ids, twins := map[int]string{}, map[string]int{}
	for _, i := range d.Sinks() {
		what := d.Steps[i].identity()
		digest := sha256.Sum256([]byte(what))
		ids[i] = fmt.Sprintf("sink %x #%d", digest[:8], twins[what])
		twins[what]++
	}
	return ids
}

// identity is the same for steps that do the same.
func (s Step) identity() string {
	switch {
	case s.Sink != nil:
		return fmt.Sprintf("sink %s %s", s.Sink.Place, s.Sink.Encoding)
	case s.Keyed != nil:
		return fmt.Sprintf("%s %s %s", s.keyedService(), s.Module, s.Settings())
	case s.Builtin && !s.Stateful:
		return fmt.Sprintf("built-in %s %s", s.Service, s.Settings())
	case s.Stateful:
		return fmt.Sprintf("%s %s", s.Module, s.Settings())
	}
	return fmt.Sprintf("%s %s %s", s.Service, s.Module, s.Settings())
}

// keyedService is as keyedState, for stages that also have one name.
func (s Step) keyedService() string {
	if s.Keyed == nil {
		return s.identity()
	}
	return s.keyedState() + " " + s.Service
}

// keyedState is the same for keyed stages of which one may load the other's state. For other steps it is their identity.
func (s Step) keyedState() string {
	switch {
	case s.Keyed == nil:
		return s.identity()
	case s.Builtin:
		return "keyed built-in " + s.Service
	}
	return fmt.Sprintf("keyed %q", s.Keyed.Key)
}

// stage is a stage's place in its application.
type stage struct {
	index    int
	identity string
	unique   bool
	// above has the identities of the stages that lead to it, and sinks the IDs of those that it leads to.
	above, sinks []string
}

func (s stage) sameInput(other stage) bool { return slices.Equal(s.above, other.above) }

func (s stage) sharesSink(other stage) bool {
	return slices.ContainsFunc(s.sinks, func(id string) bool { return slices.Contains(other.sinks, id) })
}

func (d *Deployment) stages(identity func(Step) string) []stage {
	all, alike := make([]stage, len(d.Steps)), map[string]int{}
	for i, step := range d.Steps {
		all[i] = stage{index: i, identity: identity(step)}
		alike[all[i].identity]++
		for _, above := range d.Path(i)[1:] {
			all[i].above = append(all[i].above, all[above].identity)
			if step.Sink != nil {
				all[above].sinks = append(all[above].sinks, step.ID)
			}
		}
	}
	for i := range all {
		all[i].unique = alike[all[i].identity] == 1
	}
	return slices.DeleteFunc(all, func(s stage) bool { return d.Steps[s.index].Sink != nil })
}
