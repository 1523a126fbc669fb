package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/internal/spelling"
)

// Files lists the files that the source would read now, in order. A stream has none.
func (o SourceOptions) Files(disk allow.FS) ([]string, error) {
	if streamName(o.File, o.Stream) != "" {
		return nil, nil
	}
	info, err := disk.Stat(o.File)
	switch {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s is a folder; to read its files, use a pattern such as %s", o.File, filepath.Join(o.File, "*.csv"))
	case err == nil:
		return []string{o.File}, nil
	case errors.Is(err, allow.ErrOutside) || !isPattern(disk, o.File):
		return nil, explainMissing(disk, o.File, err)
	}
	paths, err := splitPattern(disk, o.File).expand()
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%w %s", errNoMatch, o.File)
	}
	return paths, err
}

var errNoMatch = errors.New("no file matches")

// Reads reports whether the source reads the file at path, or would once it
// exists. Links and other spellings of a path are seen through.
func (o SourceOptions) Reads(disk allow.FS, path string) bool {
	if path == "" || streamName(o.File, o.Stream) != "" {
		return false
	}
	if target, err := disk.Stat(path); err == nil {
		// What cannot be listed is not read, unless it may be another's to list.
		if paths, err := o.Files(disk); !errors.Is(err, allow.ErrOutside) {
			return target.Mode()&fs.ModeCharDevice == 0 && slices.ContainsFunc(paths, func(path string) bool {
				info, err := disk.Stat(path)
				return err == nil && os.SameFile(info, target)
			})
		}
	}
	p := splitPattern(disk, o.File)
	p.root = disk.RealPath(p.root)
	return p.matches(disk.RealPath(path))
}

// pattern is a folder, and what to match below it, with slashes between the names.
type pattern struct {
	disk        allow.FS
	root, below string
}

// isPattern reports whether the part of a path that does not exist has wildcards.
func isPattern(disk allow.FS, path string) bool {
	return strings.ContainsAny(splitPattern(disk, path).below, "*?[{")
}

// splitPattern takes the deepest folder that exists as written for the root, so that brackets in its name are not wildcards.
func splitPattern(disk allow.FS, written string) pattern {
	for p := (pattern{disk: disk, root: filepath.Clean(written)}); ; {
		dir := filepath.Dir(p.root)
		if info, err := disk.Stat(p.root); dir == p.root || err == nil && info.IsDir() {
			return p
		}
		p = pattern{disk, dir, path.Join(filepath.Base(p.root), p.below)}
	}
}

// expand lists the regular files that match, in bytewise order. It reports a folder that it cannot read.
func (p pattern) expand() ([]string, error) {
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden()}
	if strings.Contains(p.below, "**") {
		options = append(options, doublestar.WithNoFollow()) // or a link to a folder would give its files twice
	}
	names, err := doublestar.Glob(p.disk.Dir(p.root), p.below, options...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(p.root, p.below), err)
	}
	var paths []string
	for _, name := range names {
		path := filepath.Join(p.root, name)
		if info, err := p.disk.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// matches reports whether expand would list a path if it existed.
func (p pattern) matches(path string) bool {
	below, err := filepath.Rel(p.root, path)
	if err != nil || !filepath.IsLocal(below) {
		return false
	}
	below = filepath.ToSlash(below)
	hidden := strings.Count("/"+below, "/.") > strings.Count("/"+p.below, "/.")
	return below == p.below || !hidden && doublestar.MatchUnvalidated(p.below, below)
}

func explainMissing(disk allow.FS, path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, _ := disk.ReadDir(filepath.Dir(path)) // only for a hint
	// An extension that many files share must not make their names seem near.
	name, ext := filepath.Base(path), filepath.Ext(path)
	var stems []string
	files := map[string]string{}
	for _, entry := range entries {
		stem, other := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())), filepath.Ext(entry.Name())
		if entry.Name() != name && (strings.EqualFold(other, ext) || stem+ext == name || stem == name) {
			stems = append(stems, stem)
			files[stem] = entry.Name()
		}
	}
	if near := spelling.Nearest(strings.TrimSuffix(name, ext), stems); near != "" {
		return fmt.Errorf("%s: %w; did you mean %s?", path, fs.ErrNotExist, files[near])
	}
	return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
}
