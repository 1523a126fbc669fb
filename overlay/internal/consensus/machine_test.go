package consensus

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/mesh"
)

// tape is a state machine that joins its commands.
type tape struct{ data []byte }

func (t *tape) Apply(_ uint64, command []byte) []byte {
	t.data = append(t.data, command...)
	return t.data
}

func (t *tape) Snapshot() ([]byte, error) { return t.data, nil }

func (t *tape) Restore(data []byte) error {
	t.data = bytes.Clone(data)
	return nil
}

func quietMachine() (*machine, *tape) {
	state := &tape{}
	m := newMachine(state)
	m.onMember, m.onChange, m.onFault = func(Member) {}, func(uint64) {}, func(error) {}
	return m, state
}

func restore(m *machine, data []byte) error { return m.Restore(io.NopCloser(bytes.NewReader(data))) }

func TestARepeatedEntryIsAppliedOnceEvenAcrossASnapshot(t *testing.T) {
	a, b := newEntry(kindCommand, []byte("a")), newEntry(kindCommand, []byte("b"))
	first, _ := quietMachine()
	first.Apply(&raft.Log{Index: 1, Data: a.encode()})
	first.Apply(&raft.Log{Index: 2, Data: a.encode()})
	taken, err := first.snapshot()
	if err != nil {
		t.Fatal(err)
	}
	second, state := quietMachine()
	waiter, _ := second.await(a.id)
	if err := restore(second, taken); err != nil || len(waiter) != 1 {
		t.Fatalf("%v, %d outcomes", err, len(waiter))
	}
	second.Apply(&raft.Log{Index: 3, Data: a.encode()})
	second.Apply(&raft.Log{Index: 4, Data: b.encode()})
	if err := restore(second, taken); err != nil || string(state.data) != "ab" {
		t.Fatalf("applied %q, %v", state.data, err)
	}
}

func TestAnEntryOfALaterFormatStopsTheMachine(t *testing.T) {
	m, state := quietMachine()
	var fault error
	m.onFault = func(err error) { fault = err }
	m.Apply(&raft.Log{Index: 1, Data: []byte{format + 1}})
	m.Apply(&raft.Log{Index: 2, Data: newEntry(kindCommand, []byte("a")).encode()})
	if fault == nil || len(state.data) > 0 {
		t.Fatalf("applied %q, %v", state.data, fault)
	}
}

func TestTheRosterIgnoresLateNewsAndRivals(t *testing.T) {
	put := func(id string, boot uint64, left bool) rosterChange {
		return rosterChange{Put: &Member{Peer: mesh.Peer{ID: id, Name: "h", Boot: boot}, Left: left}}
	}
	var roster Roster
	for _, change := range []rosterChange{put("a", 2, false), put("a", 2, true), put("a", 2, false), put("a", 1, false), put("b", 9, false)} {
		roster = roster.with(change)
	}
	if len(roster) != 1 || roster[0].ID != "a" || !roster[0].Left || roster[0].Boot != 2 {
		t.Fatalf("%+v", roster)
	}
}

func FuzzEntry(f *testing.F) {
	f.Add(newEntry(kindCommand, []byte("a")).encode())
	f.Add(newEntry(kindRoster, []byte(`{"remove":"a","put":{"id":"b","name":"h"}}`)).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _ := quietMachine()
		if m.advance(1, raft.LogCommand, data) != nil {
			return
		}
		if e, err := decodeEntry(data); err != nil || !bytes.Equal(e.encode(), data) {
			t.Fatalf("applied %+v, %v", e, err)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	seed, _ := encodeSnapshot(snapshotHeader{Applied: 3, Roster: Roster{{}}, RecentIDs: make([]byte, idSize)}, []byte("state"))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, state := quietMachine()
		if restore(m, data) == nil && !bytes.HasSuffix(data, state.data) {
			t.Fatalf("restored %q", state.data)
		}
	})
}

func FuzzMessage(f *testing.F) {
	configuration := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}})
	content, _ := encodeSnapshot(snapshotHeader{}, nil)
	for _, m := range []message{
		{Append: &raft.AppendEntriesRequest{Entries: []*raft.Log{{Index: 1, Type: raft.LogConfiguration, Data: configuration}}}},
		{Append: &raft.AppendEntriesRequest{Entries: []*raft.Log{{Index: 1, Type: raft.LogConfiguration, Data: []byte{0xc1}}}}},
		{Append: &raft.AppendEntriesRequest{Entries: []*raft.Log{nil}}},
		{Snapshot: &raft.InstallSnapshotRequest{Configuration: configuration}, Content: content},
		{Vote: &raft.RequestVoteRequest{}},
	} {
		seed, _ := json.Marshal(m)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, rpc, err := decodeMessage(data)
		if err != nil {
			return
		}
		if rpc.Command == nil {
			t.Fatal("accepted a message with no request")
		}
		if m.Append != nil {
			for _, log := range m.Append.Entries {
				if log.Type == raft.LogConfiguration {
					raft.DecodeConfiguration(log.Data) // panics on a bad one
				}
			}
		}
	})
}
