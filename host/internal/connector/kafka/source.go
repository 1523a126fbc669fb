package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
)

// SourceOptions describe a topic to read.
type SourceOptions struct {
	Cluster
	Group string `json:"group,omitempty" doc:"The consumer group whose offsets are the application's position. Default: weir-NAME."`
	Start string `json:"start,omitempty" enum:"earliest,latest" doc:"Where a group with no offsets starts. Default: earliest."`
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

const markVersion = 1

// offsets holds the next offset to read in each partition.
type offsets map[int32]int64

type mark struct {
	Version int     `json:"kafka"`
	Next    offsets `json:"next"`
}

// Open reads this shard's partitions from the mark or, without one, from the group's offsets.
// It does not wait for the cluster.
func (o *SourceOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	peer := remote.NewPeer(o.String(), env.Log)
	var resume mark
	if err := cmp.Or(remote.ParseMark(from, &resume, &resume.Version, markVersion), o.Check()); err != nil {
		return nil, peer.Wrap(err)
	}
	client, err := o.newClient(env.App,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(fetchWait))
	if err != nil {
		return nil, peer.Wrap(err)
	}
	s := &source{
		options: *o, peer: peer, client: client, admin: kadm.NewClient(client), group: o.group(env.App),
		shard: int32(env.Shard), shards: int32(max(env.Shards, 1)), resume: resume.Next, next: offsets{}, end: offsets{},
	}
	life, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.reading, s.endReading = context.WithCancelCause(life)
	s.watcher.Go(func() { s.endReading(watch(life, peer, s.refresh)) })
	return s, nil
}

type source struct {
	options       SourceOptions
	peer          *remote.Peer
	client        *kgo.Client
	admin         *kadm.Client
	group         string
	shard, shards int32

	cancel     context.CancelFunc
	reading    context.Context // its cause is what Read returns from then on
	endReading context.CancelCauseFunc

	// The watcher's own.
	watcher sync.WaitGroup
	resume  offsets
	known   int32 // partitions dealt so far

	fetched []kgo.FetchTopicPartition // Read's own

	mu        sync.Mutex
	next, end offsets

	committing sync.Mutex
	owed       offsets // checkpointed, but not yet stored in the group
}

func (s *source) Live() bool { return true }

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) (err error) {
	for len(s.fetched) == 0 || s.reading.Err() != nil {
		if err := cmp.Or(context.Cause(s.reading), ctx.Err()); err != nil {
			return err
		}
		s.poll(ctx)
	}
	part := &s.fetched[0]
	chunk.Place = connector.Place{Name: fmt.Sprintf("%s/%d", part.Topic, part.Partition), Unit: "offset", First: part.Records[0].Offset}
	next := chunk.Place.First
	for ; len(part.Records) > 0 && remote.HasRoom(chunk, limit, part.Records[0].Offset); part.Records = part.Records[1:] {
		remote.AddMessage(chunk, part.Records[0].Offset, part.Records[0].Value, s.options.Format)
		next = part.Records[0].Offset + 1
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if expected := s.next[part.Partition]; part.LogStartOffset > expected {
		s.warnDeleted(part.Partition, expected, part.LogStartOffset)
	}
	s.next[part.Partition], s.end[part.Partition] = next, part.HighWatermark
	for partition, end := range s.end {
		chunk.Backlog += max(end-s.next[partition], 0)
	}
	// Partitions take turns, which keeps their event times close.
	if rest := *part; len(rest.Records) > 0 {
		s.fetched = append(s.fetched, rest)
	}
	s.fetched[0], s.fetched = kgo.FetchTopicPartition{}, s.fetched[1:]
	chunk.Mark, err = json.Marshal(mark{markVersion, s.next})
	return err
}

func (s *source) poll(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.reading, cancel)()
	var failure error
	s.client.PollFetches(ctx).EachPartition(func(part kgo.FetchTopicPartition) {
		if len(part.Records) > 0 {
			s.fetched = append(s.fetched, part)
		}
		if loss, ok := errors.AsType[*kgo.ErrDataLoss](part.Err); ok {
			s.peer.Log().Warn("the cluster lost records", "cause", loss)
		} else if part.Err != nil && ctx.Err() == nil {
			failure = part.Err
		}
	})
	if failure != nil {
		wait, err := s.peer.Down(classify(failure))
		if err != nil {
			s.endReading(err)
		}
		_ = remote.Sleep(ctx, wait) // Read looks at ctx
	}
}

// Stop leaves what was fetched but not read to the next reader.
func (s *source) Stop() { s.endReading(io.EOF) }

func (s *source) Close() error {
	s.cancel()
	s.watcher.Wait()
	s.client.Close()
	return nil
}
