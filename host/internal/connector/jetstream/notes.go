package jetstream

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector/remote"
)

const notesKey, notesVersion = "weir", 1

// origin is where an application first started, under the option Start. A Sequence of 0 is unknown.
type origin struct {
	Start    remote.Start `json:"start"`
	Sequence uint64       `json:"sequence"`
}

// notes are kept in a consumer's metadata, for a reader that has no mark. Only the first shard writes them.
type notes struct {
	Version int    `json:"version"`
	Origin  origin `json:"origin"`
	// Restart is the token of the last restart that was honoured.
	Restart string `json:"restart,omitempty"`
	// Rest is the committed progress, unless it is on the move. The server's own moves past what is deleted.
	Rest progress `json:"rest,omitzero"`
}

// notesOf returns zero notes for a consumer that has none.
func notesOf(config jetstream.ConsumerConfig) (n notes) {
	if json.Unmarshal([]byte(config.Metadata[notesKey]), &n) != nil || n.Version != notesVersion {
		return notes{}
	}
	return n
}

func (n notes) writeTo(config *jetstream.ConsumerConfig) {
	n.Version = notesVersion
	text, _ := json.Marshal(n) // it is plain data
	metadata := map[string]string{}
	maps.Copy(metadata, config.Metadata)
	metadata[notesKey] = string(text)
	config.Metadata = metadata
}

// link is a connection on which the source has found its consumer.
type link struct {
	conn     *nats.Conn
	stream   jetstream.Stream
	consumer jetstream.Consumer
	born     time.Time // when the consumer was made

	// mu guards the rest, and the calls that refresh what stream and consumer have cached.
	mu      sync.Mutex
	noting  bool
	restart string   // in the notes, when the consumer was found
	began   progress // what was committed then
	rest    progress // in the notes now
}

// keepNotes notes the committed progress if the source is closing. While it reads, it only takes back a note
// that has gone stale, or notes a change in a shared count: a clustered server makes much work of each update.
func (s *source) keepNotes(ctx context.Context, closing bool) {
	s.mu.Lock()
	l := s.link
	s.mu.Unlock()
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.mu.Lock()
	rest, inOrder := s.committed, s.inOrder
	s.mu.Unlock()
	if inOrder && !closing && rest.Sequence != l.began.Sequence {
		rest = progress{}
	}
	if !l.noting || rest == l.rest || !inOrder && !closing && rest.Shared.Lead == l.rest.Shared.Lead {
		return
	}
	l.noting = !closing
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	info, err := l.consumer.Info(ctx)
	if err != nil {
		return
	}
	n := notesOf(info.Config)
	if n.Restart != l.restart { // a later generation has the consumer
		return
	}
	n.Rest = rest
	n.writeTo(&info.Config)
	if _, err := l.stream.UpdateConsumer(ctx, info.Config); err == nil {
		l.rest = rest
	}
}
