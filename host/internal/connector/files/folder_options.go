package files

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/field"
)

const (
	// noValue stands in a folder's name for a field that is null or missing, as in Hive.
	noValue = "__HIVE_DEFAULT_PARTITION__"
	// maxName leaves room, within the 255 bytes that file systems allow, for a number and a suffix.
	maxName = 220
)

// FolderOptions are the keys that only a folder sink has.
type FolderOptions struct {
	Folder string       `json:"folder,omitempty" doc:"A folder to fill with files, each visible only once it is complete."`
	By     decode.Words `json:"by,omitempty" doc:"Folder: fields whose values make folders such as day=2024-07-01."`
	Roll   Roll         `json:"roll,omitzero" doc:"Folder: when a file is complete."`
	Name   string       `json:"name,omitempty" doc:"Folder, format bytes: a record's file, from the input file's {name} or {stem}, or the record's {number}. Default: {number}."`
}

// Roll says when a folder sink begins a new file.
type Roll struct {
	Size  strict.Size     `json:"size,omitempty" doc:"Once it is this large. Default: 128MiB."`
	Every strict.Duration `json:"every,omitempty" doc:"Once its first record is this old. Default: 1m, or never for a finite input."`
}

// FolderSink describes a sink of many files. Those of SinkOptions say how each is written.
type FolderSink struct {
	FolderOptions
	SinkOptions
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// Validate reports the first option that is wrong.
func (o FolderSink) Validate() error {
	if o.Roll.Size < 0 || o.Roll.Every < 0 {
		return strict.At("roll", errors.New("size and every must be above 0"))
	}
	if o.Format == decode.Bytes {
		return o.validateBytes()
	}
	switch {
	case o.Format != "" && o.Format != decode.JSON && o.Format != decode.CSV && o.Format != parquet:
		return strict.At("format", fmt.Errorf("a folder's format is jsonl, csv, parquet or bytes, not %q", o.Format))
	case o.Name != "":
		return strict.At("name", errors.New("name applies to format bytes; other files are numbered"))
	}
	for _, name := range o.By {
		if _, err := fieldpath.Parse(name); err != nil {
			return strict.At("by", err)
		}
	}
	return cmp.Or(strict.At("by", o.By.Distinct()), o.part("part").Validate())
}

func (o FolderSink) validateBytes() error {
	if len(o.By) > 0 || o.Roll != (Roll{}) || o.Gzip || len(o.Columns) > 0 || o.Delimiter != "" {
		return strict.At("format", errors.New("with bytes each record is a file as it is, so by, roll, gzip, columns and delimiter do not apply"))
	}
	for _, word := range placeholder.FindAllString(o.Name, -1) {
		if !slices.Contains([]string{"{name}", "{stem}", "{number}"}, word) {
			return strict.At("name", fmt.Errorf("name takes {name}, {stem} and {number}, not %s", word))
		}
	}
	if _, reason := o.fileName("a.b", 1); reason != "" {
		return strict.At("name", errors.New(reason))
	}
	return nil
}

// Resolve makes the path absolute, taking it as relative to dir.
func (o *FolderOptions) Resolve(dir string) { connector.Resolve(dir, &o.Folder) }

func (o FolderSink) String() string { return "folder " + o.Folder }

// Encoding is the same for sinks of which one could go on writing the other's files.
func (o FolderSink) Encoding() string {
	if o.Format == decode.Bytes {
		return decode.Bytes
	}
	return fmt.Sprintf("%s by %q", o.part("part").Encoding(), o.By)
}

// WantsJSON reports whether the sink sets aside what is not JSON.
func (o FolderSink) WantsJSON() bool { return o.Format != decode.Bytes }

// NamesByInput reports whether the sink has to know which file each record came from.
func (o FolderSink) NamesByInput() bool {
	return strings.Contains(o.Name, "{name}") || strings.Contains(o.Name, "{stem}")
}

// Feeds reports whether a source would read the sink's files, or have its own written over.
func (o FolderSink) Feeds(disk allow.FS, source SourceOptions) bool {
	if o.Format == decode.Bytes {
		name, _ := o.fileName(filepath.Base(source.File), 1)
		return disk.RealPath(filepath.Dir(source.File)) == disk.RealPath(o.Folder) || source.Reads(disk, filepath.Join(o.Folder, name))
	}
	dir := o.Folder
	for _, name := range o.By {
		dir = filepath.Join(dir, escape(name)+"=x")
	}
	paths, _ := source.Files(disk) // What cannot be listed is not read.
	return source.Reads(disk, filepath.Join(dir, partName("0", 1)+o.extension())) || slices.ContainsFunc(paths, func(path string) bool {
		return isPart(filepath.Base(path)) && strings.HasPrefix(disk.RealPath(path), disk.RealPath(o.Folder)+string(filepath.Separator))
	})
}

// part returns the options of one of the files.
func (o FolderSink) part(path string) SinkOptions {
	part := o.SinkOptions
	part.File = path
	part.Append = false // It is the folder that is added to.
	part.Format = cmp.Or(o.Format, decode.JSON)
	return part
}

func (o FolderSink) extension() string {
	ext := "." + cmp.Or(o.Format, decode.JSON)
	if o.Gzip {
		ext += ".gz"
	}
	return ext
}

// fileName names the file of a record that came from input, or says why it has none.
func (o FolderSink) fileName(input string, number int64) (name, reason string) {
	if input == "" && o.NamesByInput() {
		return "", "the record came from no single file, so it has no {name} or {stem}"
	}
	base := filepath.Base(input)
	name = strings.NewReplacer("{name}", base, "{stem}", strings.TrimSuffix(base, filepath.Ext(base)), "{number}", strconv.FormatInt(number, 10)).
		Replace(cmp.Or(o.Name, "{number}"))
	switch {
	case name != filepath.Base(name) || !filepath.IsLocal(name) || name == "." || strings.ContainsRune(name, 0) || strings.HasPrefix(name, stagingPrefix):
		return "", fmt.Sprintf("%q is not the name of a file in the folder", name)
	case len(name) > maxName:
		return "", fmt.Sprintf("the name of its file is longer than %d bytes", maxName)
	}
	return name, ""
}

// appendPartition appends the folder that a record's values make, or says why they make none.
func appendPartition(dst []byte, by []string, values *field.Reader) (_ []byte, reason string) {
	for i, name := range by {
		value := noValue
		switch v := values.Value(i); v.Kind() {
		case field.Missing, field.Null:
		case field.String:
			value = escape(string(v.AppendText(nil)))
		case field.Object, field.Array:
			return dst, fmt.Sprintf("the field %s is nested, so it cannot name a folder", name)
		default:
			value = escape(string(v))
		}
		start := len(dst)
		dst = append(append(append(dst, escape(name)...), '='), value...)
		if len(dst)-start > maxName {
			return dst, fmt.Sprintf("the field %s is too long to name a folder", name)
		}
		dst = append(dst, filepath.Separator)
	}
	return dst, ""
}

// escape leaves nothing that means something in a path.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
