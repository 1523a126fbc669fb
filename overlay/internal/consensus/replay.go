package consensus

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/store"
)

// recoveryLeap is the least by which a recovery raises the index and the term. Absent hosts cannot be that far ahead.
const recoveryLeap = 1 << 24

func (l *Log) alone() raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{
		{ID: raft.ServerID(l.self.ID), Address: raft.ServerAddress(l.self.ID), Suffrage: raft.Voter},
	}}
}

func (l *Log) bootstrap() error {
	if err := l.store.Begin(&raft.Log{
		Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(l.alone()),
	}); err != nil {
		return fmt.Errorf("begin the log: %w", err)
	}
	return nil
}

// replay applies what is known to be committed, so that the state is there without a quorum.
// For a recovery it applies the whole log, since any of it may have been committed.
func (l *Log) replay() error {
	covered, err := l.restoreSnapshot()
	if err != nil {
		return fmt.Errorf("restore the snapshot in %s: %w", l.store.Dir(), err)
	}
	identity, end := l.store.Identity(), l.store.Applied()
	if identity.Recover {
		end, err = l.store.Log.LastIndex()
		if err != nil {
			return err
		}
	}
	for index := covered + 1; index <= end; index++ {
		var log raft.Log
		if err = l.store.Log.GetLog(index, &log); err == nil {
			err = l.machine.advance(index, log.Type, log.Data)
		}
		if err != nil {
			return fmt.Errorf("replay the log in %s: %w", l.store.Dir(), err)
		}
	}
	if !identity.Recover {
		return nil
	}
	if err := l.beginGeneration(max(end, covered)); err != nil {
		return fmt.Errorf("recover %s: %w", l.store.Dir(), err)
	}
	identity.Recover = false
	return l.store.SaveIdentity(identity)
}

// restoreSnapshot returns the last index in the snapshot, or 0 if there is none.
func (l *Log) restoreSnapshot() (uint64, error) {
	snapshots, err := l.store.Snapshots.List()
	if err != nil || len(snapshots) == 0 {
		return 0, err
	}
	meta, content, err := l.store.Snapshots.Open(snapshots[0].ID)
	if err != nil {
		return 0, err
	}
	return meta.Index, errors.Join(l.machine.Restore(content), content.Close())
}

// beginGeneration replaces the log with a snapshot in which this host is the only voter. Its index and
// term are far beyond the old ones, so raft itself overwrites the log of every host that returns.
// They come from the clock if possible, so that of two rival recoveries the later wins.
// A crash on the way only makes the next start do it again.
func (l *Log) beginGeneration(lastIndex uint64) error {
	term, err := l.store.Stable.GetUint64([]byte(store.TermKey))
	if err != nil {
		return err
	}
	generation := max(max(lastIndex, term)+recoveryLeap, uint64(max(0, time.Now().UnixMilli())))
	l.machine.generation.Store(generation)
	l.machine.applied.Store(generation)
	l.machine.delivered = generation
	content, err := l.machine.snapshot()
	if err != nil {
		return err
	}
	if err := l.store.SaveTerm(generation); err != nil {
		return err
	}
	sink, err := l.store.Snapshots.Create(raft.SnapshotVersionMax, generation, generation, l.alone(), generation, l.transport)
	if err != nil {
		return err
	}
	if err := content.Persist(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	l.logger.Warn("recovered: this host is now the only voter")
	return l.store.Log.DeleteRange(0, lastIndex)
}
