package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// TermKey is where raft keeps its current term in the stable store.
const TermKey = "CurrentTerm"

// extent is how much history a folder holds.
type extent struct {
	first, last uint64 // the unbroken run of entries at the end of the log
	snapshot    uint64 // the last entry in the snapshot
}

func (e extent) end() uint64 { return max(e.last, e.snapshot) }

// inspect reads the log and the snapshot, and makes sure that they cover all that this host has applied.
func (s *Store) inspect() (found extent, err error) {
	found, err = s.inspectLog()
	if err != nil {
		return found, err
	}
	found.snapshot, err = s.inspectSnapshot()
	switch {
	case err != nil:
		err = damaged(s.path(snapshotsDir), err)
	case found.first > found.snapshot+1:
		err = damaged(s.path(snapshotsDir), fmt.Errorf("no snapshot holds the entries before %d", found.first))
	case found.end() < s.Applied() || found.end() == 0 && s.identity.Admitted:
		err = damaged(s.path(logFile), fmt.Errorf("it ends early, at entry %d", found.end()))
	case found.end() > 0 && s.identity.ID == "":
		err = damaged(s.path(identityFile), errors.New("it is missing"))
	}
	return found, err
}

func (s *Store) inspectLog() (extent, error) {
	path := s.path(logFile)
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		if s.identity.Admitted {
			return extent{}, damaged(path, errors.New("it is missing or empty"))
		}
		return extent{}, nil
	}
	found, err := readLog(path)
	switch {
	case err == nil || errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, fs.ErrPermission):
		return found, err
	case s.identity.ID == "" && !s.hasProgress():
		// A first start was cut short, by a full disk perhaps, while it created the file.
		return extent{}, os.Remove(path)
	}
	return extent{}, damaged(path, err)
}

// hasProgress reports whether any start got as far as opening the log.
func (s *Store) hasProgress() bool {
	_, err := os.Stat(s.path(appliedFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// readLog turns the panics and memory faults with which bbolt meets a bad page into errors.
func readLog(path string) (found extent, err error) {
	var file *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page is unreadable: %v", cause)
			_ = file.Close()
		}
	}()
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{
		ReadOnly: true, PreLoadFreelist: true, Timeout: lockTimeout,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	}})
	if err != nil {
		return extent{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return readEntries(db)
}

func readEntries(db *raftboltdb.BoltStore) (found extent, err error) {
	found.last, err = db.LastIndex()
	if err != nil || found.last == 0 {
		return found, err
	}
	term, err := db.GetUint64([]byte(TermKey))
	if err != nil {
		return found, fmt.Errorf("the term: %w", err)
	}
	for index := found.last; index > 0; index-- {
		var entry raft.Log
		err := checkedLog{LogStore: db}.GetLog(index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) && index < found.last {
			break
		}
		if err != nil {
			return found, err
		}
		if entry.Term > term {
			return found, fmt.Errorf("entry %d is from a term that has not begun", index)
		}
		found.first = index
	}
	return found, nil
}

// inspectSnapshot returns the last index in the snapshot, or 0 if there is none.
func (s *Store) inspectSnapshot() (uint64, error) {
	snapshots, err := s.Snapshots.List()
	if err != nil || len(snapshots) == 0 {
		return 0, err
	}
	meta, content, err := s.Snapshots.Open(snapshots[0].ID) // verifies the checksum
	if err != nil {
		return 0, err
	}
	return meta.Index, content.Close()
}
