package deployment

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Kind names a connector.
type Kind string

// The kinds of source and sink. Stdin and stdout are streams.
const (
	File      Kind = "file"
	Folder    Kind = "folder"
	Stream    Kind = "stream"
	Kafka     Kind = "kafka"
	JetStream Kind = "jetstream"
	MQTT      Kind = "mqtt"
	HTTP      Kind = "http"
	Postgres  Kind = "postgres"
)

// Source is an input. Only Options counts as stored: package spec works out the rest whenever a deployment is read.
type Source struct {
	// Options has the keys that an application's file gives to the source, which are never renamed.
	Options json.RawMessage `json:"options"`

	Kind Kind `json:"kind"`
	// Name is what the application calls it, or "".
	Name string `json:"name,omitempty"`
	// Hosts are those that the application names, best first.
	Hosts []string `json:"hosts,omitempty"`
	// Stays ends a sentence about why it cannot move, or is empty.
	Stays string `json:"stays,omitempty"`
	// Label is for people, and holds no secret.
	Label string `json:"label"`
	// Place is the same for sources of which one can go on from the other's position.
	Place string `json:"place"`
	// Endless says that a file is followed, or repeated for ever.
	Endless  bool `json:"endless,omitempty"`
	Followed bool `json:"followed,omitempty"`
	Paced    bool `json:"paced,omitempty"`
	// Buffer is how long a paced record may wait before it is missed, or 0 for no limit.
	Buffer time.Duration `json:"buffer,omitempty"`
}

func (s Source) String() string { return s.Label }

// Inputs returns what the ingress reads: the sources or, under order, one that stands for
// them all. Their Options are only for comparing: an input that has others must be opened again.
func (d *Deployment) Inputs() []Source {
	inputs := slices.Clone(d.Sources)
	if d.Order != nil {
		inputs = []Source{d.merged()}
	}
	if len(d.Needs().Metadata) > 0 {
		for i := range inputs {
			inputs[i].Options = canonical([]json.RawMessage{inputs[i].Options, canonical("with metadata")})
		}
	}
	return inputs
}

func (d *Deployment) merged() (merged Source) {
	if len(d.Sources) == 1 {
		merged = d.Sources[0]
	}
	var labels []string
	options := []json.RawMessage{d.Order}
	for _, source := range d.Sources {
		options = append(options, source.Options)
		labels = append(labels, source.Label)
	}
	merged.Options = canonical(options)
	merged.Label = strings.Join(labels, " and ")
	return merged
}

// Sink is an output. Its first five fields are as in a Source.
type Sink struct {
	Options json.RawMessage `json:"options"`

	Kind  Kind     `json:"kind"`
	Hosts []string `json:"hosts,omitempty"`
	Label string   `json:"label"`
	// Place is the same for sinks that write to the same file, topic or address.
	Place string `json:"place"`
	// Encoding is the same for sinks of which one could go on writing the other's file.
	Encoding string `json:"encoding,omitempty"`
	// Path is the file or folder that is written, or "".
	Path   string `json:"path,omitempty"`
	Append bool   `json:"append,omitempty"`
	// Converts says that the file is made from its records once the input has ended.
	Converts bool `json:"converts,omitempty"`
	// Portable says that it means the same on every host.
	Portable bool `json:"portable,omitempty"`
}

func (s Sink) String() string { return s.Label }

// RejectedFile returns the file that the application names for a shard's rejected records, or "".
func (d *Deployment) RejectedFile(shard int) string {
	if d.Rejected == "" || len(d.Ingresses) == 1 || IsDevice(d.Rejected) {
		return d.Rejected
	}
	ext := filepath.Ext(d.Rejected)
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(d.Rejected, ext), shard, ext)
}

// IsDevice reports whether a path is one such as /dev/stderr, which every host has and which may lead to a file that is not Weir's to cut.
func IsDevice(path string) bool {
	return strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")
}

// Spools reports whether a source acknowledges records that then exist only on the ingress's disk.
func (d *Deployment) Spools() bool {
	return slices.ContainsFunc(d.Sources, func(s Source) bool { return s.Kind == HTTP || s.Kind == MQTT })
}

// ReplacesFiles reports whether starting the application empties a file sink.
func (d *Deployment) ReplacesFiles() bool {
	return slices.ContainsFunc(d.Steps, func(s Step) bool { return s.Sink != nil && s.Sink.Path != "" && !s.Sink.Append })
}
