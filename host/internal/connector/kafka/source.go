package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/provenance"
)

// SourceOptions describe a topic to read.
type SourceOptions struct {
	Cluster
	Group string       `json:"group,omitempty" doc:"The consumer group whose offsets are the application's position. Default: weir-NAME."`
	Start remote.Start `json:"start,omitempty" doc:"Where a group with no offsets starts: earliest (the default), latest, or a time in RFC 3339."`
	// Format comes from the key beside this connector's own.
	Format string `json:"-"`
}

func (o *SourceOptions) group(app string) string { return cmp.Or(o.Group, "weir-"+app) }

// Leaves says what stays on the broker when the application is removed.
func (o *SourceOptions) Leaves(app string) string {
	return fmt.Sprintf("Kafka keeps its position in the group %s, from which it would go on if deployed again; "+
		"to delete that, run: kafka-consumer-groups.sh --bootstrap-server %s --delete --group %s",
		o.group(app), remote.ShellWord(o.Brokers[0]), remote.ShellWord(o.group(app)))
}

// Open reads this shard's partitions from the mark or, without one, from the group's offsets.
// It does not wait for the cluster.
func (o *SourceOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	s := &source{options: *o, env: env, paused: map[int32]bool{}, peer: remote.NewPeer(o.String(), env)}
	s.options.Start = cmp.Or(o.Start, remote.Earliest)
	if err := cmp.Or(remote.ParseMark(from, &s.at, &s.at.Version, markVersion), o.Check(env.FS)); err != nil {
		return nil, s.peer.Wrap(err)
	}
	client, err := o.newClient(env)
	if err != nil {
		return nil, s.peer.Wrap(err)
	}
	s.client = client
	s.group = newGroup(client, o.group(env.App), o.Topic, env.Restart)
	life, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.watcher.Go(func() { s.end(s.watch(life)) })
	return s, nil
}

type source struct {
	options SourceOptions
	env     connector.Env
	peer    *remote.Peer
	client  *kgo.Client // asks and commits; a fetcher has its own
	group   *group
	cancel  context.CancelFunc
	watcher sync.WaitGroup

	stopFetcher func() // the watcher's own; nil while there is no fetcher

	mu      remote.Monitor
	err     error // what Read returns from now on
	at      position
	ends    offsets
	fetched []kgo.FetchTopicPartition
	paused  map[int32]bool
	fetcher *kgo.Client        // nil while there is none
	inputs  []provenance.Input // as last told
	// strayed says that the fetcher has ended, because a partition no longer holds its next offset.
	strayed bool
	// moved says that Read has yet to tell of a new position, and of the records lost on the way to it.
	moved bool
	lost  int64
}

func (s *source) Live() bool { return true }

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mu.Await(ctx, func() bool { return s.moved || s.turn() >= 0 || s.err != nil }); err != nil {
		return err
	}
	switch {
	case s.moved:
		chunk.Place = connector.Place{Name: s.options.Topic, Unit: "offset"}
		chunk.Lost = s.lost
		s.lost = 0
		s.moved = false
	case s.err != nil:
		return s.err
	default:
		s.take(chunk, limit)
	}
	s.tellProgress(chunk)
	chunk.Mark, err = json.Marshal(s.at)
	return err
}

// turn returns the index of what is to be read next, or -1. While there is no fetcher, the
// next one waits for all that was fetched to be read, so that a pause would never end.
func (s *source) turn() int {
	return slices.IndexFunc(s.fetched, func(part kgo.FetchTopicPartition) bool { return !s.paused[part.Partition] || s.fetcher == nil })
}

// Pause holds back the records of an input, or lets them come again.
func (s *source) Pause(input string, paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for partition := range s.at.Next {
		if s.inputName(partition) == input {
			s.paused[partition] = paused
			s.passOnPause(partition)
		}
	}
	s.mu.Notify()
}

