// Package runfolder keeps what a host with no data folder must not lose: the
// checkpoints and spools of an application whose source does not give a record
// twice. A run that ends well leaves only the names of its MQTT sessions, and the next one finishes any other.
package runfolder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/filelock"
	"github.com/weir/weir/host/internal/statefile"
)

// format holds the deployment that the checkpoints are of, and then the modules that their snapshots need.
var format = statefile.Format[*deployment.Deployment]{Kind: "run", Version: 1}

var sessionsFormat = statefile.Format[[]spec.Session]{Kind: "sessions", Version: 1}

const shardPrefix = "shard-"

// Folder is one application's, and is locked until it is closed.
type Folder struct {
	Path string
	lock *os.File
}

// ShardDir returns where a shard keeps its files.
func ShardDir(path string, shard int) string {
	return filepath.Join(path, shardPrefix+strconv.Itoa(shard))
}

// Checkpoint returns the file of the checkpoint in a shard's folder.
func Checkpoint(dir string) string { return filepath.Join(dir, "checkpoint") }

// Open makes the folder if it is missing.
func Open(ctx context.Context, path string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := filelock.Lock(ctx, lock); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Folder{Path: path, lock: lock}, nil
}

func (f *Folder) applicationFile() string { return filepath.Join(f.Path, "application") }

// Shards returns the folders of the shards that have not finished.
func (f *Folder) Shards() (dirs []string) {
	entries, _ := os.ReadDir(f.Path) // If it is gone, it holds nothing.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), shardPrefix) {
			dirs = append(dirs, filepath.Join(f.Path, entry.Name()))
		}
	}
	return dirs
}

// Unfinished returns what an earlier run left to be done, with its modules, or nil.
func (f *Folder) Unfinished() (d *deployment.Deployment, modules [][]byte, err error) {
	if len(f.Shards()) == 0 {
		return nil, nil, nil
	}
	d, modules, err = format.Read(f.applicationFile())
	if err != nil {
		return nil, nil, err
	}
	if err := spec.Complete(d); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.applicationFile(), err)
	}
	return d, modules, nil
}

// Covers reports whether a checkpoint may have state that was not flushed, of records that its source does not give again.
func (f *Folder) Covers() bool {
	return slices.ContainsFunc(f.Shards(), func(dir string) bool {
		_, c, _, err := checkpoint.Open(Checkpoint(dir))
		return err != nil || c.Totals.Read > 0 && !c.Done
	})
}

func (f *Folder) sessionsFile() string { return filepath.Join(f.Path, "mqtt-sessions") }

// Sessions returns those of the last run that had any.
func (f *Folder) Sessions() ([]spec.Session, error) {
	sessions, _, err := sessionsFormat.Read(f.sessionsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return sessions, err
}

// Begin notes what is about to run.
func (f *Folder) Begin(d *deployment.Deployment, modules [][]byte) error {
	if sessions := spec.Sessions(d); sessions != nil {
		if err := sessionsFormat.Write(f.sessionsFile(), sessions); err != nil {
			return err
		}
	}
	return format.Write(f.applicationFile(), d, modules...)
}

// Discard drops all that earlier runs left.
func (f *Folder) Discard() (err error) {
	for _, dir := range f.Shards() {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// Close unlocks the folder, and deletes it unless a shard has not finished.
func (f *Folder) Close() error {
	if len(f.Shards()) > 0 {
		return f.lock.Close()
	}
	err := os.Remove(f.applicationFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	err = errors.Join(err, f.lock.Close())
	// Each of these stays if something else is in it.
	for _, path := range []string{f.lock.Name(), f.Path, filepath.Dir(f.Path)} {
		_ = os.Remove(path)
	}
	return err
}
