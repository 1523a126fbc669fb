package store

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// memorySnapshots keeps the latest snapshot. Unlike raft's own, it never shows one that is half written.
type memorySnapshots struct {
	latest atomic.Pointer[memorySnapshot]
}

type memorySnapshot struct {
	bytes.Buffer
	meta      raft.SnapshotMeta
	home      *memorySnapshots
	cancelled bool
}

func (m *memorySnapshots) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	return &memorySnapshot{home: m, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: configuration, ConfigurationIndex: configurationIndex,
	}}, nil
}

func (m *memorySnapshots) List() ([]*raft.SnapshotMeta, error) {
	if latest := m.latest.Load(); latest != nil {
		return []*raft.SnapshotMeta{&latest.meta}, nil
	}
	return nil, nil
}

func (m *memorySnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest := m.latest.Load()
	if latest == nil || latest.meta.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s is gone", id)
	}
	return &latest.meta, io.NopCloser(bytes.NewReader(latest.Bytes())), nil
}

func (s *memorySnapshot) ID() string { return s.meta.ID }

func (s *memorySnapshot) Cancel() error {
	s.cancelled = true
	return nil
}

func (s *memorySnapshot) Close() error {
	latest := s.home.latest.Load()
	if !s.cancelled && (latest == nil || latest.meta.Index < s.meta.Index) {
		s.meta.Size = int64(s.Len())
		s.home.latest.Store(s)
	}
	return nil
}
