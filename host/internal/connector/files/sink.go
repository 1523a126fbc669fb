package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/sdk/abi"
)

// sinkMark is how much of a file counts.
type sinkMark struct {
	Version int   `json:"version"`
	Size    int64 `json:"size"`
	// Sum is the CRC-32 of the witnessBytes before Size.
	Sum uint32 `json:"sum"`
	// Columns is the CSV header, once it is written.
	Columns []string `json:"columns,omitempty"`
}

// output is where a sink's bytes go.
type output interface {
	// write takes whole lines. After an error it may still be using them.
	write(ctx context.Context, lines []byte) error
	// sync makes them durable, and returns the mark's Size and Sum.
	sync() (sinkMark, error)
	close() error
}

// sink turns records into lines and gathers them for an output.
type sink struct {
	out output
	// table is nil unless the format is CSV, and zipper unless it is compressed.
	table    *csvWriter
	onlyJSON bool
	shape    decode.Shape
	zipper   *gzip.Writer
	// bare means that a compressed output has no gzip member yet.
	bare   bool
	lines  []byte
	zipped bytes.Buffer
	// err is final.
	err error
}

// Open starts writing. A file is first cut back to the mark, or without one to
// nothing unless Append is set.
func (o SinkOptions) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if env.Log == nil {
		env.Log = slog.New(slog.DiscardHandler)
	}
	var mark *sinkMark
	if err := parseMark(from, &mark); err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	out, err := o.openOutput(ctx, env, mark)
	if err != nil {
		return nil, err
	}
	s := &sink{out: out, onlyJSON: o.format() == decode.JSON}
	file, regular := out.(*fileOutput)
	empty := regular && file.size == 0
	if o.compressed() {
		s.zipper, s.bare = gzip.NewWriter(nil), empty || !regular
	}
	if o.format() == decode.CSV {
		s.table = newCSVWriter(o)
		if mark != nil {
			s.table.adopt(mark.Columns)
		} else if regular && !empty {
			err = s.table.adoptFrom(file, o)
		}
	}
	if err != nil {
		return nil, errors.Join(err, out.close())
	}
	return s, nil
}

func (o SinkOptions) compressed() bool {
	return o.Gzip || strings.HasSuffix(strings.ToLower(o.File), ".gz")
}

func (s *sink) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	var refused []connector.Refused
	for len(records) > 0 && s.err == nil {
		var origin uint32
		var record []byte
		ahead := records[abi.RecordOverhead:]
		if origin, record, records = records.Next(); s.onlyJSON && s.shape.Match(ahead) == len(record) {
			s.lines = append(append(s.lines, record...), '\n')
		} else if reason := s.add(record); reason != "" {
			refused = append(refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
		}
		if len(s.lines) >= sinkBytes {
			s.drain(ctx)
		}
	}
	return refused, s.err
}

// add appends a record's line, or says why it has none.
func (s *sink) add(record []byte) (reason string) {
	if s.table != nil {
		s.lines, reason = s.table.appendRow(s.lines, record)
		return reason
	}
	if s.onlyJSON && !decode.ValidJSON(record) {
		return "not valid JSON, and the sink's format is jsonl"
	}
	line, reason := decode.OneLine(record)
	if reason != "" {
		return reason
	}
	if s.lines = append(append(s.lines, line...), '\n'); s.onlyJSON {
		s.shape.Learn(record)
	}
	return ""
}

func (s *sink) Flush(ctx context.Context) error {
	if len(s.lines) > 0 {
		s.drain(ctx)
	}
	return s.err
}

// drain writes the gathered lines. Compressed, they are a gzip member of their
// own, so the file is valid after each write and can be cut back to any mark.
func (s *sink) drain(ctx context.Context) {
	data := s.lines
	if s.zipper != nil && s.err == nil {
		s.zipped.Reset()
		s.zipper.Reset(&s.zipped)
		_, s.err = s.zipper.Write(s.lines)
		s.err = errors.Join(s.err, s.zipper.Close())
		data, s.bare = s.zipped.Bytes(), false
	}
	if s.err == nil {
		s.err = s.out.write(ctx, data)
	}
	if s.lines = s.lines[:0]; cap(s.lines) > 4*sinkBytes {
		s.lines, s.zipped = nil, bytes.Buffer{}
	}
}

func (s *sink) Sync(ctx context.Context) (connector.Mark, error) {
	if err := s.Flush(ctx); err != nil {
		return nil, err
	}
	mark, err := s.out.sync()
	if err != nil {
		return nil, err
	}
	if mark.Version = markVersion; s.table != nil && s.table.headed {
		mark.Columns = s.table.columns
	}
	return json.Marshal(mark)
}

// Close writes what is left, and whatever makes an output without records valid.
func (s *sink) Close() error {
	if s.out == nil {
		return nil
	}
	var err error
	if s.err == nil {
		if s.table != nil {
			s.lines = s.table.appendHeader(s.lines)
		}
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		if len(s.lines) > 0 || s.bare {
			s.drain(ctx)
		}
		err = s.err
	}
	err = errors.Join(err, s.out.close())
	s.out, s.err = nil, errors.New("the sink is closed")
	return err
}
