// Package files reads and writes files, pipes and the embedding program's streams.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/strict"
)

// standard is the name of stdin and of stdout.
const standard = "-"

// SourceOptions describe a file, a pattern of files or a stream to read.
type SourceOptions struct {
	File   string          `json:"file,omitempty" doc:"A file or a pattern such as logs/*.csv, relative to the application's file and read in name order. \"-\" is stdin."`
	Stream string          `json:"stream,omitempty" doc:"The name of an input stream of the Go program that embeds Weir."`
	Follow bool            `json:"follow,omitempty" doc:"Keep reading as the file grows, is rotated or is truncated. With a pattern, also read files that appear later."`
	Repeat Repeat          `json:"repeat,omitempty" doc:"How many times to read the files, or forever. Default: 1."`
	Settle strict.Duration `json:"settle,omitempty" doc:"With follow and format bytes: how long a file must be unchanged to count as complete. Default: 2s, or 10s if the system cannot say that nobody is writing it."`
	decode.Options
}

// Validate reports the first option that is wrong.
func (o SourceOptions) Validate() error {
	if err := validateTarget(o.File, o.Stream); err != nil {
		return err
	}
	switch stream := streamName(o.File, o.Stream) != ""; {
	case o.Follow && stream:
		return strict.At("follow", errors.New("follow needs a file; a stream is read until it ends anyway"))
	case o.Repeat.again(1) && stream:
		return strict.At("repeat", errors.New("repeat needs a file; a stream can only be read once"))
	case o.Repeat.again(1) && o.Follow:
		return strict.At("repeat", errors.New("a followed file never ends, so it cannot be repeated"))
	case o.Settle < 0 || o.Settle > 0 && (!o.Follow || o.Format != decode.Bytes):
		return strict.At("settle", errors.New("settle is a time above 0, for follow with format bytes"))
	}
	return o.Options.Validate()
}

// Resolve makes the path absolute, taking it as relative to dir.
func (o *SourceOptions) Resolve(dir string) { resolve(dir, &o.File) }

// Endless reports whether the source goes on until it is stopped.
func (o SourceOptions) Endless() bool { return o.Follow || o.Repeat == Forever }

func (o SourceOptions) String() string { return describe(o.File, o.Stream, "stdin") }

// SinkOptions describe a file or a stream to write.
type SinkOptions struct {
	File      string       `json:"file,omitempty" doc:"A file, relative to the application's file. \"-\" is stdout."`
	Stream    string       `json:"stream,omitempty" doc:"The name of an output stream of the Go program that embeds Weir."`
	Format    string       `json:"format,omitempty" doc:"lines writes any record, jsonl only JSON, csv and parquet a row for each JSON object. A folder or a network sink also takes bytes: each record by itself, as it is. Default: as a name in .csv, .tsv or .parquet says, else lines."`
	Append    bool         `json:"append,omitempty" doc:"Add to the file instead of replacing it."`
	Gzip      bool         `json:"gzip,omitempty" doc:"Compress with gzip. A file whose name ends in .gz always is."`
	Columns   decode.Words `json:"columns,omitempty" doc:"CSV, Parquet, postgres: the fields to write, in order. Default: all, or for CSV those of the first record."`
	Delimiter string       `json:"delimiter,omitempty" doc:"CSV: the character between cells, or tab. Default: tab for a .tsv file, else comma."`
	Guard     *bool        `json:"guard,omitempty" doc:"CSV: false writes no apostrophe before text that a spreadsheet would run. Default: true."`
}

// Validate reports the first option that is wrong.
func (o SinkOptions) Validate() error {
	if err := validateTarget(o.File, o.Stream); err != nil {
		return err
	}
	if o.File != "" && os.IsPathSeparator(o.File[len(o.File)-1]) {
		return strict.At("file", folderError(o.File))
	}
	if o.IsParquet() {
		return o.validateParquet()
	}
	if o.Format == decode.Bytes {
		return strict.At("format", errors.New("bytes would run together in one file; use folder, which writes a file for each record"))
	}
	if err := (decode.Options{Format: o.Format}).Validate(); err != nil {
		return err
	}
	if o.Guard != nil && o.format() != decode.CSV {
		return strict.At("guard", fmt.Errorf("guard applies to format csv, not %s", o.format()))
	}
	return decode.Options{Format: o.format(), Columns: o.Columns, Delimiter: o.Delimiter}.Validate()
}

// Resolve makes the path absolute, taking it as relative to dir.
func (o *SinkOptions) Resolve(dir string) { resolve(dir, &o.File) }

func (o SinkOptions) String() string { return describe(o.File, o.Stream, "stdout") }

// Path returns the file that the sink writes, or "" for a stream.
func (o SinkOptions) Path() string {
	if streamName(o.File, o.Stream) != "" {
		return ""
	}
	return o.File
}

// Encoding is the same for sinks of which one could go on writing the other's file.
func (o SinkOptions) Encoding() string {
	encoding := decode.Lines
	if o.format() == decode.CSV {
		encoding = fmt.Sprintf("csv %q %q", o.Delimiter, o.Columns)
	}
	if o.IsParquet() {
		encoding = parquet
	}
	if o.compression() == gzipped {
		encoding += " gzip"
	}
	return encoding
}

// WantsJSON reports whether the sink sets aside what is not JSON.
func (o SinkOptions) WantsJSON() bool {
	return o.format() != decode.Lines && o.format() != decode.Bytes
}

func (o SinkOptions) format() string {
	if ext := decode.Extension(o.File); ext == ".csv" || ext == ".tsv" {
		return cmp.Or(o.Format, decode.CSV)
	} else if ext == "."+parquet {
		return cmp.Or(o.Format, parquet)
	}
	return cmp.Or(o.Format, decode.Lines)
}

// Repeat is how many times files are read. Zero means once.
type Repeat int

// Forever repeats without end.
const Forever Repeat = -1

// again reports whether another pass follows the given number of them.
func (r Repeat) again(passes int) bool { return r == Forever || passes < int(r) }

// MarshalJSON writes a count or "forever".
func (r Repeat) MarshalJSON() ([]byte, error) {
	if r == Forever {
		return []byte(`"forever"`), nil
	}
	return strconv.AppendInt(nil, int64(r), 10), nil
}

// UnmarshalJSON reads a count or "forever".
func (r *Repeat) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "forever" {
		*r = Forever
		return nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return fmt.Errorf("expected a count from 1, or forever, not %s", data)
	}
	*r = Repeat(count)
	return nil
}

func validateTarget(file, stream string) error {
	switch {
	case file == "" && stream == "":
		return errors.New("file or stream is required")
	case file != "" && stream != "":
		return strict.At("stream", errors.New("give file or stream, not both"))
	}
	return nil
}

func folderError(path string) error {
	return fmt.Errorf("%s is a folder; a sink needs the name of a file", path)
}

// streamName returns the key in Env.Inputs or Env.Outputs, or "" for a path.
func streamName(file, stream string) string {
	if file == standard {
		return standard
	}
	return stream
}

func describe(file, stream, standardName string) string {
	switch streamName(file, stream) {
	case "":
		return file
	case standard:
		return standardName
	}
	return "stream " + stream
}

func resolve(dir string, file *string) {
	if *file != standard {
		connector.Resolve(dir, file)
	}
}
