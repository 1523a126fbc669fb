package spool

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// Open creates or recovers the spool in dir, of at most size bytes (0 for the default).
// Reading goes on after the mark or, if it is nil, after the last one committed.
// The name is that of the records' place.
func Open(dir, name string, size strict.Size, from connector.Mark, log *slog.Logger) (*Spool, error) {
	var mark place
	if err := remote.ParseMark(from, &mark, &mark.Version, version); err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errors.New("the host gave no folder for the spool")
	}
	s := &Spool{dir: dir, name: name, limit: int64(cmp.Or(size, defaultSize)), log: log}
	if err := s.recover(mark); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the spool: %w", err), s.Close())
	}
	return s, nil
}

// Holds reports whether a closed spool anywhere under dir has entries that are not committed, or may have.
func Holds(dir string) (holds bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) != ".spool" {
			return nil
		}
		s, err := Open(filepath.Dir(path), "", 0, nil, slog.New(slog.DiscardHandler))
		if err == nil {
			err = s.Close()
		}
		holds = holds || err != nil || s.committed < s.written
		return fs.SkipDir
	})
	return holds
}

func (s *Spool) recover(mark place) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	state, _, err := stateFormat.Read(s.statePath())
	if errors.Is(err, fs.ErrNotExist) {
		state = place{ID: rand.Text(), Next: 1}
	} else if err != nil {
		return fmt.Errorf("%w; without that file, everything in the spool is read again", err)
	}
	s.id = state.ID
	s.committed = state.Next
	start := s.committed
	if mark.ID == s.id {
		start = mark.Next
	} else if mark.ID != "" {
		s.log.Warn("the checkpoint refers to another spool; what that one accepted since is read when the source opens there again")
	}
	if err := errors.Join(s.keys.load(s.dir), s.listSegments()); err != nil {
		return err
	}
	writable, err := s.recoverTail()
	if err != nil {
		return err
	}
	if reached := max(start, s.committed); !writable || s.written < reached {
		s.written = max(s.written, reached) // a number that was read is never given out again
		if err := s.startSegment(); err != nil {
			return err
		}
	}
	s.durable = s.written
	s.cursor = cursor{start: start}
	return nil
}

func (s *Spool) listSegments() error {
	entries, err := os.ReadDir(s.dir) // sorted, and the names have one length
	for _, entry := range entries {
		digits, isSegment := strings.CutSuffix(entry.Name(), ".spool")
		if first, notNumber := strconv.ParseInt(digits, 10, 64); isSegment && notNumber == nil {
			info, err := entry.Info()
			if err != nil {
				return err
			}
			s.segments = append(s.segments, segment{first, info.Size()})
		}
	}
	return err
}

// recoverTail opens the last segment after its last whole frame, and reports whether frames of this version may follow.
func (s *Spool) recoverTail() (writable bool, err error) {
	if len(s.segments) == 0 {
		return false, nil
	}
	last := &s.segments[len(s.segments)-1]
	s.written = last.first
	if last.size <= int64(len(segmentMagic)) { // nothing was stored in it, and its header may be torn
		s.segments = s.segments[:len(s.segments)-1]
		return false, os.Remove(s.path(s.written))
	}
	s.file, err = os.OpenFile(s.path(last.first), os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	r := bufio.NewReaderSize(s.file, connector.ChunkBytes)
	magic, err := readMagic(r)
	if err != nil {
		return false, fmt.Errorf("%s: %w", s.file.Name(), err)
	}
	for offset := int64(len(segmentMagic)); offset < last.size; {
		frame, err := readFrame(r, last.size-offset)
		if errors.Is(err, errDamaged) {
			return magic == segmentMagic, s.cutTail(last, offset)
		} else if err != nil {
			return false, err
		}
		offset += frame.size
		s.written += frame.count
		s.keys.addFrom(frame)
	}
	return magic == segmentMagic, s.file.Sync()
}

func readMagic(r io.Reader) (string, error) {
	magic := make([]byte, len(segmentMagic))
	if err := readAll(r, magic); err != nil {
		return "", err
	}
	if string(magic) != segmentMagic && string(magic) != segmentMagic1 {
		return "", errors.New("not a spool segment of version 1 or 2")
	}
	return string(magic), nil
}

// cutTail drops a write that a crash tore, which was never acknowledged.
// A failing disk looks the same, so the bytes are kept aside.
func (s *Spool) cutTail(last *segment, offset int64) error {
	aside, err := os.OpenFile(s.file.Name()+".torn", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(aside, io.NewSectionReader(s.file, offset, last.size-offset))
	if err := errors.Join(err, aside.Close()); err != nil {
		return err
	}
	s.log.Warn("the spool ends in an incomplete write, as after a crash; it was moved aside", "bytes", size, "file", aside.Name())
	last.size = offset
	return errors.Join(s.file.Truncate(offset), s.file.Sync())
}
