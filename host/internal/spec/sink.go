package spec

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/files"
)

// Sink is one kind of output.
type Sink struct {
	files.SinkOptions
	Host string `json:"host,omitempty" doc:"The host that writes the sink. Default: the one deployed through."`
}

type sinkKind interface {
	fmt.Stringer
	Resolve(dir string)
	Open(context.Context, connector.Env, connector.Mark) (connector.Sink, error)
}

func (s *Sink) kind() sinkKind { return &s.SinkOptions }

func (s *Sink) isLocal() bool { return s.File != "" || s.Stream != "" }

// Validate implements [strict.Validator].
func (s *Sink) Validate() error {
	if count(s.File != "", s.Stream != "") != 1 {
		return errors.New("a sink needs exactly one of file and stream")
	}
	if err := s.SinkOptions.Validate(); err != nil {
		return err
	}
	return checkOptionalName("host", s.Host)
}

// Open starts writing at a mark, or afresh if it is nil.
func (s Sink) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	return s.kind().Open(ctx, env, from)
}

// String describes the sink for status. It never holds a secret.
func (s Sink) String() string { return s.kind().String() }
