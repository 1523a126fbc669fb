package consensus

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/tasks"
)

// transport carries raft's messages as calls. A server's raft address is its ID; the links know where that is.
type transport struct {
	log         *Log
	incoming    chan raft.RPC
	onHeartbeat atomic.Pointer[func(raft.RPC)]
}

var _ raft.WithPreVote = (*transport)(nil)

func (t *transport) Consumer() <-chan raft.RPC                  { return t.incoming }
func (t *transport) LocalAddr() raft.ServerAddress              { return raft.ServerAddress(t.log.self.ID) }
func (t *transport) DecodePeer(data []byte) raft.ServerAddress  { return raft.ServerAddress(data) }
func (t *transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.onHeartbeat.Store(&handler) }

func (t *transport) EncodePeer(_ raft.ServerID, addr raft.ServerAddress) []byte { return []byte(addr) }

func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// AppendEntries keeps trying an absent follower. If it failed instead, raft would back off
// for up to 10 s, and be that late in noticing the follower's return.
func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	ctx := t.log.life.Context()
	heartbeat := isHeartbeat(request)
	if heartbeat {
		t.delayHeartbeat(string(id))
	}
	if t.needless(string(id), request) {
		*response = raft.AppendEntriesResponse{Term: request.Term, Success: true}
		return nil
	}
	if heartbeat {
		return send(t, id, message{Append: request}, response)
	}
	for {
		err := send(t, id, message{Append: request}, response)
		if err == nil && response.Success {
			t.log.progress.note(string(id), request.Term, positionAfter(request))
		}
		if err == nil || !t.log.replicates(string(id), request.Term) || !tasks.Pause(ctx, resendPause, nil) {
			return err
		}
	}
}

// delayHeartbeat holds back that of a non-voter, on which no lease depends, unless it gets a vote meanwhile.
func (t *transport) delayHeartbeat(id string) {
	ctx, cancel := t.log.life.Bind(context.Background(), nonvoterPause+rest(len(t.log.servers())))
	defer cancel()
	_ = t.log.changed.Until(ctx, func() bool { return t.log.Voter(id) })
}

// needless reports whether a request has no news for a non-voter that has lately answered. Raft has one pace for all followers.
func (t *transport) needless(id string, request *raft.AppendEntriesRequest) bool {
	at, quiet := t.log.progress.of(id, request.Term)
	news := !isHeartbeat(request) && (len(request.Entries) > 0 || positionAfter(request) != at)
	return !news && at.index > 0 && quiet < rest(len(t.log.servers())) && !t.log.Voter(id)
}

func positionAfter(request *raft.AppendEntriesRequest) position {
	return position{index: request.PrevLogEntry + uint64(len(request.Entries)), committed: request.LeaderCommitIndex}
}

func (t *transport) RequestVote(id raft.ServerID, _ raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	return send(t, id, message{Vote: request}, response)
}

func (t *transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return send(t, id, message{PreVote: request}, response)
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress,
	request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse,
) error {
	return send(t, id, message{TimeoutNow: request}, response)
}

func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, content io.Reader,
) error {
	data, err := io.ReadAll(content)
	if err == nil {
		err = send(t, id, message{Snapshot: request, Content: data}, response)
	}
	if err == nil && response.Success {
		t.log.progress.note(string(id), request.Term, position{index: request.LastLogIndex})
	}
	return err
}

func send[Response any](t *transport, id raft.ServerID, m message, response *Response) error {
	m.Generation = t.log.machine.generation.Load()
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.log.life.Context(), messageTimeout+time.Duration(len(body)/slowestRate)*time.Second)
	defer cancel()
	*response, err = mesh.Call[[]byte, Response](ctx, t.log.endpoint, string(id), mesh.Control, methodRaft, body)
	if errors.Is(err, fault.ErrSuperseded) {
		t.log.supersededBy.Store(new(string(id)))
	}
	return err
}

// receive answers a peer's message.
func (t *transport) receive(ctx context.Context, body []byte) ([]byte, error) {
	m, rpc, err := decodeMessage(body)
	if err != nil {
		return nil, err
	}
	if m.Generation < t.log.machine.generation.Load() {
		return nil, fault.ErrSuperseded
	}
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	if err := t.deliver(ctx, rpc, isHeartbeat(m.Append)); err != nil {
		return nil, err
	}
	select {
	case response := <-responses:
		if response.Error != nil {
			return nil, response.Error
		}
		return json.Marshal(response.Response)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *transport) deliver(ctx context.Context, rpc raft.RPC, heartbeat bool) error {
	// Heartbeats overtake entries that wait for a slow disk, unless they would pile up behind a full one.
	if handler := t.onHeartbeat.Load(); heartbeat && handler != nil && t.log.store.Trouble() == nil {
		if !t.log.life.Go(func() { (*handler)(rpc) }) {
			return fault.ErrClosed
		}
		return nil
	}
	select {
	case t.incoming <- rpc:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// campaign starts an election at once, as a leader that hands over would ask.
func (t *transport) campaign(ctx context.Context) error {
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	return t.deliver(ctx, raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}, false)
}
