package files

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// This file finds the files of logs by their names. A log is a path that is followed.

// listed is a file of a log, as it was found.
type listed struct {
	path string
	stamp
	// current means that it is at the log's own path, and matched that the source's pattern names it.
	current, matched bool
	// age is the 2 of app.log.2, or 0 if the name has a date instead.
	age int
}

// stamp tells one file from another, and whether it has changed.
type stamp struct {
	ID       fileID `json:"id"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{idOf(info), info.Size(), info.ModTime().UnixNano()}
}

// listing has the files of each log, oldest first.
type listing map[string][]listed

// rotation is a way to read a name as that of a log's earlier file.
type rotation struct {
	log string
	age int
}

// rotations returns the logs that a name may have been rotated from, shortest first:
// app.log for app.log.1, app.log-20240131.gz, app-2024-01-31T09-00-00.log and the like.
func rotations(name string) (found []rotation) {
	plain := decode.Uncompressed(name)
	for _, ext := range slices.Compact([]string{filepath.Ext(plain), ""}) {
		stem := strings.TrimSuffix(plain, ext)
		for i := max(len(strings.TrimRight(stem, "0123456789.-_T:")), 1); i < len(stem)-1; i++ {
			suffix := stem[i:]
			// app-2.log is more likely another program's log than an earlier app.log.
			if strings.IndexAny(suffix, ".-_") != 0 || ext != "" && suffix[0] != '.' && len(suffix) <= len("20060102") {
				continue
			}
			r := rotation{log: stem[:i] + ext}
			if len(suffix) <= len(".999") {
				r.age, _ = strconv.Atoi(suffix[1:]) // else 0
			}
			found = append(found, r)
		}
	}
	if plain != name {
		found = append(found, rotation{log: plain})
	}
	return found
}

// lister gathers a listing.
type lister struct {
	disk allow.FS
	// logs maps the paths that logs have, and those of their links' targets, to the logs.
	logs    map[string]string
	matched map[string]bool
	// wanted reports whether a path would be a log if it existed.
	wanted func(path string) bool
	found  listing
	seen   map[fileID]bool
}

// listLogs lists the logs that a pattern has matched, and those that are known but may be absent.
// It looks for rotated files beside them, beside the targets of links, and in one more folder.
func listLogs(disk allow.FS, matched, known []string, folder string, wanted func(string) bool) listing {
	l := lister{disk: disk, logs: map[string]string{}, matched: map[string]bool{}, wanted: wanted, found: listing{}, seen: map[fileID]bool{}}
	for _, path := range slices.Concat(matched, known) {
		l.logs[path] = path
	}
	for _, path := range matched {
		l.matched[path] = true
	}
	folders := []string{folder}
	for _, path := range slices.Concat(matched, known) {
		folders = append(folders, filepath.Dir(path))
		if _, rotated := l.logOf(path); rotated || len(l.found[path]) > 0 {
			continue
		}
		target := path
		if info, err := disk.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			target = allow.RealPath(path)
			l.logs[target] = cmp.Or(l.logs[target], path)
			folders = append(folders, filepath.Dir(target))
		}
		l.add(path, listed{path: target, current: true, matched: true})
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		names, _ := disk.ReadDir(folder) // then none are known
		for _, name := range names {
			path := filepath.Join(folder, name.Name())
			if r, rotated := l.logOf(path); rotated {
				l.add(r.log, listed{path: path, age: r.age, matched: l.matched[path]})
			}
		}
	}
	for _, files := range l.found {
		slices.SortFunc(files, compareAges)
	}
	return l.found
}

// logOf returns the log that a path is a rotated file of.
func (l *lister) logOf(path string) (rotation, bool) {
	dir, name := filepath.Split(path)
	candidates := rotations(name)
	for _, r := range candidates {
		if log, known := l.logs[dir+r.log]; known && log != path {
			return rotation{log, r.age}, true
		}
	}
	for _, r := range candidates {
		// A name that the pattern matches is a log of its own, unless it is like app.log.1.
		ext := filepath.Ext(r.log)
		numbered := strings.ContainsFunc(ext, unicode.IsLetter) && !strings.HasSuffix(decode.Uncompressed(name), ext)
		if (l.logs[path] == "" || numbered) && l.wanted(dir+r.log) {
			return rotation{dir + r.log, r.age}, true
		}
	}
	return rotation{}, false
}

// add lists a regular file, unless it is listed under another name.
func (l *lister) add(log string, file listed) {
	info, err := l.disk.Stat(file.path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	file.stamp = stampOf(info)
	if !l.seen[file.ID] {
		l.seen[file.ID] = true
		l.found[log] = append(l.found[log], file)
	}
}

func compareAges(a, b listed) int {
	switch {
	case a.current:
		return 1
	case b.current:
		return -1
	}
	return cmp.Or(cmp.Compare(a.Modified, b.Modified), b.age-a.age, cmp.Compare(a.path, b.path))
}

// sameFiles reports whether two listings of a log have the same files under the same names.
func sameFiles(a, b []listed) bool {
	names := map[fileID]string{}
	for _, file := range a {
		names[file.ID] = file.path
	}
	return len(a) == len(b) && !slices.ContainsFunc(b, func(file listed) bool { return names[file.ID] != file.path })
}

// findRenamed looks in the folder of a path for a file that was there, under any name.
func findRenamed(disk allow.FS, path string, id fileID) (listed, bool) {
	dir := filepath.Dir(path)
	names, _ := disk.ReadDir(dir) // then it is not found
	for _, name := range names {
		if info, err := name.Info(); err == nil && info.Mode().IsRegular() && idOf(info) == id {
			return listed{path: filepath.Join(dir, name.Name()), stamp: stampOf(info)}, true
		}
	}
	return listed{}, false
}
