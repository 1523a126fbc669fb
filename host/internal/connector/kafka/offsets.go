package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
)

func (s *source) owns(partition int32) bool { return partition%s.shards == s.shard }

// refresh takes on new partitions, and stores offsets that an outage held up.
func (s *source) refresh(ctx context.Context) error {
	count, err := s.options.partitions(ctx, s.client, false)
	if err != nil {
		return err
	}
	if count > s.known {
		if err := s.takePartitions(ctx, count); err != nil {
			return classify(err)
		}
		s.known = count
	}
	return classify(s.storeOwed(ctx))
}

func (s *source) takePartitions(ctx context.Context, count int32) error {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	first, err := s.list(ctx, s.admin.ListStartOffsets, count)
	if err != nil {
		return err
	}
	stored, err := s.groupOffsets(ctx, count)
	if err != nil {
		return err
	}
	// The ends come last, or a stored offset could seem to be past one.
	end, err := s.list(ctx, s.admin.ListEndOffsets, count)
	if err != nil {
		return err
	}
	s.mu.Lock()
	taken := map[int32]kgo.Offset{}
	for partition := s.known; partition < count; partition++ {
		if s.owns(partition) {
			s.next[partition] = s.startOf(partition, stored, first[partition], end[partition])
			taken[partition] = kgo.NewOffset().At(s.next[partition])
		}
	}
	s.mu.Unlock()
	s.peer.Log().Info("reading", "partitions", len(taken), "of", count, "group", s.group)
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.options.Topic: taken})
	return nil
}

// startOf chooses where to read a partition that holds the offsets from first to before end.
func (s *source) startOf(partition int32, stored offsets, first, end int64) int64 {
	offset, ok := s.resume[partition]
	if !ok {
		offset, ok = stored[partition]
	}
	switch {
	case !ok:
	case offset < first:
		s.warnDeleted(partition, offset, first)
	case offset > end:
		s.peer.Log().Warn("the position is past the end of the partition, as when a topic is made anew; reading it from its start",
			"partition", partition, "position", offset, "end", end)
	default:
		return offset
	}
	return first
}

func (s *source) warnDeleted(partition int32, from, to int64) {
	s.peer.Log().Warn("records were deleted before they were read; raise the topic's retention",
		"partition", partition, "from", from, "offsets", to-from)
}

func (s *source) list(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), count int32) (offsets, error) {
	listed, err := list(ctx, s.options.Topic)
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, err
	}
	found := offsets{}
	for partition := range count {
		entry, ok := listed.Lookup(s.options.Topic, partition)
		if !ok {
			return nil, fmt.Errorf("partition %d is not ready", partition)
		}
		found[partition] = entry.Offset
	}
	return found, nil
}

// groupOffsets returns what the group has stored. For a new group that starts
// at the latest records it first stores that point, or a restart before the
// first checkpoint would choose a later one and skip records.
func (s *source) groupOffsets(ctx context.Context, count int32) (offsets, error) {
	fetched, err := s.admin.FetchOffsets(ctx, s.group)
	if err = cmp.Or(err, fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	stored := offsets{}
	for partition, entry := range fetched[s.options.Topic] {
		if entry.At >= 0 {
			stored[partition] = entry.At
		}
	}
	if s.options.Start != "latest" || len(stored) > 0 || s.known > 0 || s.resume != nil {
		return stored, nil
	}
	if stored, err = s.list(ctx, s.admin.ListCommittedOffsets, count); err != nil {
		return nil, err
	}
	return stored, s.store(ctx, stored)
}

// Commit does not wait out an outage: the watcher stores the offsets when it ends.
// Until then only a reader without the mark would see records twice.
func (s *source) Commit(ctx context.Context, at connector.Mark) error {
	var m mark
	if err := remote.ParseMark(at, &m, &m.Version, markVersion); err != nil || len(m.Next) == 0 {
		return s.peer.Wrap(err)
	}
	s.committing.Lock()
	s.owed = m.Next
	s.committing.Unlock()
	if s.peer.IsDown() {
		return nil
	}
	if err := s.storeOwed(ctx); err != nil && ctx.Err() == nil {
		_, err = s.peer.Down(err)
		return err
	}
	return ctx.Err()
}

func (s *source) storeOwed(ctx context.Context) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if s.owed == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := s.store(ctx, s.owed)
	if err == nil {
		s.owed = nil
	}
	return err
}

func (s *source) store(ctx context.Context, next offsets) error {
	var request kadm.Offsets
	for partition, offset := range next {
		request.AddOffset(s.options.Topic, partition, offset, -1)
	}
	if err := s.admin.CommitAllOffsets(ctx, s.group, request); err != nil {
		return fmt.Errorf("storing the offsets of group %s, which no other consumer may be in: %w", s.group, err)
	}
	return nil
}
