// Package store keeps what a host must remember of its cluster: its identity, the log, snapshots
// and its peers' addresses. It checks a folder before it changes anything in it.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/liblog"
)

const (
	identityFile = "identity.json"
	peersFile    = "peers.json"
	logFile      = "log.db"
	appliedFile  = "applied"
	snapshotsDir = "snapshots" // raft's choice

	// lockTimeout gives a process that was just killed time to let go of the folder.
	lockTimeout = 300 * time.Millisecond
	// cachedEntries spares the leader a read for each follower.
	cachedEntries = 64
)

var errChecksum = errors.New("its checksum is wrong")

// damaged describes a file that cannot be trusted, and the way out.
func damaged(path string, cause error) error {
	return fmt.Errorf("%s is %w (%w); move the data folder aside and join the cluster again", path, fault.ErrDamaged, cause)
}

// Store is a locked folder, or its equivalent in memory.
type Store struct {
	Log       raft.LogStore
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore

	dir      string
	identity Identity
	health   *health
	db       *raftboltdb.BoltStore
	applied  *os.File
}

// Open checks and locks dir, which it creates if need be. An empty dir gives a store in memory.
// If the folder has an owner, accept may refuse it before anything is written.
func Open(dir string, log *slog.Logger, accept func(Identity) error) (*Store, error) {
	s := &Store{dir: dir, health: newHealth(log)}
	if dir == "" {
		memory := raft.NewInmemStore()
		s.Log = gapless{memory}
		s.Stable = memory
		s.Snapshots = &memorySnapshots{}
		return s, nil
	}
	if err := s.open(log, accept); err != nil {
		_ = s.Close()
		if errors.Is(err, bolterrors.ErrTimeout) {
			err = fmt.Errorf("data folder %s is %w", dir, fault.ErrFolderInUse)
		}
		return nil, err
	}
	return s, nil
}

func (s *Store) open(log *slog.Logger, accept func(Identity) error) (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	s.identity, err = readIdentity(s.path(identityFile))
	if err != nil {
		return err
	}
	s.Snapshots, err = raft.NewFileSnapshotStoreWithLogger(s.dir, 1, liblog.Raft(log))
	if err != nil {
		return fmt.Errorf("data folder %s: %w", s.dir, err)
	}
	found, err := s.inspect()
	if err != nil {
		return err
	}
	if found.end() > 0 {
		if err := accept(s.identity); err != nil {
			return err
		}
	}
	if err := s.openLog(); err != nil {
		return err
	}
	if locked, err := readIdentity(s.path(identityFile)); err != nil || locked != s.identity {
		return fmt.Errorf("data folder %s was %w just now", s.dir, fault.ErrFolderInUse)
	}
	if s.identity.ID != "" && s.identity.Format < Format {
		if err := s.SaveIdentity(s.identity); err != nil {
			return fmt.Errorf("upgrade the data folder %s: %w", s.dir, err)
		}
	}
	RemoveTemporary(s.path(snapshotsDir))
	s.applied, err = os.OpenFile(s.path(appliedFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if found.last > 0 && found.last < found.snapshot {
		return s.Log.DeleteRange(0, found.last) // a crash came between installing a snapshot and this
	}
	return nil
}

func (s *Store) openLog() (err error) {
	path := s.path(logFile)
	s.db, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: lockTimeout}})
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	s.Stable = patientStable{StableStore: s.db, health: s.health}
	s.Log, err = raft.NewLogCache(cachedEntries, gapless{checkedLog{LogStore: s.db, health: s.health}})
	return err
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// Dir returns the folder, which is empty for a store in memory.
func (s *Store) Dir() string { return s.dir }

// Used reports whether the store holds any of a cluster's history.
func (s *Store) Used() bool {
	last, _ := s.Log.LastIndex() // the log has been checked
	snapshots, _ := s.Snapshots.List()
	return last > 0 || len(snapshots) > 0
}

// SaveTerm sets raft's current term. Unlike Stable, it does not wait for a full disk.
func (s *Store) SaveTerm(term uint64) error {
	if s.db != nil {
		return s.db.SetUint64([]byte(TermKey), term)
	}
	return s.Stable.SetUint64([]byte(TermKey), term)
}

// Begin writes the first entry of a new cluster's log.
func (s *Store) Begin(first *raft.Log) error {
	if err := s.SaveTerm(first.Term); err != nil {
		return err
	}
	return s.Log.StoreLog(first)
}

// Applied returns an index up to which the log is known to be committed.
func (s *Store) Applied() uint64 {
	if s.dir == "" {
		return 0
	}
	record, err := os.ReadFile(s.path(appliedFile))
	if err != nil || len(record) != 12 || crc32.ChecksumIEEE(record[:8]) != binary.BigEndian.Uint32(record[8:]) {
		return 0
	}
	return binary.BigEndian.Uint64(record)
}

// SetApplied raises Applied. It is a lower bound, so the write is not synced and may fail.
func (s *Store) SetApplied(index uint64) {
	if s.applied != nil {
		record := binary.BigEndian.AppendUint64(nil, index)
		_, _ = s.applied.WriteAt(binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(record)), 0)
	}
}

// Trouble returns why the last write to the log failed, or nil if it did not.
func (s *Store) Trouble() error { return s.health.trouble() }

// Abandon releases the writes that wait for room on the disk, as if they had succeeded.
// The host must be cut off from its peers by then.
func (s *Store) Abandon() { s.health.abandon() }

// Close unlocks the folder.
func (s *Store) Close() error {
	var err error
	if s.applied != nil {
		err = s.applied.Close()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}
