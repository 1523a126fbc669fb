package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
)

// A folder sink writes each file in a hidden folder, as NUMBER-NAME.tmp. It
// moves into view once it is complete and a stored checkpoint covers all of it.
const (
	stagingPrefix = ".weir-"
	stagedSuffix  = ".tmp"
	// storedFile, in the hidden folder, has the Serial of the latest mark that is known to be stored.
	storedFile = "stored"
	// draftFile is there if the files are to replace those of earlier runs.
	draftFile         = "draft"
	folderMarkVersion = 1
)

// folderMark says which staged files count: those numbered below Next, whole unless they are in Open.
type folderMark struct {
	Version int `json:"version"`
	// Run tells these files from those of other starts of the application.
	Run    string `json:"run"`
	Serial int64  `json:"serial"`
	Next   int64  `json:"next"`
	// Draft holds all files back until the input ends. If there is a draftFile, that must be whole.
	Draft bool `json:"draft,omitempty"`
	// Replaces is set if a file of format bytes may take the place of one that is older than this.
	Replaces time.Time  `json:"replaces,omitzero"`
	Open     []openPart `json:"open,omitempty"`
	Columns  []string   `json:"columns,omitempty"`
}

// openPart is a file that is not yet complete.
type openPart struct {
	Dir    string    `json:"dir,omitempty"`
	Number int64     `json:"number"`
	Size   int64     `json:"size"`
	Begun  time.Time `json:"begun"`
}

func parseFolderMark(mark connector.Mark) (*folderMark, error) {
	if len(mark) == 0 {
		return nil, nil
	}
	var m folderMark
	if err := json.Unmarshal(mark, &m); err != nil {
		return nil, fmt.Errorf("the checkpoint's position is damaged: %w", err)
	}
	if m.Version != folderMarkVersion {
		return nil, fmt.Errorf("the checkpoint's position has version %d, but this build reads version %d", m.Version, folderMarkVersion)
	}
	return &m, nil
}

func partName(run string, number int64) string { return fmt.Sprintf("part-%s-%06d", run, number) }

var isPart = regexp.MustCompile(`^part-\d{8}T\d{9}-\d{6,}\.\w+(\.gz)?$`).MatchString

// staging is the hidden folder of one run.
type staging struct {
	disk        allow.FS
	folder, run string
	// within is the sink's folder or, if hosts share that, the folder of its claim.
	within string
}

func boardOf(folder string) string { return filepath.Join(folder, ".weir") }

// staged is a file in it, which is to be Dir/Name of the sink's folder.
type staged struct {
	dir    string
	number int64
	name   string
}

func (s staging) root() string { return filepath.Join(s.within, stagingPrefix+s.run) }

func (s staging) path(f staged) string {
	return filepath.Join(s.root(), f.dir, fmt.Sprintf("%d-%s%s", f.number, f.name, stagedSuffix))
}

func stagingsOf(disk allow.FS, folder string) (all []staging) {
	for _, within := range append(claim.Dirs(disk, boardOf(folder)), folder) {
		entries, _ := disk.ReadDir(within) // A folder that is not there has none.
		for _, entry := range entries {
			if run, is := strings.CutPrefix(entry.Name(), stagingPrefix); is && entry.IsDir() {
				all = append(all, staging{disk, folder, run, within})
			}
		}
	}
	return all
}

// list returns the files in the order in which they were begun.
func (s staging) list() (files []staged, err error) {
	err = fs.WalkDir(s.disk.Dir(s.root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return ignoreMissing(err)
		}
		rest, is := strings.CutSuffix(entry.Name(), stagedSuffix)
		digits, name, _ := strings.Cut(rest, "-")
		if number, notNumber := strconv.ParseInt(digits, 10, 64); is && notNumber == nil && !entry.IsDir() {
			files = append(files, staged{filepath.Dir(filepath.Join(s.root(), path))[len(s.root()):], number, name})
		}
		return nil
	})
	slices.SortFunc(files, func(a, b staged) int { return int(a.number - b.number) })
	return files, err
}

// naming makes finding a free name and taking it one step.
var naming sync.Mutex

// publish brings complete files into view, unless that is done.
func (s staging) publish(replaces time.Time, files ...staged) error {
	err := s.convertStaged(files)
	for _, f := range files {
		if err == nil {
			err = s.move(f, replaces)
		}
	}
	return err
}

