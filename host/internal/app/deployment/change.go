package deployment

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/provenance"
)

// KeepBuiltins pins each unchanged built-in that holds state to the modules that it
// already runs, so that deploying with another release of Weir discards none.
func (d *Deployment) KeepBuiltins(old *Deployment) {
	for i := range d.Steps {
		step := &d.Steps[i]
		for _, was := range old.Steps {
			if step.Builtin && was.Builtin && step.Service == was.Service && same(step.Config, was.Config) && old.HoldsState(was) {
				step.Module = was.Module
			}
		}
	}
	// A top that is not keyed reads its records itself.
	for i := len(d.Steps) - 1; i >= 0; i-- {
		if step := d.Steps[i]; step.Service == "top.keys" && old.HoldsState(step) {
			d.remove(i)
		}
	}
}

// remove takes out a stage, whose parent then feeds what it did.
func (d *Deployment) remove(stage int) {
	parent := d.Steps[stage].Parent
	d.Steps = slices.Delete(d.Steps, stage, stage+1)
	for i := range d.Steps {
		switch step := &d.Steps[i]; {
		case step.Parent == stage:
			step.Parent = parent
		case step.Parent > stage:
			step.Parent--
		}
	}
}

// HoldsState reports whether any stage of a built-in's service has state that is tied to its module. Its stages talk
// to each other in a format of their own, so they take a new module together or not at all.
func (d *Deployment) HoldsState(builtin Step) bool {
	return slices.ContainsFunc(d.Steps, func(s Step) bool {
		return s.Builtin && s.Stateful && s.Keyed == nil && s.Offered == builtin.Offered && same(s.Config, builtin.Config)
	})
}

// SameSources reports whether each source of d can go on from the position of old's.
func (d *Deployment) SameSources(old *Deployment) bool {
	return (d.Order == nil) == (old.Order == nil) && slices.EqualFunc(d.Sources, old.Sources, func(a, b Source) bool { return a.Place == b.Place })
}

// SameInput reports whether d can go on reading where old stopped.
func (d *Deployment) SameInput(old *Deployment) bool {
	return d.SameSources(old) && slices.Equal(d.Ingresses, old.Ingresses)
}

// Discards says what state of old would be lost by changing it to d, or "" if none would. It comes after Inherit.
func (d *Deployment) Discards(old *Deployment) string {
	if !d.SameInput(old) {
		return "the source changed, so the application would start again"
	}
	ids := d.IDs()
	for i, was := range old.Steps {
		switch {
		case slices.Contains(ids, was.ID):
			if d.Steps[slices.Index(ids, was.ID)].expires(was) {
				return old.Describe(i) + " would follow the clock in place of event time, by which its ttl may forget every key at once"
			}
		case was.Stateful:
			return old.Describe(i) + " holds state, and " + d.Fate(old, i)
		case slices.ContainsFunc(d.Steps, was.sharesFile):
			return fmt.Sprintf("the format of %s changed, so the file would be written anew", old.Describe(i))
		}
	}
	return ""
}

func (s Step) sharesFile(other Step) bool {
	return s.Sink != nil && other.Sink != nil && s.Sink.Path != "" && s.Sink.Path == other.Sink.Path
}

// Equal reports whether d does the same as old, wherever it was read from and whichever release built its built-ins.
func (d *Deployment) Equal(old *Deployment) bool {
	bare := func(d Deployment) Deployment {
		d.File = ""
		d.Generation = 0
		d.Revision = 0
		d.Stored = false
		d.Custody = Custody{}
		d.Endings = nil
		d.Paused = false
		d.Number = 0
		d.Start = Start{}
		d.SinkIDs = nil
		d.Secret = ""
		d.Steps = slices.Clone(d.Steps)
		for i := range d.Steps {
			d.Steps[i].Line = 0
			d.Steps[i].ID = ""
			d.Steps[i].Needs = provenance.Needs{}
			if d.Steps[i].Builtin {
				d.Steps[i].Module = ""
			}
		}
		return d
	}
	return same(bare(*d), bare(*old))
}

func same[T any](a, b T) bool { return bytes.Equal(canonical(a), canonical(b)) }

// canonical returns compact JSON. Deployments travel as JSON, so their parts always encode.
func canonical[T any](v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		return []byte(err.Error())
	}
	return text
}
