package files

import (
	"context"
	"errors"

	"github.com/weir/weir/host/internal/connector"
)

// Open starts reading, just after the mark if there is one.
func (o SourceOptions) Open(context.Context, connector.Env, connector.Mark) (connector.Source, error) {
	return nil, errors.ErrUnsupported
}

// Open starts writing, at the mark if there is one.
func (o SinkOptions) Open(context.Context, connector.Env, connector.Mark) (connector.Sink, error) {
	return nil, errors.ErrUnsupported
}

// Files lists the files that the source would read now, in order. A stream has none.
func (o SourceOptions) Files() ([]string, error) { return nil, errors.ErrUnsupported }

// Reads reports whether the source reads the file at path, or would once it exists.
func (o SourceOptions) Reads(path string) bool { return path == o.File }
