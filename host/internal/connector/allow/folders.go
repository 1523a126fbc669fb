// Package allow confines a user's connectors to the folders that a host allows them.
package allow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// placeholder stands for the user's name in a folder's.
const placeholder = "{user}"

// Folders are those that a host allows. The zero value has none.
type Folders struct {
	all []folder
	// private are the host's own files and folders, without links.
	private []string
}

// folder is base, which the host's owner chose and which has no links, and then the names in own.
// Those start with the one that has the placeholder. The user may be able to replace them, so none may be a link.
type folder struct {
	base string
	own  []string
}

func (f folder) path() string { return filepath.Join(append([]string{f.base}, f.own...)...) }

// NewFolders checks folders, whose names may have {user}. None may hold or lie within one of the private paths.
func NewFolders(written, private []string) (Folders, error) {
	var folders Folders
	for _, path := range private {
		if path != "" {
			folders.private = append(folders.private, RealPath(path))
		}
	}
	for _, dir := range written {
		f, err := parseFolder(dir)
		if err != nil {
			return Folders{}, fmt.Errorf("cannot allow %q: %w", dir, err)
		}
		if path := folders.exposes(f); path != "" {
			return Folders{}, fmt.Errorf("cannot allow %q: users would reach %s, which is the host's own", dir, path)
		}
		folders.all = append(folders.all, f)
	}
	return folders, nil
}

func parseFolder(dir string) (folder, error) {
	if dir == "" {
		return folder{}, errors.New("it names no folder")
	}
	base, err := filepath.Abs(dir)
	var own []string
	for ; strings.Contains(base, placeholder); base = filepath.Dir(base) {
		own = slices.Insert(own, 0, filepath.Base(base))
	}
	if info, err := os.Stat(base); err == nil && !info.IsDir() {
		return folder{}, errors.New("it is no folder")
	}
	return folder{RealPath(base), own}, err
}

// exposes returns a private path that a folder holds or lies within, or "".
func (f Folders) exposes(dir folder) string {
	for _, path := range f.private {
		if below(dir.path(), path) != "" || below(path, dir.path()) != "" {
			return path
		}
	}
	return ""
}

// For returns what a user may use. For "" that is the whole machine.
func (f Folders) For(user string) FS {
	if user == "" {
		return FS{}
	}
	c := &confinement{user: user}
	for _, dir := range f.all {
		dir.own = slices.Clone(dir.own)
		for i, name := range dir.own {
			dir.own[i] = strings.ReplaceAll(name, placeholder, user)
		}
		// With /home/{user}, a user may be named after the account of the host.
		if f.exposes(dir) == "" {
			c.folders = append(c.folders, dir)
		}
	}
	return FS{c}
}

// below returns path relative to dir, or "" if it is elsewhere.
func below(dir, path string) string {
	if rest, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rest) {
		return rest
	}
	return ""
}

// RealPath resolves the links in the part of a path that exists.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(RealPath(dir), filepath.Base(path))
	}
	return path
}

// open returns the folder, and makes it first if create is set.
func (f folder) open(create bool) (*os.Root, error) {
	if create {
		_ = os.MkdirAll(f.base, 0o777) // If it is still missing, the next line says so.
	}
	root, err := os.OpenRoot(f.base)
	for _, name := range f.own {
		if err != nil {
			break
		}
		parent := root
		if create {
			_ = parent.Mkdir(name, 0o777)
		}
		root, err = descend(parent, name)
		_ = parent.Close() // It was only read.
	}
	return root, err
}

// descend opens a folder that is not a link.
func descend(parent *os.Root, name string) (*os.Root, error) {
	listed, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	notFolder := fmt.Errorf("%w: %s is a link, or no folder", ErrOutside, filepath.Join(parent.Name(), name))
	if listed.Mode().Type() != fs.ModeDir {
		return nil, notFolder
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := root.Stat("."); err != nil || !os.SameFile(opened, listed) {
		return nil, errors.Join(notFolder, root.Close())
	}
	return root, nil
}
