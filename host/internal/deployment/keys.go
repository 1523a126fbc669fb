package deployment

import (
	"fmt"
	"slices"
)

// Keys returns each step's Key.
func (d *Deployment) Keys() []string {
	keys := make([]string, len(d.Steps))
	for i, step := range d.Steps {
		keys[i] = step.Key
	}
	return keys
}

// Inherit gives each step its key: that of the step of old which it continues, or else a new one. old may be nil.
func (d *Deployment) Inherit(old *Deployment) {
	if old == nil {
		old = &Deployment{}
	}
	// A sink's key does not depend on old, so that undoing a change that failed finds the sink's mark again.
	twins := map[string]int{}
	for i := range d.Steps {
		step := &d.Steps[i]
		if step.Key = ""; step.Sink != nil {
			what := step.identity()
			step.Key = fmt.Sprintf("%s #%d", what, twins[what])
			twins[what]++
		}
	}
	now, was := d.stages(), old.stages()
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
				d.Steps[s.index].Key = old.Steps[was[i].index].Key
				was = slices.Delete(was, i, i+1)
			}
			return i >= 0
		})
	}
	for _, s := range now {
		d.Steps[s.index].Key = fmt.Sprintf("stage %d after revision %d", s.index, old.Revision)
	}
}

// identity is the same for steps that do the same.
func (s Step) identity() string {
	switch {
	case s.Sink != nil:
		return fmt.Sprintf("sink %s on %v as %s", s.Sink, s.Hosts, s.Sink.Encoding())
	case s.Stateful:
		return fmt.Sprintf("%s %s", s.Module, canonical(s.Config))
	}
	return fmt.Sprintf("%s %s %s", s.Service, s.Module, canonical(s.Config))
}

// stage is a stage's place in its application.
type stage struct {
	index    int
	identity string
	unique   bool
	// above has the identities of the stages that lead to it, and sinks the keys of those that it leads to.
	above, sinks []string
}

func (s stage) sameInput(other stage) bool { return slices.Equal(s.above, other.above) }

func (s stage) sharesSink(other stage) bool {
	return slices.ContainsFunc(s.sinks, func(key string) bool { return slices.Contains(other.sinks, key) })
}

func (d *Deployment) stages() []stage {
	all, alike := make([]stage, len(d.Steps)), map[string]int{}
	for i, step := range d.Steps {
		all[i] = stage{index: i, identity: step.identity()}
		alike[all[i].identity]++
		for _, above := range d.Path(i)[1:] {
			all[i].above = append(all[i].above, all[above].identity)
			if step.Sink != nil {
				all[above].sinks = append(all[above].sinks, step.Key)
			}
		}
	}
	for i := range all {
		all[i].unique = alike[all[i].identity] == 1
	}
	return slices.DeleteFunc(all, func(s stage) bool { return d.Steps[s.index].Sink != nil })
}
