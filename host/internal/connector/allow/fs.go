package allow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ErrOutside is wrapped by every refusal.
var ErrOutside = errors.New("not allowed")

// FS is what a connector may use of its machine. Its methods are package os's functions,
// and connectors call no others. The zero value is the whole machine.
type FS struct{ confined *confinement }

type confinement struct {
	user    string
	folders []folder
}

// Confined reports whether only some folders are allowed, and nothing else of the host's.
func (f FS) Confined() bool { return f.confined != nil }

// Check refuses a path that is not allowed, ahead of its use.
func (f FS) Check(path string) error {
	if _, err := f.Stat(path); errors.Is(err, ErrOutside) {
		return err
	}
	return nil
}

// RealPath is the function of that name, but tells nothing of a path that is not allowed.
func (f FS) RealPath(path string) string {
	if f.Confined() && f.Check(path) != nil {
		return filepath.Clean(path)
	}
	return RealPath(path)
}

// Getenv returns a variable of the host's environment.
func (f FS) Getenv(name string) (string, error) {
	if f.Confined() {
		return "", fmt.Errorf("the variable %s is %w: the host's environment is for admins; use {file: PATH}", name, ErrOutside)
	}
	return os.Getenv(name), nil
}

// A mode says how an operation finds its path.
type mode int

const (
	// target follows a link at the end of the path, and entry does not. making is target, and creates the allowed folder.
	target mode = iota
	entry
	making
)

// locate opens the allowed folder that has all the paths, and returns them relative to it. Resolving their links only
// chooses the folder, and lets absolute links within it work: the root is what refuses, also if a link changes meanwhile.
func (c *confinement) locate(how mode, paths ...string) (*os.Root, []string, error) {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		switch {
		case !filepath.IsAbs(path):
		case how == entry:
			resolved[i] = filepath.Join(RealPath(filepath.Dir(filepath.Clean(path))), filepath.Base(filepath.Clean(path)))
		default:
			resolved[i] = RealPath(path)
		}
	}
	var allowed []string
	for _, dir := range c.folders {
		var names []string
		for _, path := range resolved {
			names = append(names, below(dir.path(), path))
		}
		if !slices.Contains(names, "") {
			root, err := dir.open(how == making)
			return root, names, err
		}
		allowed = append(allowed, dir.path())
	}
	if len(allowed) == 0 {
		return nil, nil, fmt.Errorf("%w: this host lets %s use no files; see weir host --allow", ErrOutside, c.user)
	}
	return nil, nil, fmt.Errorf("%w: this host lets %s use files only within %s", ErrOutside, c.user, strings.Join(allowed, " and "))
}

// within does an operation on a path, with the function of package os if nothing is confined.
func within[T any](f FS, op, path string, how mode, plain func(string) (T, error), rooted func(*os.Root, string) (T, error)) (result T, err error) {
	if !f.Confined() {
		return plain(path)
	}
	root, names, err := f.confined.locate(how, path)
	if err == nil {
		defer root.Close()
		result, err = rooted(root, names[0])
	}
	return result, describe(op, path, err)
}

