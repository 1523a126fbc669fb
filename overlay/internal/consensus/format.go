package consensus

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/framing"
	"github.com/weir/weir/overlay/internal/mesh"
)

// format is the first byte of every entry and snapshot.
const format = 1

// The kinds of entry.
const (
	kindCommand = 'c' // for the user's state machine
	kindRoster  = 'r' // a rosterChange in JSON
	kindNothing = 'n' // shows that all earlier entries are applied
)

const (
	idSize     = 16
	headerSize = 2 + idSize
)

// entryID is random, and lets a proposal be sent again without being applied again.
type entryID [idSize]byte

type entry struct {
	kind    byte
	id      entryID
	payload []byte
}

func newEntry(kind byte, payload []byte) entry {
	e := entry{kind: kind, payload: payload}
	_, _ = rand.Read(e.id[:]) // never fails
	return e
}

func (e entry) encode() []byte {
	data := append(make([]byte, 0, headerSize+len(e.payload)), format, e.kind)
	return append(append(data, e.id[:]...), e.payload...)
}

func decodeEntry(data []byte) (entry, error) {
	if err := checkFormat("an entry", data); err != nil {
		return entry{}, err
	}
	if len(data) < headerSize || len(data) > headerSize+MaxCommand {
		return entry{}, fmt.Errorf("an entry has the impossible size %d", len(data))
	}
	return entry{kind: data[1], id: entryID(data[2:headerSize]), payload: data[headerSize:]}, nil
}

func checkFormat(what string, data []byte) error {
	if len(data) == 0 {
		return fmt.Errorf("%s is empty", what)
	}
	if data[0] != format {
		return fmt.Errorf("%w: %s has format %d and this program reads %d", fault.ErrVersion, what, data[0], format)
	}
	return nil
}

// Member is a host that the cluster has admitted.
type Member struct {
	mesh.Peer
	Meta []byte `json:"meta,omitempty"`
	Left bool   `json:"left,omitempty"` // this start of it ended on purpose
}

// snapshotHeader is the overlay's own part of a snapshot.
type snapshotHeader struct {
	Applied    uint64 `json:"applied"`
	Generation uint64 `json:"generation"`
	Roster     Roster `json:"roster"`
	RecentIDs  []byte `json:"recent_ids"` // oldest first
}

func encodeSnapshot(header snapshotHeader, state []byte) ([]byte, error) {
	head, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	if size := len(head) + len(state); size > maxSnapshot {
		return nil, fmt.Errorf("a snapshot of %d bytes is %w: the limit is %d MiB", size, fault.ErrTooLarge, maxSnapshot>>20)
	}
	return append(framing.AppendFrame([]byte{format}, head), state...), nil
}

func decodeSnapshot(data []byte) (header snapshotHeader, state []byte, err error) {
	if err := checkFormat("a snapshot", data); err != nil {
		return header, nil, err
	}
	rest := bytes.NewBuffer(data[1:])
	head, err := framing.ReadFrame(rest, min(rest.Len(), maxSnapshot))
	if err == nil {
		err = json.Unmarshal(head, &header)
	}
	if err == nil && len(header.RecentIDs)%idSize != 0 {
		err = errors.New("it has a partial ID")
	}
	if err != nil {
		return header, nil, fmt.Errorf("a snapshot's header: %w", err)
	}
	return header, rest.Bytes(), nil
}
