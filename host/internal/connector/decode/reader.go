// Package decode turns a stream of bytes into records: JSON, CSV or lines of text.
package decode

import (
	"errors"
	"io"
	"log/slog"

	"github.com/weir/weir/host/internal/connector"
)

// Input is a stream to decode.
type Input struct {
	Reader io.Reader
	// Name appears in places and messages. Its extension suggests the format.
	Name string
	// Live means that Reader may wait for more bytes. It is then never read
	// while a record is at hand, and never read ahead to detect the layout.
	Live bool
	// Log is told of guesses that could be wrong. It may be nil.
	Log *slog.Logger
}

// Reader decodes one input.
type Reader struct{}

// NewReader returns a reader of in. The options must be valid.
func NewReader(in Input, opts Options) *Reader { return &Reader{} }

// Read fills the empty chunk's Records, Count, Rejected and Place with at most
// limit records. After the last chunk it returns io.EOF and no records.
func (r *Reader) Read(chunk *connector.Chunk, limit int) error { return errors.ErrUnsupported }

func lookUpEncoding(string) (string, error) { return "", nil }
