package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// logFile is a rotated file of a log.
type logFile struct {
	path string
	info fs.FileInfo
	// age is the 2 of app.log.2, or 0 if the name has a date instead.
	age int
}

// rotated lists the earlier files of a log, oldest first: app.log.1,
// app.log-20240131.gz, app-2024-01-31T09-00-00.log and the like.
func rotated(path string) []logFile {
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // then none are known
	var found []logFile
	for _, entry := range entries {
		stamp := rotationStamp(name, entry.Name())
		if stamp == "" {
			continue
		}
		old := logFile{path: dir + entry.Name()}
		if len(stamp) <= 3 {
			old.age, _ = strconv.Atoi(stamp) // else 0
		}
		var err error
		if old.info, err = os.Stat(old.path); err == nil && old.info.Mode().IsRegular() {
			found = append(found, old)
		}
	}
	slices.SortFunc(found, func(a, b logFile) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), b.age-a.age, cmp.Compare(a.path, b.path))
	})
	return found
}

// rotationStamp returns the number or date by which a name differs from the log's, or "".
func rotationStamp(log, name string) string {
	name = strings.TrimSuffix(name, ".gz")
	stamp, ok := strings.CutPrefix(name, log)
	if ext := filepath.Ext(log); !ok && strings.HasSuffix(name, ext) {
		stamp, ok = strings.CutPrefix(strings.TrimSuffix(name, ext), strings.TrimSuffix(log, ext))
		// app-2.log is more likely another program's log than an earlier app.log.
		ok = ok && (strings.HasPrefix(stamp, ".") || len(stamp) > len("20060102"))
	}
	if !ok || len(stamp) < 2 || strings.IndexAny(stamp, ".-_") != 0 || strings.Trim(stamp, "0123456789.-_T:") != "" {
		return ""
	}
	return stamp[1:]
}

// later returns the rotated files that came after the given one.
func later(all []logFile, file fs.FileInfo) []logFile {
	if i := slices.IndexFunc(all, func(old logFile) bool { return os.SameFile(old.info, file) }); i >= 0 {
		return all[i+1:]
	}
	return slices.DeleteFunc(all, func(old logFile) bool { return !old.info.ModTime().After(file.ModTime()) })
}

// openSuccessor opens the file that came after a finished one, passing over a
// compressed copy of that. It returns nil if it is too early to tell.
func openSuccessor(log string, finished fs.FileInfo, isCopy func(path string) bool) (*os.File, error) {
	// Looked at before the list is made, so that a rotation in between cannot hide a file.
	next := logFile{path: log}
	next.info, _ = os.Stat(log) // nil matches no file below
	all := rotated(log)
	for _, old := range later(slices.Clone(all), finished) {
		if !strings.HasSuffix(old.path, ".gz") || !isCopy(old.path) {
			next = old
			break
		}
	}
	file, err := os.Open(next.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, next.info) || !sameFiles(all, rotated(log)) {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func sameFiles(a, b []logFile) bool {
	return slices.EqualFunc(a, b, func(a, b logFile) bool { return a.path == b.path && os.SameFile(a.info, b.info) })
}
