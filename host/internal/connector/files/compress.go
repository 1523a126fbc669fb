package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/strict"
)

// compression is a way to pack a sink's file.
type compression string

const (
	plain     compression = "not compressed"
	gzipped   compression = "compressed with gzip"
	zstandard compression = "compressed with zstd"
)

// foreignExtensions promise a form that no sink writes.
var foreignExtensions = strings.Fields(`.7z .arrow .avro .br .bz2 .db .docx .duckdb .feather .h5 .lz .lz4 .lzma .ods .orc
	.pdf .rar .snappy .sqlite .sqlite3 .sz .tar .tgz .xls .xlsb .xlsm .xlsx .xz .z .zip`)

// CheckName refuses a file whose name promises a form that the sink would not write.
func (o SinkOptions) CheckName() error {
	for _, ext := range []string{strings.ToLower(filepath.Ext(o.File)), decode.Extension(o.File)} {
		if slices.Contains(foreignExtensions, ext) {
			return strict.At("file", fmt.Errorf("Weir cannot write a %s file; name it .parquet, .jsonl or .csv, the last two with .gz or .zst to compress it", ext)) //nolint:staticcheck // a name
		}
	}
	if o.Gzip && strings.EqualFold(filepath.Ext(o.File), ".zst") {
		return strict.At("gzip", errors.New("a .zst file is compressed with zstd, not gzip"))
	}
	return nil
}

func (o SinkOptions) compression() compression {
	switch ext := strings.ToLower(filepath.Ext(o.File)); {
	case o.Gzip || ext == ".gz":
		return gzipped
	case ext == ".zst":
		return zstandard
	}
	return plain
}

// compressionOf goes by a file's first bytes.
func compressionOf(file io.ReaderAt) compression {
	magic := make([]byte, 4)
	_, _ = file.ReadAt(magic, 0) // A shorter file is not compressed.
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzipped
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		return zstandard
	}
	return plain
}

// packer compresses each write by itself, as a gzip member or a zstd frame,
// so that the file is valid after each and can be cut back to any mark.
type packer interface {
	io.WriteCloser
	Reset(io.Writer)
}

// newPacker returns nil for plain.
func (c compression) newPacker() (packer, error) {
	switch c {
	case gzipped:
		return gzip.NewWriter(nil), nil
	case zstandard:
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithWindowSize(sinkBytes))
	default:
		return nil, nil
	}
}

func (c compression) unpack(in io.Reader) (io.Reader, error) {
	switch c {
	case gzipped:
		return gzip.NewReader(in)
	case zstandard:
		return zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	default:
		return in, nil
	}
}
