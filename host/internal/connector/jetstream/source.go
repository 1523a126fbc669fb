package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/provenance"
)

const markVersion = 1

type mark struct {
	Version int `json:"jetstream"`
	// Count is the number of messages that the Reader, one Open of the source, has read.
	Reader string `json:"reader"`
	Count  int64  `json:"count"`
	progress
	// Origin lets a consumer that has expired be made again as it was.
	Origin origin `json:"origin,omitzero"`
}

// message is received and not yet acknowledged. One with no sequence only carries progress.
type message struct {
	sequence uint64
	reply    string    // where to acknowledge it, if anywhere
	touched  time.Time // when the server last heard that it is in hand
	outdated bool      // its stream is gone
	// after is the progress once it is read, and lost counts the messages missing just before it.
	after progress
	lost  int64
	// content is nil once it is read, and for one of the application's own.
	content *content
}

type content struct {
	data    []byte
	subject string
	stored  time.Time
	header  nats.Header
}

// weight is about the memory that an unread message takes.
func (m *message) weight() int {
	if m.content == nil {
		return messageOverhead
	}
	return len(m.content.data) + messageOverhead
}

// Open does not wait for the server.
func (o *SourceOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	peer := remote.NewPeer(o.String(), env)
	var resume mark
	_, loginErr := o.login(env.FS)
	if err := cmp.Or(remote.ParseMark(from, &resume, &resume.Version, markVersion), loginErr); err != nil {
		return nil, peer.Wrap(err)
	}
	s := &source{
		options: *o, env: env, peer: peer, id: rand.Text(), consumer: o.consumerName(env.App), inOrder: env.Shards <= 1,
		underWay: resume.Version != 0, origin: resume.Origin, committed: resume.progress, inHand: map[uint64]bool{},
		ledger: ledger{progress: resume.progress},
	}
	s.options.Start = cmp.Or(o.Start, remote.Earliest)
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.running.Go(func() { s.end(s.run(ctx)) })
	return s, nil
}

type source struct {
	options      SourceOptions
	env          connector.Env
	peer         *remote.Peer
	id, consumer string
	cancel       context.CancelFunc
	running      sync.WaitGroup
	// acknowledging is held while replies that were taken from owed await their confirmation.
	acknowledging sync.Mutex

	// These belong to run.
	underWay bool // this generation of the application has read from the consumer, so no restart is due
	mute     bool // the user may not change the consumer, so it gets no notes
	replaced bool // the stream is a new one, in which the source has yet to find its place
	// rewoundTo is where a restart is to make the consumer that it has deleted, or 0 for where `start` says.
	rewoundTo uint64
	warned    bool // of deleted messages that cannot be counted

	mu      remote.Monitor
	link    *link // nil between connections
	err     error // what Read returns from now on
	inOrder bool  // this is the consumer's only reader, and can rewind it
	pulling bool
	origin  origin
	// held is in order of receipt. Its first read messages were returned by Read, and
	// released more came before them. inHand has their sequences, to know a repeat.
	held        []*message
	read        int
	released    int64
	inHand      map[uint64]bool
	unreadBytes int
	onServer    int64 // messages that the server has yet to deliver, when they come in no fixed order
	// ledger is as of the last message held, and committed as of the last released.
	ledger    ledger
	committed progress
	owed      []string // replies of committed messages, not yet known to be acknowledged
}

func (s *source) run(ctx context.Context) error {
	if !s.underWay {
		if err := s.options.Start.Await(ctx, s.peer.Log()); err != nil {
			return err
		}
	}
	return s.peer.Retry(ctx, func() error {
		err := s.options.session(ctx, s.env, s.consume)
		if !s.mute && errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), ".CONSUMER.CREATE.") {
			s.mute = true
			return s.options.session(ctx, s.env, s.consume)
		}
		return err
	})
}

// hold queues a message for Read, with the ledger as it stands. The caller holds the lock.
func (s *source) hold(m *message) {
	m.after = s.ledger.progress
	m.lost = s.ledger.takeLost()
	if m.lost > 0 {
		s.peer.Log().Warn("messages were deleted before they were read; raise the stream's limits", "lost", m.lost)
	}
	if m.sequence == 0 && s.read < len(s.held) && s.held[len(s.held)-1].sequence == 0 && !s.held[len(s.held)-1].outdated {
		last := s.held[len(s.held)-1]
		last.after = m.after
		last.lost += m.lost
		return
	}
	s.held = append(s.held, m)
	s.unreadBytes += m.weight()
	s.mu.Notify()
}

func (s *source) Live() bool { return true }

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mu.Await(ctx, func() bool { return s.read < len(s.held) || s.err != nil }); err != nil || s.err != nil {
		return cmp.Or(err, s.err)
	}
	chunk.Place = connector.Place{Name: s.options.Stream, Unit: "message", First: int64(s.held[s.read].sequence), Unordered: !s.inOrder}
	s.take(chunk)
	// What only carries progress is a chunk by itself.
	for chunk.Place.First > 0 && s.read < len(s.held) && remote.HasRoom(chunk, limit, int64(s.held[s.read].sequence)) {
		s.take(chunk)
	}
	s.mu.Notify()
	chunk.Backlog = int64(len(s.held)-s.read) + s.ledger.Backlog + s.onServer
	chunk.Mark, err = json.Marshal(mark{markVersion, s.id, s.released + int64(s.read), s.held[s.read-1].after, s.origin})
	return err
}

func (s *source) take(chunk *connector.Chunk) {
	m := s.held[s.read]
	s.read++
	s.unreadBytes -= m.weight()
	chunk.Lost += m.lost
	if m.content == nil {
		return
	}
	remote.AddMessage(chunk, int64(m.sequence), m.content.data, s.options.Format)
	if s.env.Metadata {
		about := provenance.Metadata{Origin: uint32(int64(m.sequence) - chunk.Place.First), Topic: m.content.subject, Time: m.content.stored}
		for _, name := range slices.Sorted(maps.Keys(m.content.header)) {
			for _, value := range m.content.header[name] {
				about.Headers = append(about.Headers, provenance.Header{Name: name, Value: value})
			}
		}
		chunk.Metadata = append(chunk.Metadata, about)
	}
	m.content = nil
}

// Commit acknowledges what the mark covers. During an outage that is left for when it ends.
func (s *source) Commit(ctx context.Context, at connector.Mark) error {
	var m mark
	if err := remote.ParseMark(at, &m, &m.Version, markVersion); err != nil {
		return s.peer.Wrap(err)
	}
	s.mu.Lock()
	for m.Reader == s.id && s.released < m.Count && s.read > 0 {
		s.release()
	}
	s.mu.Unlock()
	if !s.acknowledge(ctx) {
		return cmp.Or(ctx.Err(), connector.ErrPostponed)
	}
	return nil
}

func (s *source) release() {
	first := s.held[0]
	s.held[0] = nil
	s.held = s.held[1:]
	s.read--
	s.released++
	if first.reply != "" {
		s.owed = append(s.owed, first.reply)
		delete(s.inHand, first.sequence)
	}
	if !first.outdated {
		s.committed = first.after
	}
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
	s.keepNotes(context.Background(), true)
	s.cancel()
	s.running.Wait()
	return nil
}
