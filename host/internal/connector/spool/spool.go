// Package spool is a bounded queue on disk, for input that its sender cannot send
// again: it is stored before it is acknowledged, and kept until a checkpoint covers it.
package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/statefile"
	"github.com/weir/weir/internal/strict"
)

const (
	// defaultSize and minSize are bounds on a spool's files, in bytes.
	defaultSize, minSize strict.Size = 256 << 20, 64 << 10
	// Space is freed a segment at a time. One is closed at this fraction of the
	// spool, or at maxSegment, which bounds the scan after a crash.
	segmentsPerSpool = 8
	maxSegment       = 32 << 20
	// maxFrame bounds the memory that one frame takes.
	maxFrame = 128 << 20

	version = 1
)

var (
	// ErrFull means that there is no room until a later checkpoint.
	ErrFull = errors.New("the spool is full")
	// ErrSealed means that the input has ended.
	ErrSealed = errors.New("the source is stopping")

	stateFormat = statefile.Format[place]{Kind: "spool-state", Version: version}
)

// place is a mark and, stored beside the segments, what was last committed.
type place struct {
	Version int `json:"spool"`
	// ID tells this spool from one on another host.
	ID string `json:"id"`
	// Next is the number of the next entry to read. Entries count from 1.
	Next int64 `json:"next"`
}

// segment is a file, named after the number of its first entry.
type segment struct{ first, size int64 }

// Spool is the reading half of a [connector.Source]. Append is safe for concurrent use.
type Spool struct {
	// Metadata makes Read tell what is known of each record. Set it before the first.
	Metadata bool

	dir, name string
	limit     int64
	log       *slog.Logger
	id        string
	cursor    cursor

	syncing sync.Mutex // held by the one Append that is syncing for all
	storing sync.Mutex // guards the state file

	mu       remote.Monitor
	segments []segment // never empty; the last is being written
	file     *os.File
	keys     keys
	// committed <= durable <= written are entry numbers, each one past the last.
	committed, durable, written int64
	sealed                      bool
	err                         error
}

// CheckSize validates a `spool` option, which may be 0 for the default.
func CheckSize(size strict.Size) error {
	if size != 0 && size < minSize {
		return strict.At("spool", fmt.Errorf("spool must be at least %v", minSize))
	}
	return nil
}

// MaxFrame is the size of the largest frame that is sure to fit once earlier ones are committed.
func (s *Spool) MaxFrame() int64 { return min(s.limit/2, maxFrame) }

// Append returns once the frame is on disk. Appends that overlap share one sync.
// A frame over MaxFrame is taken only by an empty spool. One whose key is known is not stored again.
func (s *Spool) Append(frame *Frame) error {
	if frame.count == 0 {
		return nil
	}
	arrived := time.Now()
	frame.seal(arrived)
	end, err := s.write(frame, arrived)
	if err != nil {
		return err
	}
	return s.sync(end)
}

// AwaitRoom waits until an Append of the frame would not be ErrFull.
func (s *Spool) AwaitRoom(ctx context.Context, frame *Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mu.Await(ctx, func() bool { return s.fits(frame) || s.sealed })
}

func (s *Spool) fits(frame *Frame) bool {
	used := frame.Size() + int64(len(segmentMagic))
	for _, seg := range s.segments {
		used += seg.size
	}
	return used <= s.limit || s.committed == s.written
}

func (s *Spool) write(frame *Frame, arrived time.Time) (end int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch known, err := s.keys.has(frame.key); {
	case known:
		return s.written, err
	case s.sealed:
		return 0, ErrSealed
	case !s.fits(frame):
		return 0, ErrFull
	}
	if err := s.rollIfDue(); err != nil {
		return 0, err
	}
	last := &s.segments[len(s.segments)-1]
	if _, err := s.file.WriteAt(frame.data, last.size); err != nil {
		// The disk may be full for a while. What was partly written must go.
		if err := s.file.Truncate(last.size); err != nil {
			s.failLocked(err)
		}
		return 0, err
	}
	last.size += frame.Size()
	s.written += int64(frame.count)
	if frame.key != nil {
		s.keys.add(*frame.key, arrived)
	}
	return s.written, nil
}

// sync waits until the entries before end are durable.
func (s *Spool) sync(end int64) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.durable < end && s.err == nil {
		file, written := s.file, s.written
		s.mu.Unlock()
		err := file.Sync()
		s.mu.Lock()
		if s.durable < written { // else the file was synced and closed meanwhile
			s.synced(written, err)
		}
	}
	if s.durable < end {
		return s.err
	}
	return nil
}

// synced records the result of a sync. After a failed one, no later one can be trusted.
func (s *Spool) synced(written int64, err error) {
	if err != nil {
		s.failLocked(err)
	} else if s.err == nil {
		s.durable = written
		s.mu.Notify()
	}
}

func (s *Spool) rollIfDue() error {
	if s.segments[len(s.segments)-1].size < min(s.limit/segmentsPerSpool, maxSegment) {
		return nil
	}
	s.synced(s.written, s.file.Sync())
	if s.err != nil {
		return s.err
	}
	return s.startSegment()
}

// startSegment makes a new last segment. The one before must be durable.
func (s *Spool) startSegment() error {
	if err := s.keys.save(s.dir); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path(s.written), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(segmentMagic)
	// Storing the state syncs the folder, and with it the new file's name.
	if err = errors.Join(err, file.Sync(), s.store(s.committed)); err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if s.file != nil {
		_ = s.file.Close() // it is synced
	}
	s.file = file
	s.segments = slices.DeleteFunc(s.segments, func(seg segment) bool { return seg.first == s.written }) // it was empty, and is replaced
	s.segments = append(s.segments, segment{s.written, int64(len(segmentMagic))})
	return nil
}

func (s *Spool) path(first int64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%020d.spool", first))
}

func (s *Spool) statePath() string { return filepath.Join(s.dir, "state") }

func (s *Spool) store(committed int64) error {
	s.storing.Lock()
	defer s.storing.Unlock()
	return stateFormat.Write(s.statePath(), place{version, s.id, committed})
}

// Commit frees the space of what the mark covers. It works on a full disk too.
func (s *Spool) Commit(_ context.Context, mark connector.Mark) error {
	var at place
	if err := remote.ParseMark(mark, &at, &at.Version, version); err != nil {
		return err
	}
	if at.ID != s.id || !s.release(at.Next) {
		return nil
	}
	if err := s.store(at.Next); err != nil {
		s.log.Warn("cannot store the spool's position; records may be read twice", "cause", err)
	}
	return nil
}

// release deletes the segments before an entry, and reports whether that is news.
func (s *Spool) release(next int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next <= s.committed || s.file == nil {
		return false
	}
	s.committed = next
	_ = s.rollIfDue() // the next Append tries again, and reports it
	for len(s.segments) > 1 && s.segments[1].first <= next && os.Remove(s.path(s.segments[0].first)) == nil {
		s.segments = s.segments[1:]
	}
	s.mu.Notify()
	return true
}

// Seal ends the input: Append refuses more, and Read returns what is stored and then io.EOF.
// Given a cause, Read returns that in place of io.EOF.
func (s *Spool) Seal(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failLocked(cause)
}

func (s *Spool) failLocked(cause error) {
	if s.err == nil {
		s.err = cause
	}
	s.sealed = true
	s.mu.Notify()
}

// Live implements [connector.Source].
func (s *Spool) Live() bool { return true }

// Close releases the files. What is not committed stays for the next Open.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failLocked(os.ErrClosed)
	file := s.file
	s.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}
