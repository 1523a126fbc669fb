package consensus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// message is a raft request on the wire. One of its pointers is set.
type message struct {
	Generation uint64                       `json:"generation,omitempty"`
	Append     *raft.AppendEntriesRequest   `json:"append,omitempty"`
	Vote       *raft.RequestVoteRequest     `json:"vote,omitempty"`
	PreVote    *raft.RequestPreVoteRequest  `json:"pre_vote,omitempty"`
	TimeoutNow *raft.TimeoutNowRequest      `json:"timeout_now,omitempty"`
	Snapshot   *raft.InstallSnapshotRequest `json:"snapshot,omitempty"`
	Content    []byte                       `json:"content,omitempty"` // of the snapshot
}

// decodeMessage also refuses what raft would panic on.
func decodeMessage(body []byte) (m message, rpc raft.RPC, err error) {
	if err := json.Unmarshal(body, &m); err != nil {
		return m, rpc, err
	}
	switch {
	case m.Append != nil:
		rpc.Command = m.Append
		err = checkEntries(m.Append)
	case m.Vote != nil:
		rpc.Command = m.Vote
	case m.PreVote != nil:
		rpc.Command = m.PreVote
	case m.TimeoutNow != nil:
		rpc.Command = m.TimeoutNow
	case m.Snapshot != nil:
		rpc.Command = m.Snapshot
		rpc.Reader = bytes.NewReader(m.Content)
		if _, _, err = decodeSnapshot(m.Content); err == nil {
			err = checkConfiguration(m.Snapshot.Configuration)
		}
	default:
		err = errors.New("an empty raft message")
	}
	return m, rpc, err
}

func checkEntries(request *raft.AppendEntriesRequest) error {
	if len(request.Entries) > maxAppendEntries {
		return fmt.Errorf("%d entries in one append", len(request.Entries))
	}
	for i, log := range request.Entries {
		if log == nil || log.Index != request.PrevLogEntry+uint64(i)+1 {
			return errors.New("an append with a gap")
		}
		var err error
		switch log.Type {
		case raft.LogNoop, raft.LogBarrier:
		case raft.LogCommand:
			_, err = decodeEntry(log.Data)
		case raft.LogConfiguration:
			err = checkConfiguration(log.Data)
		default:
			err = fmt.Errorf("an entry of type %d", log.Type)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkConfiguration(data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bad configuration: %v", cause)
		}
	}()
	raft.DecodeConfiguration(data)
	return nil
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request != nil && request.Term != 0 && request.PrevLogEntry == 0 && request.PrevLogTerm == 0 &&
		len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}
