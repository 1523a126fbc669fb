package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/order"
)

// SourceOf reads a stored source's options.
func SourceOf(stored deployment.Source) (Source, error) { return readOptions[Source](stored.Options) }

// SinkOf reads a stored sink's options.
func SinkOf(stored *deployment.Sink) (Sink, error) { return readOptions[Sink](stored.Options) }

// readOptions validates nothing: an application that an earlier release accepted goes on.
func readOptions[T Source | Sink | order.Options](options json.RawMessage) (into T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(options))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&into); err != nil {
		return into, fmt.Errorf("a connector's options: %w", err)
	}
	return into, nil
}

// Complete fills in what follows from the options of d's sources and sinks, or fails if it cannot read them.
// It is a part of the catalog's state machine, so it must not look at this machine.
func Complete(d *deployment.Deployment) error {
	if d.Order != nil {
		if _, err := readOptions[order.Options](d.Order); err != nil {
			return err
		}
	}
	for i, stored := range d.Sources {
		source, err := SourceOf(stored)
		if err != nil {
			return err
		}
		d.Sources[i] = source.stored()
		if d.Order != nil && source.Pace != nil {
			d.Sources[i].Place += " paced" // It is then merged as one input, not file by file.
		}
	}
	for i := range d.Steps {
		step := &d.Steps[i]
		if step.Sink == nil {
			step.WantsJSON = step.Builtin && builtin.WantsJSON(step.Offered)
			continue
		}
		sink, err := SinkOf(step.Sink)
		if err != nil {
			return err
		}
		step.Sink = sink.stored()
		if step.Sink.Portable && sink.Host == nil {
			step.Hosts = nil // It goes with the ingress.
		}
		step.WantsJSON = sink.wantsJSON()
		step.Needs = sink.needs()
	}
	return nil
}

func (s Source) stored() deployment.Source {
	stored := deployment.Source{Options: encode(s), Name: s.Name, Hosts: s.Host, Stays: s.stays(), Label: s.String(), Endless: s.Endless(), Followed: s.Follow, Paced: s.Pace != nil}
	stored.Kind, stored.Place = s.place()
	if s.Pace != nil {
		stored.Buffer = time.Duration(s.Pace.Buffer)
	}
	return stored
}

// place is made of the options on which the meaning of a position depends.
func (s Source) place() (deployment.Kind, string) {
	switch {
	case s.Kafka != nil:
		return placeOf(deployment.Kafka, set(s.Kafka.Brokers), s.Kafka.Topic, s.Kafka.Group)
	case s.JetStream != nil:
		return placeOf(deployment.JetStream, set(s.JetStream.URL), s.JetStream.Stream, set(s.JetStream.Subjects), s.JetStream.Consumer)
	case s.MQTT != nil:
		return placeOf(deployment.MQTT, s.MQTT.URL, set(s.MQTT.Topics), s.MQTT.ClientID)
	case s.HTTP != nil:
		return placeOf(deployment.HTTP) // Its position is in its spool, wherever it listens.
	case s.isFile():
		s.Settle = 0
		return placeOf(deployment.File, string(encode(s.SourceOptions)))
	}
	// A pipe has no position, so it cannot be opened again with other options.
	return placeOf(deployment.Stream, string(encode(s.SourceOptions)), string(encode(s.Pace)))
}

func (s Sink) stored() *deployment.Sink {
	stored := &deployment.Sink{Options: encode(s), Hosts: s.Host, Portable: s.portable(), Label: s.String(), Encoding: s.Encoding(), Path: s.Path(), Append: s.Append, Converts: s.converts()}
	if s.Folder != "" {
		stored.Encoding = s.folder().Encoding()
	}
	stored.Kind, stored.Place = s.place()
	return stored
}

func (s Sink) place() (deployment.Kind, string) {
	switch {
	case s.Kafka != nil:
		return placeOf(deployment.Kafka, set(s.Kafka.Brokers), s.Kafka.Topic)
	case s.JetStream != nil:
		return placeOf(deployment.JetStream, set(s.JetStream.URL), s.JetStream.Subject)
	case s.MQTT != nil:
		return placeOf(deployment.MQTT, s.MQTT.URL, s.MQTT.Topic)
	case s.HTTP != nil:
		return placeOf(deployment.HTTP, s.HTTP.URL, string(encode(s.HTTP.SecretURL)))
	case s.Postgres != nil:
		return placeOf(deployment.Postgres, string(encode(s.Postgres.URL)), s.Postgres.Table)
	case s.Folder != "":
		return placeOf(deployment.Folder, s.Folder)
	case s.Path() != "":
		return placeOf(deployment.File, s.Path())
	}
	return placeOf(deployment.Stream, s.Stream)
}

func placeOf(kind deployment.Kind, parts ...string) (deployment.Kind, string) {
	return kind, fmt.Sprintf("%s %q", kind, parts)
}

// set is the same for lists that differ only in their order.
func set(items []string) string { return fmt.Sprintf("%q", slices.Sorted(slices.Values(items))) }

func encode[T any](options T) json.RawMessage {
	text, _ := json.Marshal(options) // They were read from JSON.
	return text
}

// FilesOf returns a deployment's files, given the machine of each host.
func FilesOf(disk allow.FS, d *deployment.Deployment, machines map[string]string) *Files {
	files := Files{disk: disk}
	if d.Attached != nil {
		return &files
	}
	for shard, ingress := range d.Ingresses {
		for _, host := range append([]string{ingress}, d.SourceHosts()...) {
			for _, stored := range d.Sources {
				source, _ := SourceOf(stored) // Complete has read it.
				files.AddSource(machines[host], source)
			}
			files.AddOutput(machines[host], d.RejectedFile(shard))
		}
	}
	for _, i := range d.Sinks() {
		for _, host := range d.Steps[i].Hosts {
			files.AddOutput(machines[host], d.Steps[i].Sink.Path)
		}
	}
	return &files
}
