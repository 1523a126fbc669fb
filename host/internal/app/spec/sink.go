package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/connector/jetstream"
	"github.com/weir/weir/host/internal/connector/kafka"
	"github.com/weir/weir/host/internal/connector/mqtt"
	"github.com/weir/weir/host/internal/connector/postgres"
	"github.com/weir/weir/host/internal/connector/web"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
)

// Sink is one kind of output.
type Sink struct {
	files.SinkOptions
	files.FolderOptions
	Kafka     *kafka.SinkOptions     `json:"kafka,omitempty" doc:"Writes to a Kafka topic."`
	JetStream *jetstream.SinkOptions `json:"jetstream,omitempty" doc:"Publishes to a NATS JetStream subject."`
	MQTT      *mqtt.SinkOptions      `json:"mqtt,omitempty" doc:"Publishes to an MQTT topic."`
	HTTP      *web.SinkOptions       `json:"http,omitempty" doc:"Posts records to a webhook."`
	Postgres  *postgres.SinkOptions  `json:"postgres,omitempty" doc:"Writes the rows of a PostgreSQL table."`

	Host Hosts `json:"host,omitempty" strict:"oneOrList" doc:"The host that writes the sink, or a list, best first, on each of which it means the same. Default: the one deployed through."`
}

type sinkKind interface {
	fmt.Stringer
	Resolve(dir string)
	Open(context.Context, connector.Env, connector.Mark) (connector.Sink, error)
}

func (s *Sink) kind() sinkKind {
	switch {
	case s.Folder != "":
		return folderKind{s}
	case s.Kafka != nil:
		return s.Kafka
	case s.JetStream != nil:
		return s.JetStream
	case s.MQTT != nil:
		return s.MQTT
	case s.HTTP != nil:
		return s.HTTP
	case s.Postgres != nil:
		return s.Postgres
	}
	return &s.SinkOptions
}

// folderKind is a sink that has the key folder.
type folderKind struct{ sink *Sink }

func (k folderKind) String() string     { return k.sink.folder().String() }
func (k folderKind) Resolve(dir string) { k.sink.FolderOptions.Resolve(dir) }

func (k folderKind) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	return k.sink.folder().Open(ctx, env, from)
}

func (s Sink) folder() files.FolderSink {
	return files.FolderSink{FolderOptions: s.FolderOptions, SinkOptions: s.SinkOptions}
}

// Path returns the file or folder that the sink writes, or "".
func (s Sink) Path() string { return cmp.Or(s.Folder, s.SinkOptions.Path()) }

func (s *Sink) isLocal() bool { return s.File != "" || s.Stream != "" || s.Folder != "" }

// Validate implements [strict.Validator].
func (s *Sink) Validate() error {
	if count(s.File != "", s.Folder != "", s.Stream != "", s.Kafka != nil, s.JetStream != nil, s.MQTT != nil, s.HTTP != nil, s.Postgres != nil) != 1 {
		return errors.New("a sink needs exactly one of file, folder, stream, kafka, jetstream, mqtt, http and postgres")
	}
	var err error
	switch {
	case s.Folder != "":
		err = s.folder().Validate()
	case !reflect.ValueOf(s.FolderOptions).IsZero():
		err = errors.New("by, roll and name apply only to a folder")
	case s.isLocal():
		err = cmp.Or(s.SinkOptions.Validate(), s.CheckName())
	case s.Postgres != nil && !reflect.DeepEqual(s.SinkOptions, files.SinkOptions{Columns: s.Columns}):
		err = errors.New("format, append, gzip, delimiter and guard apply only to files")
	case s.Postgres != nil:
		err = strict.At("columns", s.Columns.Distinct())
	case s.Format == decode.Bytes && s.HTTP != nil && s.HTTP.Gathers():
		err = strict.At("format", errors.New("with bytes each record is a request, so body and batch do not apply"))
	case !reflect.ValueOf(s.SinkOptions).IsZero() && !reflect.DeepEqual(s.SinkOptions, files.SinkOptions{Format: decode.Bytes}):
		err = errors.New("format, append, gzip, columns and delimiter apply only to files")
	}
	return cmp.Or(err, s.checkHosts())
}

// wantsJSON reports whether the sink sets aside what is not JSON.
func (s *Sink) wantsJSON() bool {
	if s.Folder != "" {
		return s.folder().WantsJSON()
	}
	return s.Postgres != nil || s.WantsJSON()
}

// needs returns what the sink reads of where its records came from.
func (s *Sink) needs() provenance.Needs {
	if broker, passes := s.kind().(interface{ Needs() provenance.Needs }); passes {
		return broker.Needs()
	} else if s.folder().NamesByInput() {
		return provenance.Needs{Metadata: []string{"file"}}
	}
	return provenance.Needs{}
}

func (s *Sink) converts() bool { return s.File != "" && s.IsParquet() }

// checkParquet leaves it to the sink to notice a named pipe, which only its own host can tell from a file.
func (a *App) checkParquet() error {
	open := slices.ContainsFunc(a.Sources, func(s Source) bool { return !s.isFile() || s.Endless() || s.Pace != nil })
	return a.walk(nil, func(sink *Sink) error {
		if open && sink.converts() {
			return strict.At("file", files.ErrEndlessParquet)
		}
		return nil
	})
}

// passBytes keeps the webhooks of an application that reads bytes from making lines of them, unless they ask for that.
func (a *App) passBytes() error {
	readsBytes := slices.ContainsFunc(a.Sources, func(s Source) bool { return s.Format == decode.Bytes })
	return a.walk(nil, func(sink *Sink) error {
		if readsBytes && sink.HTTP != nil && !sink.HTTP.Gathers() {
			sink.Format = decode.Bytes
		}
		return nil
	})
}

// Open starts writing at a mark, or afresh if it is nil.
func (s Sink) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	if s.HTTP != nil {
		s.HTTP = new(*s.HTTP)
		s.HTTP.Bytes = s.Format == decode.Bytes
	}
	if s.Postgres != nil {
		s.Postgres = new(*s.Postgres)
		s.Postgres.Columns = s.Columns
	}
	return s.kind().Open(ctx, env, from)
}

// Conclude tells the PostgreSQL sink of a step that the whole application has finished with a finite input.
func Conclude(ctx context.Context, d *deployment.Deployment, step int, env connector.Env) error {
	sink, err := SinkOf(d.Steps[step].Sink)
	if err != nil {
		return err
	}
	env.Feed.Finite = true
	env.Lineage = d.Lineage(step)
	return sink.Postgres.Conclude(ctx, env)
}

// String describes the sink for status. It never holds a secret.
func (s Sink) String() string { return s.kind().String() }
