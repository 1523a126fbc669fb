// Package checkpoint stores a flow's latest checkpoint: a manifest, and the
// immutable chunks of its snapshots. A checkpoint appends to one file only what is
// new. When most of the file is unused, a new file takes its place.
//
// Whatever fails, and whenever the machine stops, the file holds the last
// checkpoint whose Write succeeded, or a later one.
package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/statefile"
)

const (
	// tolerated is the unused bytes that a file may have besides as many as it uses.
	tolerated   = 2 << 20
	draftSuffix = ".new"
)

// Store is safe for concurrent use.
type Store struct {
	path    string
	durable bool
	open    func(path string, flag int) (handle, error)

	// writing is held through a Gather or a Write, and guards the indexes.
	writing sync.Mutex
	// current is the file at path, and draft the one that is to replace it. Either may be nil.
	current, draft *index
	// unlisted says that a draft was renamed, and that its folder is yet to be synced.
	unlisted bool
	// carried has the chunks of the last checkpoint's files, which the next is likely to keep.
	carried []saved.Chunk

	// reading guards what Read uses, which a slow Gather must not hold up.
	reading sync.RWMutex
	// stored has the offsets of the chunks of the last checkpoint.
	stored map[saved.ChunkID]int64
	// migrated has those chunks instead, until a file of an earlier version is replaced.
	migrated map[saved.ChunkID][]byte
}

// Fetch gives each of the missing chunks to keep, verified and packed.
type Fetch func(missing []saved.Chunk, keep func(name saved.Chunk, packed []byte) error) error

// Open returns the store at path and its checkpoint, if it has one. It leaves that file as it is.
func Open(path string) (s *Store, c saved.Checkpoint, found bool, err error) {
	s = Over(path)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, c, false, nil
	} else if err != nil {
		return nil, c, false, err
	}
	defer file.Close()
	v, err := readVersion(file)
	switch {
	case err != nil:
	case v == 1:
		c, s.migrated, err = migrate(path)
		return s, c, err == nil, err
	case v == version:
		c, s.current, err = load(file)
	default:
		err = fmt.Errorf("the checkpoint file has version %d, but this release of Weir reads versions up to %d", v, version)
	}
	if err != nil {
		return nil, c, false, fmt.Errorf("%s: %w", path, err)
	}
	s.stored = maps.Clone(s.current.offsets)
	s.carried = carriedChunks(c)
	_ = os.Remove(path + draftSuffix) // A crash may have left one.
	return s, c, true, nil
}

// Over returns an empty store, whose first Write replaces whatever is at path.
func Over(path string) *Store { return &Store{path: path, durable: true, open: openFile} }

// Remove deletes the store at path.
func Remove(path string) error {
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+draftSuffix))
}

// Temporary returns a store that only hands state from one epoch to the next.
// It makes no file until there is a snapshot, and never waits for the disk.
func Temporary(path string) *Store {
	return &Store{path: path, open: func(path string, flag int) (handle, error) {
		file, err := openFile(path, flag)
		return unsynced{file}, err
	}}
}

// Path returns the store's file, which need not exist.
func (s *Store) Path() string { return s.path }

func openFile(path string, flag int) (handle, error) { return os.OpenFile(path, flag, 0o600) }

type unsynced struct{ handle }

func (unsynced) Sync() error { return nil }

// Read returns a packed chunk of the last checkpoint.
func (s *Store) Read(name saved.Chunk) ([]byte, error) {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if packed := s.migrated[name.ID]; packed != nil {
		return packed, nil
	}
	if s.stored[name.ID] == 0 {
		return nil, fmt.Errorf("%s has no chunk %x", s.path, name.ID[:6])
	}
	return s.readAt(name, s.stored[name.ID])
}

func (s *Store) readAt(name saved.Chunk, offset int64) ([]byte, error) {
	file, err := s.open(s.path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	packed, err := readChunk(file, name, offset)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return packed, nil
}

// Gather stores all the chunks that the next Write will name, and fetches only
// those that it lacks. If it fails, another try goes on from where it stopped.
func (s *Store) Gather(wanted []saved.Chunk, fetch Fetch) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, file, err := s.fill(slices.Concat(wanted, s.carried), fetch)
	if err != nil {
		return err
	}
	return file.Close()
}

