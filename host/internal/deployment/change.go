package deployment

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
)

// Keys identifies each step across revisions. A checkpoint files a step's
// snapshot, mark and counts under its key, so they follow the step when others
// are added or removed round it.
func (d *Deployment) Keys() []string {
	keys := make([]string, len(d.Steps))
	seen := map[string]int{}
	for i, step := range d.Steps {
		key := "stage " + step.Service
		switch {
		case step.Sink != nil:
			key = fmt.Sprintf("sink %s on %v", step.Sink, step.Hosts)
		case step.Stateful:
			key = fmt.Sprintf("state %s %x", step.Module, sha256.Sum256(canonical(step.Config)))
		}
		keys[i] = fmt.Sprintf("%s #%d", key, seen[key])
		seen[key]++
	}
	return keys
}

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

// SameInput reports whether d can go on reading where old stopped.
func (d *Deployment) SameInput(old *Deployment) bool {
	return same(d.Sources, old.Sources) && slices.Equal(d.Ingresses, old.Ingresses)
}

// Discards says what state of old would be lost by changing it to d, or "" if none would.
func (d *Deployment) Discards(old *Deployment) string {
	if !d.SameInput(old) {
		return "the source changed, so it would be read from its start and file sinks written anew"
	}
	keys := d.Keys()
	for i, key := range old.Keys() {
		if old.Steps[i].Stateful && !slices.Contains(keys, key) {
			return fmt.Sprintf("%s is stateful, and its module or config changed or it was removed", old.Describe(i))
		}
	}
	return ""
}

// Equal reports whether d does the same as old, wherever it was read from.
func (d *Deployment) Equal(old *Deployment) bool {
	bare := func(d Deployment) Deployment {
		d.File, d.Generation, d.Revision, d.Steps = "", 0, 0, slices.Clone(d.Steps)
		for i := range d.Steps {
			d.Steps[i].Line = 0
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
