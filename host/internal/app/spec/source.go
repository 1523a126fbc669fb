package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/connector/jetstream"
	"github.com/weir/weir/host/internal/connector/kafka"
	"github.com/weir/weir/host/internal/connector/mqtt"
	"github.com/weir/weir/host/internal/connector/pace"
	"github.com/weir/weir/host/internal/connector/web"
	"github.com/weir/weir/internal/strict"
)

// Source is one kind of input and how to read it.
type Source struct {
	// The options of files that say how bytes become records apply to the other kinds too.
	files.SourceOptions
	Kafka     *kafka.SourceOptions     `json:"kafka,omitempty" doc:"Reads a Kafka topic."`
	JetStream *jetstream.SourceOptions `json:"jetstream,omitempty" doc:"Reads a NATS JetStream stream."`
	MQTT      *mqtt.SourceOptions      `json:"mqtt,omitempty" doc:"Subscribes to MQTT topics."`
	HTTP      *web.SourceOptions       `json:"http,omitempty" doc:"Listens for records that are posted."`

	Name string        `json:"name,omitempty" doc:"A label for the source's records, which meta(\"source\") gives."`
	Host Hosts         `json:"host,omitempty" strict:"oneOrList" doc:"The host that reads the source, or a list, best first, on each of which it means the same. Default: the one deployed through."`
	Pace *pace.Options `json:"pace,omitempty" doc:"Releases the records on a schedule. A number is records a second."`
}

type sourceKind interface {
	fmt.Stringer
	Resolve(dir string)
	Open(context.Context, connector.Env, connector.Mark) (connector.Source, error)
}

func (s *Source) kind() sourceKind {
	switch {
	case s.Kafka != nil:
		return s.Kafka
	case s.JetStream != nil:
		return s.JetStream
	case s.MQTT != nil:
		return s.MQTT
	case s.HTTP != nil:
		return s.HTTP
	}
	return &s.SourceOptions
}

// passFormat gives the connector a copy of its options, completed by the keys beside them.
func (s *Source) passFormat() {
	switch {
	case s.Kafka != nil:
		s.Kafka = new(*s.Kafka)
		s.Kafka.Format = s.Format
	case s.JetStream != nil:
		s.JetStream = new(*s.JetStream)
		s.JetStream.Format = s.Format
	case s.MQTT != nil:
		s.MQTT = new(*s.MQTT)
		s.MQTT.Format = s.Format
		s.MQTT.Array = s.Array
	case s.HTTP != nil:
		s.HTTP = new(*s.HTTP)
		s.HTTP.Decode = s.Options
	}
}

func (s *Source) isFile() bool { return s.File != "" && s.File != "-" }

func (s *Source) canShard() bool { return s.Kafka != nil || s.JetStream != nil }

// Validate implements [strict.Validator].
func (s *Source) Validate() error {
	if count(s.File != "", s.Stream != "", s.Kafka != nil, s.JetStream != nil, s.MQTT != nil, s.HTTP != nil) != 1 {
		return errors.New("a source needs exactly one of file, stream, kafka, jetstream, mqtt and http")
	}
	if err := s.checkFileKeys(); err != nil {
		return err
	}
	return cmp.Or(checkOptionalName("name", s.Name), s.checkHosts())
}

// checkFileKeys checks the keys that come from files, of which other kinds take only some.
func (s *Source) checkFileKeys() error {
	switch {
	case s.File != "" || s.Stream != "":
		return s.SourceOptions.Validate()
	case !reflect.DeepEqual(s.SourceOptions, files.SourceOptions{Options: s.Options}):
		return errors.New("follow and repeat apply only to files")
	case s.MQTT != nil && s.MQTT.TopicField != "" && s.Format == decode.Bytes:
		return strict.At("format", errors.New(`bytes has no fields for topic_field to add to; an operator gets the topic from meta("topic")`))
	case s.MQTT != nil && s.Format != decode.CSV && reflect.DeepEqual(s.Options, decode.Options{Format: s.Format, Array: s.Array}):
	case s.HTTP == nil && (s.Format == decode.CSV || !reflect.DeepEqual(s.Options, decode.Options{Format: s.Format})):
		return strict.At("format", errors.New("a broker's message is one record: its format is jsonl, lines or bytes, with no further options"))
	}
	return s.Options.Validate()
}

func (s *Source) resolve(dir string) {
	s.kind().Resolve(dir)
	if s.Pace != nil {
		s.Pace.Resolve(dir)
	}
}

// Open starts reading just after a mark, or from the start if it is nil.
func (s Source) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	s.passFormat()
	open := func(from connector.Mark) (connector.Source, error) { return s.kind().Open(ctx, env, from) }
	if s.Pace == nil {
		return open(pace.Unpaced(from))
	}
	return s.Pace.Open(env.FS, from, open)
}

// String describes the source for status. It never holds a secret.
func (s Source) String() string {
	if s.Pace == nil {
		return s.kind().String()
	}
	return fmt.Sprintf("%v, %v", s.kind(), s.Pace)
}