// take fills a chunk from the partition whose turn it is. Taking turns keeps their event times close.
func (s *source) take(chunk *connector.Chunk, limit int) {
	turn := s.turn()
	part := s.fetched[turn]
	s.fetched = slices.Delete(s.fetched, turn, turn+1)
	chunk.Input = s.inputName(part.Partition)
	chunk.Place = connector.Place{Name: chunk.Input, Unit: "offset", First: part.Records[0].Offset}
	taken := 0
	for ; taken < len(part.Records) && remote.HasRoom(chunk, limit, part.Records[taken].Offset); taken++ {
		s.add(chunk, part.Records[taken])
	}
	s.at.Next[part.Partition] = part.Records[taken-1].Offset + 1
	s.ends[part.Partition] = part.LastStableOffset
	part.Records = part.Records[taken:]
	if len(part.Records) > 0 {
		s.fetched = append(s.fetched, part)
	} else if s.turn() < 0 {
		s.mu.Notify()
	}
}

func (s *source) add(chunk *connector.Chunk, r *kgo.Record) {
	rejected := len(chunk.Rejected)
	switch {
	case r.Attrs.IsControl(): // the end of a transaction, which only moves the position
		return
	case r.Value == nil:
		chunk.Rejected = append(chunk.Rejected, connector.Rejected{Position: r.Offset, Reason: "the message is a tombstone: it has no value"})
	default:
		remote.AddMessage(chunk, r.Offset, r.Value, s.options.Format)
	}
	if len(chunk.Rejected) > rejected && r.Key != nil {
		chunk.Rejected[rejected].Reason = fmt.Sprintf("with the key %q: %s", r.Key, chunk.Rejected[rejected].Reason)
	}
	if s.env.Metadata {
		m := provenance.Metadata{Origin: uint32(r.Offset - chunk.Place.First), Topic: r.Topic, Key: r.Key, Time: r.Timestamp}
		for _, header := range r.Headers {
			m.Headers = append(m.Headers, provenance.Header{Name: header.Key, Value: string(header.Value)})
		}
		chunk.Metadata = append(chunk.Metadata, m)
	}
}

func (s *source) inputName(partition int32) string {
	return fmt.Sprintf("%s/%d", s.options.Topic, partition)
}

// tellProgress gives a chunk the backlog and, if they have changed, the partitions that are caught up.
func (s *source) tellProgress(chunk *connector.Chunk) {
	partitions := slices.Sorted(maps.Keys(s.at.Next))
	changed := s.inputs == nil || len(s.inputs) != len(partitions)
	for i, partition := range partitions {
		behind := max(s.ends[partition]-s.at.Next[partition], 0)
		chunk.Backlog += behind
		changed = changed || s.inputs[i].CaughtUp != (behind == 0)
	}
	s.at.Backlog = chunk.Backlog
	if !changed {
		return
	}
	s.inputs = make([]provenance.Input, len(partitions))
	for i, partition := range partitions {
		s.inputs[i] = provenance.Input{Name: s.inputName(partition), CaughtUp: s.at.Next[partition] >= s.ends[partition]}
	}
	chunk.Inputs = slices.Clone(s.inputs)
}

// Commit does not wait out an outage: the watcher stores the offsets when it ends.
// Until then only a reader without the mark would see records twice.
func (s *source) Commit(ctx context.Context, mark connector.Mark) error {
	var at position
	if err := remote.ParseMark(mark, &at, &at.Version, markVersion); err != nil {
		return s.peer.Wrap(err)
	}
	if placed := s.group.advance(at); !placed || s.peer.IsDown() {
		return connector.ErrPostponed
	}
	if err := s.group.storeIfDue(ctx); err != nil && ctx.Err() == nil {
		_, err = s.peer.Down(err)
		return cmp.Or(err, connector.ErrPostponed)
	}
	return ctx.Err()
}

// Stop leaves what was fetched but not read to the next reader.
func (s *source) Stop() { s.end(io.EOF) }

func (s *source) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.mu.Notify()
}

func (s *source) Close() error {
	s.cancel()
	s.watcher.Wait()
	s.client.Close()
	return nil
}
