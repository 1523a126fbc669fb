package deployment

import (
	"slices"

	"github.com/weir/weir/sdk/field"
)

// Start is how a generation began. Its revisions keep it.
type Start struct {
	// Restart is a token of its own if the user asked to start over, and brokers have to be rewound.
	Restart string `json:"restart,omitempty"`
	// KeepOld says that the files that its sinks replace could not be made again.
	KeepOld bool `json:"keep_old,omitempty"`
	// Inputs is a digest of the names, sizes and times of its input files.
	Inputs string `json:"inputs,omitempty"`
	// Folder has its checkpoints and spools, if its host has no data folder.
	Folder string `json:"folder,omitempty"`
}

// Lasting reports whether a source's position outlives a run, as a broker's and an HTTP sender's do.
func (d *Deployment) Lasting() bool {
	return slices.ContainsFunc(d.Sources, func(s Source) bool { return s.Kind != File && s.Kind != Stream })
}

// Repeatable reports whether the input is files with an end, so that running again gives the same output.
func (d *Deployment) Repeatable() bool {
	return d.Attached == nil && !slices.ContainsFunc(d.Sources, func(s Source) bool { return s.Kind != File || s.Endless })
}

// Lineage is the same for a sink in every run of the application over the same sources.
func (d *Deployment) Lineage(sink int) string {
	parts := []string{d.Name, d.Steps[sink].ID}
	for _, source := range d.Sources {
		parts = append(parts, source.Place)
	}
	return string(canonical(parts))
}

// Sets reports whether a step is a built-in whose config has a key.
func (s Step) Sets(key string) bool { return s.Builtin && field.Get(s.Config, key).Kind() > field.Null }

// MayBePartial reports whether the rows that reach a step may be marked partial, other than by a stop that cuts a finite input short.
func (d *Deployment) MayBePartial(step int, finite bool) bool {
	return slices.ContainsFunc(d.Path(step), func(i int) bool {
		above := d.Steps[i]
		waits := above.Sets("window") || above.Sets("gap") || above.Sets("kind") && field.Get(above.Config, "kind").Is("left")
		return above.Sets("emit") || waits && !finite
	})
}
