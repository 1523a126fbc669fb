package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spelling"
)

// Files lists the files that the source would read now, in order. A stream has none.
func (o SourceOptions) Files() ([]string, error) {
	if streamName(o.File, o.Stream) != "" {
		return nil, nil
	}
	info, err := os.Stat(o.File)
	switch {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s is a folder; to read its files, use a pattern such as %s", o.File, filepath.Join(o.File, "*.csv"))
	case err == nil:
		return []string{o.File}, nil
	case !isPattern(o.File):
		return nil, explainMissing(o.File, err)
	}
	root, parts := splitPattern(o.File)
	paths, err := expand(root, parts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.File, err)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no file matches %s", o.File)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Reads reports whether the source reads the file at path, or would once it
// exists. Links and other spellings of a path are seen through.
func (o SourceOptions) Reads(path string) bool {
	if path == "" || streamName(o.File, o.Stream) != "" {
		return false
	}
	if target, err := os.Stat(path); err == nil {
		paths, _ := o.Files() // what cannot be listed is not read
		return target.Mode()&fs.ModeCharDevice == 0 && slices.ContainsFunc(paths, func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && os.SameFile(info, target)
		})
	}
	root, parts := splitPattern(o.File)
	rest, err := filepath.Rel(realPath(root), realPath(path))
	return err == nil && matchParts(parts, strings.Split(rest, string(filepath.Separator)))
}

// realPath resolves the links in the part of a path that exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}

// isPattern reports whether the part of a path that does not exist has wildcards.
func isPattern(path string) bool {
	_, parts := splitPattern(path)
	return strings.ContainsAny(strings.Join(parts, ""), "*?[")
}

// splitPattern returns the deepest folder of a pattern that exists as written,
// so that brackets in its name are not wildcards, and the names after it.
func splitPattern(pattern string) (root string, parts []string) {
	for root = filepath.Clean(pattern); ; {
		dir := filepath.Dir(root)
		if info, err := os.Stat(root); dir == root || err == nil && info.IsDir() {
			return root, parts
		}
		root, parts = dir, slices.Insert(parts, 0, filepath.Base(root))
	}
}

// expand is filepath.Glob with "**" for any depth of folders. Unlike that, it
// reports a folder that it cannot read, and yields only regular files.
func expand(path string, parts []string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case len(parts) == 0 && info.Mode().IsRegular():
		return []string{path}, nil
	case len(parts) == 0 || !info.IsDir():
		return nil, nil
	}
	if _, err := filepath.Match(parts[0], ""); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var paths []string
	if parts[0] == "**" && len(parts) > 1 {
		paths, err = expand(path, parts[1:])
	}
	for _, entry := range entries {
		if err != nil || !matchName(parts[0], entry.Name()) {
			continue
		}
		rest := parts[1:]
		if parts[0] == "**" && entry.IsDir() {
			rest = parts
		} else if parts[0] == "**" && len(rest) > 0 {
			continue
		}
		var found []string
		found, err = expand(filepath.Join(path, entry.Name()), rest)
		paths = append(paths, found...)
	}
	return paths, err
}

// matchName matches as a shell does: a wildcard does not match a leading dot.
func matchName(pattern, name string) bool {
	matched, _ := filepath.Match(pattern, name) // a bad pattern matches nothing
	return pattern == name || matched && (name[0] != '.' || pattern[0] == '.')
}

func matchParts(parts, names []string) bool {
	if len(parts) == 0 || len(names) == 0 {
		return len(parts) == len(names)
	}
	if parts[0] == "**" && (matchParts(parts[1:], names) || matchName("*", names[0]) && matchParts(parts, names[1:])) {
		return true
	}
	return matchName(parts[0], names[0]) && matchParts(parts[1:], names[1:])
}

func explainMissing(path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, _ := os.ReadDir(filepath.Dir(path)) // only for a hint
	var alike []string
	for _, entry := range entries {
		if strings.EqualFold(filepath.Ext(entry.Name()), filepath.Ext(path)) {
			alike = append(alike, entry.Name())
		}
	}
	if nearest := spelling.Nearest(filepath.Base(path), alike); nearest != "" && nearest != filepath.Base(path) {
		return fmt.Errorf("%s: %w; did you mean %s?", path, fs.ErrNotExist, nearest)
	}
	return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
}
