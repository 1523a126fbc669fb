package deployment

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// KeepBuiltins pins each unchanged built-in stage to the module that it already
// runs, so that deploying with another release of Weir discards no state.
func (d *Deployment) KeepBuiltins(old *Deployment) {
	for i := range d.Steps {
		step := &d.Steps[i]
		for _, was := range old.Steps {
			if step.Builtin && was.Builtin && step.Service == was.Service && same(step.Config, was.Config) {
				step.Module = was.Module
			}
		}
	}
}

// SameSources reports whether d has the sources of old.
func (d *Deployment) SameSources(old *Deployment) bool { return same(d.Sources, old.Sources) }

// SameInput reports whether d can go on reading where old stopped.
func (d *Deployment) SameInput(old *Deployment) bool {
	return d.SameSources(old) && slices.Equal(d.Ingresses, old.Ingresses)
}

// Discards says what state of old would be lost by changing it to d, or "" if none would. It comes after Inherit.
func (d *Deployment) Discards(old *Deployment) string {
	if !d.SameInput(old) {
		return "the source changed, so it would be read from its start and file sinks written anew"
	}
	keys := d.Keys()
	for i, was := range old.Steps {
		switch {
		case slices.Contains(keys, was.Key):
		case was.Stateful:
			return fmt.Sprintf("%s is stateful, and its module or config changed or it was removed", old.Describe(i))
		case slices.ContainsFunc(d.Steps, was.sharesFile):
			return fmt.Sprintf("the format of %s changed, so the file would be written anew", old.Describe(i))
		}
	}
	return ""
}

func (s Step) sharesFile(other Step) bool {
	return s.Sink != nil && other.Sink != nil && s.Sink.Path() != "" && s.Sink.Path() == other.Sink.Path() && slices.Equal(s.Hosts, other.Hosts)
}

// Equal reports whether d does the same as old, wherever it was read from.
func (d *Deployment) Equal(old *Deployment) bool {
	bare := func(d Deployment) Deployment {
		d.File, d.Generation, d.Revision, d.Stored, d.Steps = "", 0, 0, false, slices.Clone(d.Steps)
		for i := range d.Steps {
			d.Steps[i].Line, d.Steps[i].Key = 0, ""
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
