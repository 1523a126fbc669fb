package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/tabular"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

// sinkMark is how much of a file counts.
type sinkMark struct {
	Version int   `json:"version"`
	Size    int64 `json:"size"`
	// Sum is the CRC-32 of the witnessBytes before Size.
	Sum uint32 `json:"sum"`
	// Columns is the CSV header, once it is written.
	Columns []string `json:"columns,omitempty"`
	// Draft says that the mark is of the draft that is to replace the file.
	Draft bool `json:"draft,omitempty"`
}

// output is where a sink's bytes go.
type output interface {
	// empty reports whether the next write would be the first, as it is again after a rotation. It precedes each write.
	empty(ctx context.Context) (bool, error)
	// write takes whole lines. After an error it may still be using them.
	write(ctx context.Context, lines []byte) error
	// sync makes them durable, and returns the mark but for its Version and Columns.
	sync(ctx context.Context) (sinkMark, error)
	close() error
}

// sink turns records into lines and gathers them for an output.
type sink struct {
	out output
	// table is nil unless the format is CSV, and packer unless it is compressed.
	table    *csvWriter
	onlyJSON bool
	// onlyObjects and picker are for the rows of a Parquet file.
	onlyObjects bool
	picker      *tabular.Picker
	shape       decode.Shape
	packer      packer
	// headed means that the header of a table has left lines.
	headed bool
	lines  []byte
	packed bytes.Buffer
	// err is final.
	err error
}

// Open starts writing. A file goes back to the mark. Without one it is
// continued, replaced or kept under another name, as env's Feed calls for.
func (o SinkOptions) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if env.Log == nil {
		env.Log = slog.New(slog.DiscardHandler)
	}
	var mark *sinkMark
	if err := parseMark(from, sinkMarkVersion, &mark); err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	if o.IsParquet() {
		return o.openParquet(ctx, env, mark)
	}
	s, err := o.open(ctx, env, mark)
	if _, unfit := errors.AsType[otherForm](err); unfit && !o.Append {
		env.Log.Warn(err.Error())
		env.KeepOld = true
		s, err = o.open(ctx, env, nil)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (o SinkOptions) open(ctx context.Context, env connector.Env, mark *sinkMark) (*sink, error) {
	out, err := o.openOutput(ctx, env, mark)
	if err != nil {
		return nil, err
	}
	s := &sink{out: out, onlyJSON: o.format() == decode.JSON}
	form := o.compression()
	file, regular := out.(*fileOutput)
	if regular {
		form = file.compression
	}
	s.packer, err = form.newPacker()
	if err == nil && o.format() == decode.CSV {
		s.table = newCSVWriter(o, env)
		if mark != nil && len(mark.Columns) > 0 {
			s.table.adopt(mark.Columns)
		} else if regular && file.size > 0 {
			err = s.continueTable(file, o, env)
		}
		s.headed = s.table.headed
	}
	if err != nil {
		return nil, errors.Join(err, out.close())
	}
	return s, nil
}

// continueTable goes on under the header that a file has.
func (s *sink) continueTable(file *fileOutput, o SinkOptions, env connector.Env) error {
	in, err := file.compression.unpack(span{0, file.size}.of(file.file))
	if err != nil {
		return otherForm{fmt.Errorf("cannot append to %s: %w", o, err)}
	}
	if err := s.table.adoptFrom(in, o); err != nil {
		return otherForm{err}
	}
	if env.Partial && !o.Append && s.table.headed && !slices.Contains(s.table.columns, connector.PartialField) {
		return otherForm{fmt.Errorf("cannot append to %s: it has no column partial, for the rows of windows that a stop closes early", o)}
	}
	return nil
}

func (s *sink) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	var refused []connector.Refused
	for len(records) > 0 && s.err == nil {
		var origin uint32
		var record []byte
		ahead := records[abi.RecordOverhead:]
		origin, record, records = records.Next()
		if s.onlyJSON && s.shape.Match(ahead) == len(record) && s.fitsEncoding(record) {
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

// fitsEncoding keeps from a Parquet file the stray byte for which readers would refuse all of it.
func (s *sink) fitsEncoding(record []byte) bool { return !s.onlyObjects || utf8.Valid(record) }

// add appends a record's line, or says why it has none.
func (s *sink) add(record []byte) (reason string) {
	if s.table != nil {
		s.lines, reason = s.table.appendRow(s.lines, record)
		return reason
	}
	if s.onlyObjects && field.Parse(record).Kind() != field.Object {
		return "not a JSON object, so it has no row in a Parquet file"
	}
	record = s.picker.Pick(record, "null")
	if !s.fitsEncoding(record) {
		return "not valid UTF-8, which text in a Parquet file must be"
	}
	if (s.onlyJSON || s.onlyObjects) && !decode.ValidJSON(record) {
		return "not valid JSON, and the sink's format is jsonl"
	}
	line, reason := decode.OneLine(record)
	if reason != "" {
		return reason
	}
	s.lines = append(append(s.lines, line...), '\n')
	if s.onlyJSON {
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

// drain writes the gathered lines.
func (s *sink) drain(ctx context.Context) {
	if s.err == nil {
		s.err = s.writeLines(ctx)
	}
	s.lines = s.lines[:0]
	if cap(s.lines) > 4*sinkBytes {
		s.lines = nil
		s.packed = bytes.Buffer{}
	}
}

func (s *sink) writeLines(ctx context.Context) error {
	empty, err := s.out.empty(ctx)
	if err != nil || len(s.lines) == 0 && (!empty || s.packer == nil) {
		return err
	}
	data := s.lines
	if empty && s.headed {
		s.table.headed = false
		data = append(s.table.appendHeader(nil), data...)
	}
	s.headed = s.table != nil && s.table.headed
	if s.packer != nil {
		s.packed.Reset()
		s.packer.Reset(&s.packed)
		_, err := s.packer.Write(data)
		if err = errors.Join(err, s.packer.Close()); err != nil {
			return err
		}
		data = s.packed.Bytes()
	}
	return s.out.write(ctx, data)
}

func (s *sink) Sync(ctx context.Context) (connector.Mark, error) {
	if err := s.Flush(ctx); err != nil {
		return nil, err
	}
	mark, err := s.out.sync(ctx)
	if err != nil {
		return nil, err
	}
	mark.Version = sinkMarkVersion
	if s.table != nil && s.table.headed {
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
		if len(s.lines) > 0 || s.packer != nil {
			s.drain(ctx)
		}
		err = s.err
	}
	err = errors.Join(err, s.out.close())
	s.out = nil
	s.err = errors.New("the sink is closed")
	return err
}
