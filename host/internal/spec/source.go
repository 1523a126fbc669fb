package spec

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/connector/pace"
)

// Source is one kind of input and how to read it.
type Source struct {
	files.SourceOptions
	Host string        `json:"host,omitempty" doc:"The host that reads the source. Default: the one deployed through."`
	Pace *pace.Options `json:"pace,omitempty" doc:"Releases the records on a schedule. A number is records a second."`
}

type sourceKind interface {
	fmt.Stringer
	Resolve(dir string)
	Open(context.Context, connector.Env, connector.Mark) (connector.Source, error)
}

func (s *Source) kind() sourceKind { return &s.SourceOptions }

func (s *Source) isFile() bool { return s.File != "" && s.File != "-" }

func (s *Source) canShard() bool { return false }

// Validate implements [strict.Validator].
func (s *Source) Validate() error {
	if count(s.File != "", s.Stream != "") != 1 {
		return errors.New("a source needs exactly one of file and stream")
	}
	if err := s.SourceOptions.Validate(); err != nil {
		return err
	}
	return checkOptionalName("host", s.Host)
}

func (s *Source) resolve(dir string) {
	s.kind().Resolve(dir)
	if s.Pace != nil {
		s.Pace.Resolve(dir)
	}
}

// Open starts reading just after a mark, or from the start if it is nil.
func (s Source) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	open := func(from connector.Mark) (connector.Source, error) { return s.kind().Open(ctx, env, from) }
	if s.Pace == nil {
		return open(from)
	}
	return s.Pace.Open(from, open)
}

// String describes the source for status. It never holds a secret.
func (s Source) String() string {
	if s.Pace == nil {
		return s.kind().String()
	}
	return fmt.Sprintf("%v, %v", s.kind(), s.Pace)
}
