package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// SourceOptions describe a stream to read through a durable consumer.
type SourceOptions struct {
	Server
	Stream   string          `json:"stream" strict:"required" doc:"The stream, which must exist."`
	Subjects []string        `json:"subject,omitempty" strict:"oneOrList" doc:"The subjects to read, which may have wildcards. Default: all."`
	Consumer string          `json:"consumer,omitempty" doc:"The durable consumer that holds the application's position. It is created if need be. Default: weir-NAME."`
	Start    string          `json:"start,omitempty" enum:"earliest,latest" doc:"Where a new consumer starts. Default: earliest."`
	AckWait  strict.Duration `json:"ack_wait,omitempty" doc:"How long a new consumer waits before it gives a dead shard's messages to another. Default 10s."`
	// Format comes from the key beside this connector's own.
	Format string `json:"-"`
}

// Validate implements [strict.Validator].
func (o *SourceOptions) Validate() error {
	const rule = "must be a name without spaces, dots, slashes or wildcards"
	switch {
	case o.Stream == "" || notInName.MatchString(o.Stream):
		return strict.At("stream", errors.New("stream "+rule))
	case notInName.MatchString(o.Consumer):
		return strict.At("consumer", errors.New("consumer "+rule))
	case o.AckWait != 0 && time.Duration(o.AckWait) < minAckWait:
		return strict.At("ack_wait", fmt.Errorf("ack_wait must be at least %v", minAckWait))
	}
	for i, subject := range o.Subjects {
		if !subjectFilter.MatchString(subject) {
			return strict.At("subject", strict.AtIndex(i, fmt.Errorf("%q is not a subject such as air.north or air.>", subject)))
		}
	}
	return o.Server.Validate()
}

func (o *SourceOptions) String() string {
	return strings.Join(append([]string{o.Server.String(), o.Stream}, o.Subjects...), " ")
}

// consumerName differs with the subjects, so that the sources of a union have one each.
func (o *SourceOptions) consumerName(app string) string {
	name := "weir-" + notInName.ReplaceAllString(app, "~")
	if len(o.Subjects) > 0 {
		digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(o.Subjects)), " ")))
		name += fmt.Sprintf("-%x", digest[:4])
	}
	return cmp.Or(o.Consumer, name)
}

// Leaves says what stays on the server when the application is removed.
func (o *SourceOptions) Leaves(app string) string {
	return fmt.Sprintf("JetStream keeps its position in the consumer %s, from which it would go on if deployed again; "+
		"to delete that, run: nats --server %s consumer rm %s %s",
		o.consumerName(app), remote.ShellWord(o.URL[0]), remote.ShellWord(o.Stream), remote.ShellWord(o.consumerName(app)))
}

const markVersion = 1

type mark struct {
	Version int `json:"jetstream"`
	// Count is the number of messages that the Reader, one Open of the source, has read.
	Reader string `json:"reader"`
	Count  int64  `json:"count"`
	// Every message up to Sequence was read, of the stream made at the time Created.
	// It is 0 when messages come in no fixed order.
	Sequence uint64 `json:"sequence,omitempty"`
	Created  int64  `json:"created,omitempty"`
}

// message is received and not yet acknowledged.
type message struct {
	sequence uint64
	data     []byte    // until it is read
	reply    string    // where to acknowledge it; empty if its stream is gone
	touched  time.Time // when the server last heard that it is in hand
	inOrder  bool
}

// Open does not wait for the server.
func (o *SourceOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	peer := remote.NewPeer(o.String(), env.Log)
	var resume mark
	_, loginErr := o.login()
	if err := cmp.Or(remote.ParseMark(from, &resume, &resume.Version, markVersion), loginErr); err != nil {
		return nil, peer.Wrap(err)
	}
	s := &source{
		options: *o, peer: peer, id: rand.Text(), consumer: o.consumerName(env.App), inOrder: env.Shards <= 1,
		created: resume.Created, committed: resume.Sequence, received: resume.Sequence, inHand: map[uint64]bool{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.running.Go(func() { s.end(peer.Retry(ctx, func() error { return o.session(ctx, env.App, s.consume) })) })
	return s, nil
}

type source struct {
	options      SourceOptions
	peer         *remote.Peer
	id, consumer string
	cancel       context.CancelFunc
	running      sync.WaitGroup

	mu      remote.Monitor
	conn    *nats.Conn // nil between connections
	err     error      // what Read returns from now on
	inOrder bool       // this is the consumer's only reader, and can rewind it
	pulling bool
	created int64
	// held is in order of receipt. Its first read messages were returned by Read, and
	// released more came before them. inHand has their sequences, to know a repeat.
	held        []*message
	read        int
	released    int64
	inHand      map[uint64]bool
	unreadBytes int
	onServer    uint64 // messages that the server has yet to deliver
	// While inOrder, every message up to these sequences is received, and is committed.
	received, committed uint64
	owed                []string // replies of committed messages, not yet known to be acknowledged
}

func (s *source) Live() bool { return true }

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mu.Await(ctx, func() bool { return s.read < len(s.held) || s.err != nil }); err != nil || s.err != nil {
		return cmp.Or(err, s.err)
	}
	chunk.Place = connector.Place{Name: s.options.Stream, Unit: "message", First: int64(s.held[s.read].sequence)}
	after := mark{Version: markVersion, Reader: s.id}
	for ; s.read < len(s.held) && remote.HasRoom(chunk, limit, int64(s.held[s.read].sequence)); s.read++ {
		m := s.held[s.read]
		remote.AddMessage(chunk, int64(m.sequence), m.data, s.options.Format)
		s.unreadBytes, m.data = s.unreadBytes-weight(m.data), nil
		if m.inOrder {
			after.Sequence, after.Created = m.sequence, s.created
		}
	}
	s.mu.Notify()
	after.Count = s.released + int64(s.read)
	chunk.Backlog = int64(len(s.held)-s.read) + int64(s.onServer)
	chunk.Mark, err = json.Marshal(after)
	return err
}

// weight is about the memory that an unread message takes.
func weight(data []byte) int { return len(data) + 256 }

// Commit acknowledges what the mark covers. During an outage that is left for when it ends.
func (s *source) Commit(ctx context.Context, at connector.Mark) error {
	var m mark
	if err := remote.ParseMark(at, &m, &m.Version, markVersion); err != nil {
		return s.peer.Wrap(err)
	}
	s.mu.Lock()
	for ; m.Reader == s.id && s.released < m.Count && s.read > 0; s.released++ {
		if first := s.held[0]; first.reply != "" {
			s.owed = append(s.owed, first.reply)
			delete(s.inHand, first.sequence)
			if first.inOrder {
				s.committed = first.sequence
			}
		}
		s.held[0], s.held, s.read = nil, s.held[1:], s.read-1
	}
	s.mu.Unlock()
	s.acknowledge(ctx)
	return ctx.Err()
}

// Stop leaves what was received but not read to the next reader.
func (s *source) Stop() { s.end(io.EOF) }

func (s *source) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.mu.Notify()
}

func (s *source) Close() error {
	s.Stop()
	s.giveBack()
	s.cancel()
	s.running.Wait()
	return nil
}
