package spec

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/host/internal/connector/allow"
)

// Files is the regular files that an application reads and writes, each on a
// machine. Links are seen through where this machine has the file, and disk allows it.
type Files struct {
	disk          allow.FS
	writes, reads []file
	patterns      []pattern
}

type file struct {
	disk          allow.FS
	machine, path string
	info          os.FileInfo // nil if it does not exist here
	followed      bool
}

// pattern is a source that is not one existing file.
type pattern struct {
	machine string
	source  Source
}

func find(disk allow.FS, machine, path string) file {
	info, _ := disk.Stat(path)
	return file{disk: disk, machine: machine, path: filepath.Clean(path), info: info}
}

func (f file) isDevice() bool { return f.info != nil && !f.info.Mode().IsRegular() }

func (f file) is(other file) bool {
	switch {
	case f.machine != other.machine:
		return false
	case f.path == other.path:
		return true
	case f.info != nil || other.info != nil:
		return !f.isDevice() && os.SameFile(f.info, other.info)
	}
	return filepath.Base(f.path) == filepath.Base(other.path) &&
		os.SameFile(find(f.disk, "", filepath.Dir(f.path)).info, find(other.disk, "", filepath.Dir(other.path)).info)
}

// Files returns the application's files, as if all were on one machine.
func (a *App) Files() *Files {
	var f Files
	for _, source := range a.Sources {
		f.AddSource("", source)
	}
	_ = a.walk(nil, func(sink *Sink) error {
		f.AddOutput("", sink.Path())
		return nil
	})
	f.AddOutput("", a.Rejected)
	return &f
}

// WritesStdout reports whether a sink is `file: "-"`.
func (a *App) WritesStdout() (found bool) {
	_ = a.walk(nil, func(sink *Sink) error {
		found = found || sink.File == "-"
		return nil
	})
	return found
}

// AddOutput notes a file that is written, unless path is "".
func (f *Files) AddOutput(machine, path string) {
	if out := find(f.disk, machine, path); path != "" && !out.isDevice() {
		f.writes = append(f.writes, out)
	}
}

// AddSource notes the files of a source.
func (f *Files) AddSource(machine string, source Source) {
	if !source.isFile() {
		return
	}
	if in := find(f.disk, machine, source.File); in.info != nil && !in.isDevice() {
		in.followed = source.Follow
		f.reads = append(f.reads, in)
	} else {
		f.patterns = append(f.patterns, pattern{machine, source})
	}
}

// Writes reports whether path is written.
func (f *Files) Writes(path string) bool {
	return slices.ContainsFunc(f.writes, find(f.disk, "", path).is)
}

// Reads reports whether path is a regular file that is read, or would be once it exists.
func (f *Files) Reads(path string) bool {
	target := find(f.disk, "", path)
	return !target.isDevice() && f.readsFrom(target, true)
}

func (f *Files) readsFrom(target file, evenFollowed bool) bool {
	return slices.ContainsFunc(f.reads, func(in file) bool { return (evenFollowed || !in.followed) && in.is(target) }) ||
		slices.ContainsFunc(f.patterns, func(p pattern) bool {
			return (evenFollowed || !p.source.Follow) && p.machine == target.machine && p.source.Reads(f.disk, target.path)
		})
}

// Overwrites returns a file that f writes and other needs, and what other does with it: "reads" or "writes".
// Following another application's output is no clash.
func (f *Files) Overwrites(other *Files) (path, use string) {
	for _, out := range f.writes {
		if slices.ContainsFunc(other.writes, out.is) {
			return out.path, "writes"
		}
		if other.readsFrom(out, false) {
			return out.path, "reads"
		}
	}
	return "", ""
}