// describe gives an error the path as it was written.
func describe(op, path string, err error) error {
	if inner, is := errors.AsType[*fs.PathError](err); is {
		err = inner.Err
	}
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// change is within for an operation with no result.
func (f FS) change(op, path string, how mode, plain func(string) error, rooted func(*os.Root, string) error) error {
	_, err := within(f, op, path, how,
		func(path string) (struct{}, error) { return struct{}{}, plain(path) },
		func(root *os.Root, name string) (struct{}, error) { return struct{}{}, rooted(root, name) })
	return err
}

// orNull lets everyone have the null device.
func (f FS) orNull(path string) FS {
	if path == os.DevNull {
		return FS{}
	}
	return f
}

// Open is [os.Open].
func (f FS) Open(path string) (*os.File, error) { return f.OpenFile(path, os.O_RDONLY, 0) }

// OpenFile is [os.OpenFile].
func (f FS) OpenFile(path string, flag int, perm fs.FileMode) (*os.File, error) {
	return within(f.orNull(path), "open", path, target,
		func(path string) (*os.File, error) { return os.OpenFile(path, flag, perm) },
		func(root *os.Root, name string) (*os.File, error) { return root.OpenFile(name, flag, perm) })
}

// Stat is [os.Stat].
func (f FS) Stat(path string) (fs.FileInfo, error) {
	return within(f.orNull(path), "stat", path, target, os.Stat, (*os.Root).Stat)
}

// Lstat is [os.Lstat].
func (f FS) Lstat(path string) (fs.FileInfo, error) {
	return within(f, "lstat", path, entry, os.Lstat, (*os.Root).Lstat)
}

// ReadFile is [os.ReadFile].
func (f FS) ReadFile(path string) ([]byte, error) {
	return within(f, "read", path, target, os.ReadFile, (*os.Root).ReadFile)
}

// ReadDir is [os.ReadDir].
func (f FS) ReadDir(path string) ([]fs.DirEntry, error) {
	return within(f, "open", path, target, os.ReadDir, func(root *os.Root, name string) ([]fs.DirEntry, error) {
		dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may be a FIFO.
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		entries, err := dir.ReadDir(-1)
		slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
		return entries, err
	})
}

// WriteFile is [os.WriteFile].
func (f FS) WriteFile(path string, data []byte, perm fs.FileMode) error {
	file, err := f.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// Truncate is [os.Truncate].
func (f FS) Truncate(path string, size int64) error {
	file, err := f.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Close())
}

// Chmod is [os.Chmod].
func (f FS) Chmod(path string, perm fs.FileMode) error {
	return f.change("chmod", path, target,
		func(path string) error { return os.Chmod(path, perm) },
		func(root *os.Root, name string) error { return root.Chmod(name, perm) })
}

// Mkdir is [os.Mkdir].
func (f FS) Mkdir(path string, perm fs.FileMode) error {
	return f.change("mkdir", path, entry,
		func(path string) error { return os.Mkdir(path, perm) },
		func(root *os.Root, name string) error { return root.Mkdir(name, perm) })
}

// MkdirAll is [os.MkdirAll].
func (f FS) MkdirAll(path string, perm fs.FileMode) error {
	return f.change("mkdir", path, making,
		func(path string) error { return os.MkdirAll(path, perm) },
		func(root *os.Root, name string) error { return root.MkdirAll(name, perm) })
}

// Remove is [os.Remove].
func (f FS) Remove(path string) error {
	return f.change("remove", path, entry, os.Remove, (*os.Root).Remove)
}

// RemoveAll is [os.RemoveAll].
func (f FS) RemoveAll(path string) error {
	return f.change("remove", path, entry, os.RemoveAll, (*os.Root).RemoveAll)
}

// Rename is [os.Rename], within one allowed folder.
func (f FS) Rename(from, to string) error {
	if !f.Confined() {
		return os.Rename(from, to)
	}
	root, names, err := f.confined.locate(entry, from, to)
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	defer root.Close()
	return root.Rename(names[0], names[1])
}

// SyncDir makes a folder's entries durable. Users' files may be on a system that cannot, which is no failure.
func (f FS) SyncDir(path string) {
	if dir, err := f.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// Dir is [os.DirFS], but also for names that are not UTF-8.
func (f FS) Dir(path string) fs.FS { return dirFS{f, path} }

type dirFS struct {
	FS
	path string
}

func (d dirFS) Open(name string) (fs.File, error) { return d.FS.Open(filepath.Join(d.path, name)) }

func (d dirFS) ReadFile(name string) ([]byte, error) {
	return d.FS.ReadFile(filepath.Join(d.path, name))
}

func (d dirFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return d.FS.ReadDir(filepath.Join(d.path, name))
}

// Stat does not open a file, which would wait if that is a FIFO. A file has nothing below it.
func (d dirFS) Stat(name string) (fs.FileInfo, error) {
	info, err := d.FS.Stat(filepath.Join(d.path, name))
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	return info, err
}