// move gives a file its number too if its name is taken by one that is not older than replaces.
func (s staging) move(f staged, replaces time.Time) error {
	naming.Lock()
	defer naming.Unlock()
	dir := filepath.Join(s.folder, f.dir)
	if err := s.disk.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for name, ext := f.name, filepath.Ext(f.name); ; name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, ext), f.number, ext) {
		info, err := s.disk.Lstat(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && info.ModTime().Before(replaces) {
			return ignoreMissing(s.disk.Rename(s.path(f), filepath.Join(dir, name)))
		} else if err != nil {
			return err
		}
	}
}

// settle publishes what is complete at a mark that is stored.
func (s staging) settle(m *folderMark) error {
	if m.Draft {
		return nil
	}
	files, err := s.list()
	open := map[int64]bool{}
	for _, part := range m.Open {
		open[part.Number] = true
	}
	if err == nil {
		err = s.publish(m.Replaces, slices.DeleteFunc(files, func(f staged) bool { return f.number >= m.Next || open[f.number] })...)
	}
	if err != nil {
		return err
	}
	return ignoreMissing(s.disk.WriteFile(filepath.Join(s.root(), storedFile), strconv.AppendInt(nil, m.Serial, 10), 0o666))
}

// stored returns the Serial of a mark that is stored, or 0.
func (s staging) stored() int64 {
	text, _ := s.disk.ReadFile(filepath.Join(s.root(), storedFile))
	serial, _ := strconv.ParseInt(string(text), 10, 64) // While it is being written it is empty, or less.
	return serial
}

// finish publishes all the files of lines, as far as they have whole lines, and deletes the hidden folder.
func (s staging) finish() error {
	files, err := s.ready()
	if err == nil {
		err = s.publish(time.Time{}, files...)
	}
	if err != nil {
		return err
	}
	s.disk.SyncDir(s.folder)
	return s.disk.RemoveAll(s.root())
}

// ready makes all the files of lines fit to be seen, and returns those that are not empty.
func (s staging) ready() (ready []staged, _ error) {
	files, err := s.list()
	for _, f := range files {
		if err != nil || !isPart(f.name) {
			continue
		}
		var size int64
		size, err = trimTorn(s.disk, s.path(f))
		if err == nil && size > 0 {
			ready = append(ready, f)
		}
	}
	if err != nil {
		return nil, err
	}
	return ready, s.convertStaged(ready)
}

// trimTorn cuts an unfinished line off a file, unless that is compressed or converted, and returns its size.
func trimTorn(disk allow.FS, path string) (size int64, err error) {
	file, err := disk.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if compressionOf(file) != plain || isConverted(disk, path) {
		return info.Size(), nil
	}
	block := make([]byte, witnessBytes)
	for size = info.Size(); size > 0; {
		start := max(0, size-witnessBytes)
		if _, err := file.ReadAt(block[:size-start], start); err != nil {
			return 0, err
		}
		end := bytes.LastIndexByte(block[:size-start], '\n')
		size = start + int64(end+1)
		if end >= 0 {
			break
		}
	}
	return size, file.Truncate(size)
}

// earlierParts lists the files of other runs, relative to the sink's folder.
func (s staging) earlierParts() (paths []string, err error) {
	err = fs.WalkDir(s.disk.Dir(s.folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && !strings.Contains(entry.Name(), "="):
			return fs.SkipDir
		case isPart(entry.Name()) && !strings.HasPrefix(entry.Name(), "part-"+s.run):
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

// dropEarlier deletes the files of other runs or, if there is a folder to keep them in, moves them there.
func (s staging) dropEarlier(keepIn string) error {
	paths, err := s.earlierParts()
	for _, path := range paths {
		if err != nil {
			break
		}
		from, to := filepath.Join(s.folder, path), filepath.Join(keepIn, path)
		if keepIn == "" {
			err = s.disk.Remove(from)
		} else if err = s.disk.MkdirAll(filepath.Dir(to), 0o777); err == nil {
			err = s.disk.Rename(from, to)
		}
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			_ = s.disk.Remove(filepath.Join(s.folder, dir)) // It stays unless it is empty.
		}
	}
	return err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
