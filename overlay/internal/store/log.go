package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/tasks"
)

// writeRetry is the pause between attempts to write to a failing disk.
const writeRetry = 500 * time.Millisecond

// gapless makes raft drop the whole log when it installs a snapshot. Entries from before
// a recovery could otherwise stay behind, and be replicated later.
type gapless struct{ raft.LogStore }

func (gapless) IsMonotonic() bool { return true }

// checkedLog adds the checksum that bbolt lacks, in each entry's otherwise unused Extensions.
type checkedLog struct {
	raft.LogStore
	health *health
}

func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index)
	head = binary.BigEndian.AppendUint64(head, entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, entry.Data))
}

func (l checkedLog) GetLog(index uint64, entry *raft.Log) error {
	if err := l.LogStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return fmt.Errorf("entry %d: %w", index, errChecksum)
	}
	entry.Extensions = nil
	return nil
}

func (l checkedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l checkedLog) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		copied := *entry
		copied.Extensions = checksum(entry)
		summed[i] = &copied
	}
	return l.health.note(l.LogStore.StoreLogs(summed))
}

// patientStable waits for the disk, because raft panics if it cannot save its term.
type patientStable struct {
	raft.StableStore
	health *health
}

func (s patientStable) SetUint64(key []byte, value uint64) error {
	err := s.StableStore.SetUint64(key, value)
	if err != nil {
		for s.health.note(err) != nil && tasks.Pause(s.health.wanted, writeRetry, nil) {
			err = s.StableStore.SetUint64(key, value)
		}
	}
	return nil
}

// health remembers whether the disk takes writes, and logs when that changes.
type health struct {
	log     *slog.Logger
	wanted  context.Context // ends when nobody cares any more
	abandon context.CancelFunc

	mu   sync.Mutex
	last error
}

func newHealth(log *slog.Logger) *health {
	wanted, abandon := context.WithCancel(context.Background())
	return &health{log: log, wanted: wanted, abandon: abandon}
}

func (h *health) note(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil && h.last == nil {
		h.log.Error("cannot write the cluster's log; this host falls behind until it can", "error", err)
	} else if err == nil && h.last != nil {
		h.log.Info("the cluster's log can be written again")
	}
	h.last = err
	return err
}

func (h *health) trouble() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.last == nil {
		return nil
	}
	return fmt.Errorf("this host cannot write its log: %w", h.last)
}
