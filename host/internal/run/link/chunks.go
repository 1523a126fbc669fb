package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/overlay"
)

// chunkProtocol names the streams that carry chunks, on a connection that no batch
// shares. A chunkRequest is answered, for each chunk, with chunkFollows and its
// bytes, or else with chunkFailed and the reason, which ends the stream.
const chunkProtocol = "weir/chunks/1"

const (
	chunkFollows byte = iota
	chunkFailed
)

type chunkRequest struct {
	Flow   string        `json:"flow"`
	Chunks []saved.Chunk `json:"chunks"`
}

// ServeChunks lets hosts fetch the packed chunks that find returns. It must be called before the node starts.
func (l *Links) ServeChunks(find func(flow string, name saved.Chunk) ([]byte, error)) {
	l.findChunk = find
	l.node.HandleStream(chunkProtocol, l.sendChunks)
}

func (l *Links) sendChunks(stream overlay.Stream) {
	defer stream.Close()
	defer context.AfterFunc(l.ctx, stream.Abort)()
	var request chunkRequest
	if json.NewDecoder(stream).Decode(&request) != nil {
		return
	}
	w := &streamWriter{ctx: l.ctx, quota: l.net.quota(ordinary), stream: stream, patience: chunkStallTimeout}
	for _, name := range request.Chunks {
		packed, err := l.findChunk(request.Flow, name)
		if err != nil {
			_, _ = w.Write(append([]byte{chunkFailed}, err.Error()...))
			return
		}
		_, _ = w.Write([]byte{chunkFollows}) // The next write fails too.
		for part := range slices.Chunk(packed, writeBytes) {
			if _, err := w.Write(part); err != nil {
				return
			}
			l.sent.Add(int64(len(part)))
			l.pool.Charge(profiler.Process.Moved(len(part)))
		}
	}
}

// FetchChunks gets a flow's chunks from a host, which may be this one, and gives them to keep: verified, packed and in order.
func (l *Links) FetchChunks(ctx context.Context, host, flow string, names []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
	next := func(name saved.Chunk) ([]byte, error) { return l.findChunk(flow, name) }
	if host != l.Self() {
		opening, cancel := context.WithTimeout(ctx, openTimeout)
		stream, err := l.node.Open(opening, host, overlay.Bulk, chunkProtocol)
		cancel()
		if err != nil {
			return err
		}
		defer stream.Abort()
		defer context.AfterFunc(ctx, stream.Abort)()
		if err := json.NewEncoder(stream).Encode(chunkRequest{flow, names}); err != nil {
			return fmt.Errorf("asking %s for a snapshot: %w", host, err)
		}
		next = func(name saved.Chunk) ([]byte, error) { return l.receiveChunk(stream, name) }
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		packed, err := next(name)
		if err != nil {
			return fmt.Errorf("fetching a snapshot from %s: %w", host, err)
		}
		if err := keep(name, packed); err != nil {
			return err
		}
	}
	return nil
}

func (l *Links) receiveChunk(stream io.Reader, name saved.Chunk) ([]byte, error) {
	var status [1]byte
	if _, err := io.ReadFull(stream, status[:]); err != nil {
		return nil, err
	}
	if status[0] != chunkFollows {
		reason, _ := io.ReadAll(stream) // A part of it is better than none.
		return nil, errors.New(string(reason))
	}
	if name.Size < 0 || name.Size > chunk.MaxPacked {
		return nil, chunk.ErrDamaged
	}
	packed := make([]byte, name.Size)
	if _, err := io.ReadFull(stream, packed); err != nil {
		return nil, err
	}
	l.received.Add(int64(len(packed)))
	l.pool.Charge(profiler.Process.Moved(len(packed)))
	return packed, chunk.Verify(name, packed)
}
