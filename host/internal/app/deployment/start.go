package deployment

import (
	"encoding/json"
	"slices"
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
	return !slices.ContainsFunc(d.Sources, func(s Source) bool { return s.Kind != File || s.Endless })
}

// Lineage is the same for a sink in every run of the application over the same sources.
func (d *Deployment) Lineage(sink int) string {
	parts := []string{d.Name, d.Steps[sink].ID}
	for _, source := range d.Sources {
		parts = append(parts, source.Place)
	}
	return string(canonical(parts))
}

// Windowed reports whether the rows that reach a step may be those of windows.
func (d *Deployment) Windowed(step int) bool {
	return slices.ContainsFunc(d.Path(step), func(i int) bool {
		var config struct {
			Window json.RawMessage `json:"window"`
		}
		above := d.Steps[i]
		return above.Builtin && json.Unmarshal(above.Config, &config) == nil && len(config.Window) > 0 && string(config.Window) != "null"
	})
}