// Write makes c the store's checkpoint. Each of its chunks is in the last checkpoint, or was in the latest Gather.
func (s *Store) Write(c saved.Checkpoint) error {
	return s.Copy(c, func(missing []saved.Chunk, _ func(saved.Chunk, []byte) error) error { return s.lost(missing[0]) })
}

func (s *Store) lost(name saved.Chunk) error {
	return fmt.Errorf("%s has lost chunk %x", s.path, name.ID[:6])
}

// Copy is Write for a checkpoint whose other chunks can be fetched.
func (s *Store) Copy(c saved.Checkpoint, fetch Fetch) error {
	wanted := chunksOf(c)
	if !s.durable && len(wanted) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	x, file, err := s.fill(wanted, fetch)
	if err != nil {
		return err
	}
	m := manifest{Checkpoint: c, Offsets: map[saved.ChunkID]int64{}}
	for _, name := range wanted {
		m.Offsets[name.ID] = x.offsets[name.ID]
	}
	if err := errors.Join(x.commit(file, m), file.Close()); err != nil {
		return err
	}
	return s.publish(x, m)
}

// publish makes x the file that is read, and forgets the chunks that its new manifest does not use.
func (s *Store) publish(x *index, m manifest) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	if x == s.draft {
		if err := os.Rename(x.path, s.path); err != nil {
			return err
		}
		x.path = s.path
		s.current = x
		s.draft = nil
		s.unlisted = s.durable
	}
	x.offsets = maps.Clone(m.Offsets)
	s.stored = m.Offsets
	s.migrated = nil
	s.carried = carriedChunks(m.Checkpoint)
	if !s.unlisted {
		return nil
	}
	err := statefile.SyncDir(filepath.Dir(s.path))
	s.unlisted = err != nil
	return err
}

// fill returns the file to write to, open, with every wanted chunk durable in it.
func (s *Store) fill(wanted []saved.Chunk, fetch Fetch) (*index, handle, error) {
	x, file, err := s.target(wanted)
	if err != nil {
		return nil, nil, err
	}
	start := x.end
	err = s.collect(x, wanted, fetch, func(name saved.Chunk, packed []byte) error {
		offset, err := x.append(file, packed)
		if err == nil {
			x.offsets[name.ID] = offset
		}
		return err
	})
	if x.end > start {
		// After a failed sync the system may have dropped what was written.
		if failure := file.Sync(); failure != nil {
			maps.DeleteFunc(x.offsets, func(_ saved.ChunkID, offset int64) bool { return offset >= start })
			x.end = start
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return x, file, nil
}

// collect gives keep what x lacks: from the file before it where it can, and otherwise through fetch.
func (s *Store) collect(x *index, wanted []saved.Chunk, fetch Fetch, keep func(saved.Chunk, []byte) error) error {
	var missing []saved.Chunk
	for _, name := range wanted {
		if x.has(name) || slices.Contains(missing, name) {
			continue
		}
		packed := s.migrated[name.ID]
		if s.current.has(name) {
			packed, _ = s.readAt(name, s.current.offsets[name.ID]) // Its home has it too.
		}
		if packed == nil {
			missing = append(missing, name)
		} else if err := keep(name, packed); err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fetch(missing, keep)
}

// target opens the draft or the current file, unless that is wasteful or was deleted, and then begins a draft.
func (s *Store) target(wanted []saved.Chunk) (*index, handle, error) {
	x := s.current
	if s.draft != nil {
		x = s.draft
	}
	if x != nil && !x.wasteful(wanted) {
		if file, err := s.open(x.path, os.O_WRONLY); !errors.Is(err, fs.ErrNotExist) {
			return x, file, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return nil, nil, err
	}
	x = newIndex(s.path + draftSuffix)
	file, err := s.open(x.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err == nil {
		s.draft = x
	}
	return x, file, err
}
