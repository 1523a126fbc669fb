package files

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/tabular"
	"github.com/weir/weir/internal/strict"
)

// A Parquet file can be neither continued nor cut back, and its types are known only after its last
// record. So a sink writes JSON Lines, as it does for any file, and these are converted once they are complete.
const (
	parquet      = "parquet"
	parquetMagic = "PAR1"
	// rowsSuffix names the lines that are to become a file sink's Parquet file.
	rowsSuffix = ".weir-rows"
	// columnsFile, in a staging, has those of its Parquet files so far.
	columnsFile = "columns-1.json"
)

// IsParquet reports whether the sink writes that format.
func (o SinkOptions) IsParquet() bool { return o.format() == parquet }

func (o SinkOptions) validateParquet() error {
	switch {
	case o.Path() == "":
		return strict.At("format", errors.New("parquet needs a file or a folder"))
	case o.Append:
		return strict.At("append", errors.New("a Parquet file cannot be added to; use folder, with format: parquet"))
	case o.compression() != plain || o.Delimiter != "" || o.Guard != nil:
		return errors.New("a Parquet file is compressed inside, and takes no gzip, delimiter or guard")
	}
	return strict.At("columns", o.Columns.Distinct())
}

// ErrEndlessParquet refuses a Parquet file for an input that is not finite.
var ErrEndlessParquet = errors.New("a Parquet file is written when the input ends, so that must be regular files; for any other, use folder, with format: parquet")

// takeRows makes a sink take only what can be a row of a Parquet file.
func (s *sink) takeRows(columns []string) {
	s.onlyJSON = len(columns) == 0
	s.onlyObjects = true
	s.picker = tabular.NewPicker(columns)
}

func (o SinkOptions) openParquet(ctx context.Context, env connector.Env, mark *sinkMark) (connector.Sink, error) {
	if !env.Feed.Finite {
		return nil, ErrEndlessParquet
	}
	draft, target := draftOf(o.File)
	if info, err := env.FS.Stat(target); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", o)
	}
	keepOld := env.KeepOld && exists(env.FS, target)
	env.KeepOld = false
	env.Feed.Finite = mark != nil // Rows that an earlier run left are of no use.
	s, err := SinkOptions{File: target + rowsSuffix, Format: decode.JSON}.open(ctx, env, mark)
	if err != nil {
		return nil, err
	}
	s.takeRows(o.Columns)
	if rows, regular := s.out.(*fileOutput); regular {
		rows.unfinished = true
	}
	if mark == nil {
		err = ignoreMissing(env.FS.Remove(draft))
	}
	if err == nil && mark == nil && keepOld {
		err = (&fileOutput{disk: env.FS, path: target, log: env.Log}).moveAside()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// finishParquet converts a file sink's rows, if that is not done. Unless they are whole, an earlier output stays.
func finishParquet(disk allow.FS, path string, whole bool) error {
	draft, target := draftOf(path)
	rows := target + rowsSuffix
	defer converting(rows)()
	var schema tabular.Schema
	if err := readLines(disk, rows, schema.LearnLines); err != nil {
		return ignoreMissing(err)
	}
	if err := convert(disk, &schema, rows, draft); err != nil {
		return err
	}
	earlier, err := disk.Stat(target)
	if err == nil {
		_ = disk.Chmod(draft, earlier.Mode().Perm()) // Not every file system has permissions.
	}
	if whole || err != nil {
		if err := Publish(disk, path); err != nil {
			return err
		}
	}
	return disk.Remove(rows)
}

// convertStaged turns files of lines into Parquet where they are. They get the same columns, and at least those of the files before.
func (s staging) convertStaged(files []staged) error {
	defer converting(s.root())()
	var paths []string
	for _, f := range files {
		if filepath.Ext(f.name) == "."+parquet && isPart(f.name) && exists(s.disk, s.path(f)) && !isConverted(s.disk, s.path(f)) {
			paths = append(paths, s.path(f))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	columns, draft := filepath.Join(s.root(), columnsFile), filepath.Join(s.root(), "converted")
	schema := new(tabular.Schema)
	if text, err := s.disk.ReadFile(columns); err != nil || json.Unmarshal(text, schema) != nil {
		schema = new(tabular.Schema) // These files' own records then decide.
	}
	for _, path := range paths {
		if err := readLines(s.disk, path, schema.LearnLines); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(schema) // It is plain data.
	if err := s.disk.WriteFile(columns, text, 0o666); err != nil {
		return err
	}
	for _, path := range paths {
		if err := convert(s.disk, schema, path, draft); err != nil {
			return err
		}
		if err := s.disk.Rename(draft, path); err != nil {
			return err
		}
	}
	return nil
}

// conversions has a mutex for each place that has been converted.
var conversions sync.Map

// converting lets one goroutine at a time convert in a place, since a request to settle may be repeated while it lasts.
func converting(place string) (done func()) {
	stored, _ := conversions.LoadOrStore(place, new(sync.Mutex))
	mu, _ := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

func isConverted(disk allow.FS, path string) bool {
	magic := make([]byte, len(parquetMagic))
	err := readLines(disk, path, func(in io.Reader) error {
		_, err := io.ReadFull(in, magic)
		return err
	})
	return err == nil && string(magic) == parquetMagic
}

func readLines(disk allow.FS, path string, read func(io.Reader) error) error {
	file, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func convert(disk allow.FS, schema *tabular.Schema, from, to string) error {
	file, err := disk.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, sinkBytes)
	err = readLines(disk, from, func(lines io.Reader) error { return schema.WriteParquet(out, lines) })
	return errors.Join(err, out.Flush(), file.Sync(), file.Close())
}
