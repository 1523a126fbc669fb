package consensus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// State is the user's state machine.
type State interface {
	Apply(index uint64, command []byte) []byte
	Snapshot() ([]byte, error)
	Restore([]byte) error
}

// Checker is a State that may be unable to read a command.
type Checker interface{ Check(command []byte) error }

// outcome is what became of an entry. The result is unknown if the entry was applied before
// anyone waited for it, or arrived inside a snapshot.
type outcome struct {
	Result []byte `json:"result"`
	Known  bool   `json:"known"`
}

// machine is the state that raft replicates: the roster, and the user's state beside it.
// It may be ahead of raft, which after a restart delivers what replay has already applied.
type machine struct {
	state    State
	onMember func(Member)       // a member was put or restored
	onChange func(index uint64) // an entry or a snapshot was applied
	onFault  func(error)        // an entry is beyond understanding

	roster         atomic.Pointer[Roster]
	applied        atomic.Uint64
	lastEntry      atomic.Uint64 // like applied, but not moved by raft's changes of configuration
	generation     atomic.Uint64 // 0, or the index at which the log was last recovered
	configurations atomic.Uint64 // counts raft's changes of configuration
	delivered      uint64        // the last index that raft has handed over
	broken         error

	mu      sync.Mutex
	recent  []entryID // oldest first
	seen    map[entryID]bool
	waiters map[entryID][]chan outcome
}

func newMachine(state State) *machine {
	m := &machine{state: state, seen: map[entryID]bool{}, waiters: map[entryID][]chan outcome{}}
	m.roster.Store(&Roster{})
	return m
}

// Apply implements raft.FSM.
func (m *machine) Apply(log *raft.Log) any {
	m.delivered = log.Index
	if err := m.advance(log.Index, log.Type, log.Data); err != nil {
		m.onFault(err)
	}
	return nil
}

// StoreConfiguration implements raft.ConfigurationStore.
func (m *machine) StoreConfiguration(index uint64, _ raft.Configuration) {
	m.configurations.Add(1)
	m.Apply(&raft.Log{Index: index, Type: raft.LogConfiguration})
}

func (m *machine) advance(index uint64, kind raft.LogType, data []byte) error {
	if m.broken != nil || index <= m.applied.Load() || kind != raft.LogCommand && kind != raft.LogConfiguration {
		return m.broken
	}
	var (
		e      entry
		result []byte
		fresh  bool
		err    error
	)
	if kind == raft.LogCommand {
		e, err = decodeEntry(data)
		fresh = err == nil && !m.hasSeen(e.id)
		if fresh {
			result, err = m.execute(index, e)
		}
	}
	if err != nil {
		m.broken = fmt.Errorf("log entry %d: %w", index, err)
		return m.broken
	}
	if kind == raft.LogCommand {
		m.lastEntry.Store(index)
	}
	m.applied.Store(index)
	m.onChange(index)
	if fresh {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.remember(e.id, outcome{Result: result, Known: true})
	}
	return nil
}

func (m *machine) execute(index uint64, e entry) ([]byte, error) {
	switch e.kind {
	case kindNothing:
	case kindCommand:
		if checker, ok := m.state.(Checker); ok {
			if err := checker.Check(e.payload); err != nil {
				return nil, err
			}
		}
		if m.state != nil {
			return m.state.Apply(index, bytes.Clone(e.payload)), nil
		}
	case kindRoster:
		var change rosterChange
		if err := json.Unmarshal(e.payload, &change); err != nil {
			return nil, err
		}
		if change.Put != nil {
			m.onMember(*change.Put)
		}
		next := m.roster.Load().with(change)
		m.roster.Store(&next)
	default:
		return nil, fmt.Errorf("unknown kind %q", e.kind)
	}
	return nil, nil
}

func (m *machine) hasSeen(id entryID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen[id]
}

// remember needs the mutex.
func (m *machine) remember(id entryID, what outcome) {
	if len(m.recent) == rememberedIDs {
		delete(m.seen, m.recent[0])
		m.recent = m.recent[1:]
	}
	m.recent = append(m.recent, id)
	m.seen[id] = true
	for _, waiter := range m.waiters[id] {
		waiter <- outcome{Result: bytes.Clone(what.Result), Known: what.Known}
	}
	delete(m.waiters, id)
}

// await returns a channel that gets an entry's outcome once it is applied here, and a way to stop waiting.
func (m *machine) await(id entryID) (<-chan outcome, func()) {
	waiter := make(chan outcome, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen[id] {
		waiter <- outcome{}
	} else {
		m.waiters[id] = append(m.waiters[id], waiter)
	}
	return waiter, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.waiters[id] = slices.DeleteFunc(m.waiters[id], func(c chan outcome) bool { return c == waiter })
		if len(m.waiters[id]) == 0 {
			delete(m.waiters, id)
		}
	}
}

// Snapshot implements raft.FSM.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.delivered < m.applied.Load() {
		return nil, errors.New("the state is ahead of raft")
	}
	return m.snapshot()
}

func (m *machine) snapshot() (snapshot, error) {
	var state []byte
	err := m.broken
	if err == nil && m.state != nil {
		state, err = m.state.Snapshot()
	}
	if err != nil {
		return nil, err
	}
	header := snapshotHeader{Applied: m.applied.Load(), Generation: m.generation.Load(), Roster: *m.roster.Load()}
	m.mu.Lock()
	for _, id := range m.recent {
		header.RecentIDs = append(header.RecentIDs, id[:]...)
	}
	m.mu.Unlock()
	return encodeSnapshot(header, state)
}

// Restore implements raft.FSM.
func (m *machine) Restore(content io.ReadCloser) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	header, state, err := decodeSnapshot(data)
	if err != nil {
		return err
	}
	m.delivered = header.Applied
	if header.Generation == m.generation.Load() && header.Applied <= m.applied.Load() {
		return nil
	}
	if m.state != nil {
		if err := m.state.Restore(state); err != nil {
			m.broken = fmt.Errorf("a snapshot: %w", err)
			m.onFault(m.broken)
			return err
		}
	}
	for _, member := range header.Roster {
		m.onMember(member)
	}
	m.roster.Store(&header.Roster)
	m.generation.Store(header.Generation)
	m.lastEntry.Store(header.Applied)
	m.applied.Store(header.Applied)
	m.onChange(header.Applied)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent = nil
	m.seen = map[entryID]bool{}
	for id := range slices.Chunk(header.RecentIDs, idSize) {
		m.remember(entryID(id), outcome{})
	}
	return nil
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(s)
	return err
}

func (snapshot) Release() {}
