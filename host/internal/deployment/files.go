package deployment

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/spec"
)

// Files returns the application's files, given the machine of each host.
func (d *Deployment) Files(machines map[string]string) *spec.Files {
	var files spec.Files
	for shard, ingress := range d.Ingresses {
		for _, source := range d.Sources {
			files.AddSource(machines[ingress], source)
		}
		files.AddOutput(machines[ingress], d.RejectedFile(shard))
	}
	for _, step := range d.Steps {
		for _, host := range step.Hosts {
			if step.Sink != nil {
				files.AddOutput(machines[host], step.Sink.Path())
			}
		}
	}
	return &files
}

// RejectedFile returns the file that the application names for a shard's rejected records, or "".
func (d *Deployment) RejectedFile(shard int) string {
	if d.Rejected == "" || len(d.Ingresses) == 1 || strings.HasPrefix(d.Rejected, "/dev/") {
		return d.Rejected
	}
	ext := filepath.Ext(d.Rejected)
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(d.Rejected, ext), shard, ext)
}

// Spools reports whether a source acknowledges records that then exist only on the ingress's disk.
func (d *Deployment) Spools() bool {
	return slices.ContainsFunc(d.Sources, func(s spec.Source) bool { return s.HTTP != nil || s.MQTT != nil })
}

// ReplacesFiles reports whether starting the application empties a file sink.
func (d *Deployment) ReplacesFiles() bool {
	return slices.ContainsFunc(d.Steps, func(s Step) bool { return s.Sink != nil && s.Sink.Path() != "" && !s.Sink.Append })
}
