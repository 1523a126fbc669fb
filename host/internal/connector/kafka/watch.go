package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/host/internal/connector/remote"
)

// watch keeps a fetcher at the right offsets and the group's offsets stored, until a failure is final or ctx ends.
func (s *source) watch(ctx context.Context) error {
	defer s.endFetcher()
	if s.at.Version == 0 {
		if err := s.options.Start.Await(ctx, s.peer.Log()); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		if err := s.peer.Retry(ctx, func() error { return classify(s.refresh(ctx)) }); err != nil {
			return err
		}
		s.awaitBriefly(ctx, func() bool { return s.strayed })
	}
	return ctx.Err()
}

// awaitBriefly reports whether a condition came to hold before it was time to look at the topic again.
func (s *source) awaitBriefly(ctx context.Context, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, watchEvery)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mu.Await(ctx, holds) == nil
}

// refresh starts to fetch afresh if the topic has changed or lost records.
func (s *source) refresh(ctx context.Context) error {
	t, err := s.options.describe(ctx, s.client, false)
	if err != nil {
		return err
	}
	s.mu.Lock()
	// A broker that lags may still tell of fewer partitions.
	outdated := s.strayed || t.id != s.at.Topic || t.partitions > s.at.Partitions
	s.mu.Unlock()
	if outdated {
		s.endFetcher()
	}
	// What was fetched is read first, since the cluster may no longer have it.
	if s.stopFetcher == nil && s.awaitBriefly(ctx, func() bool { return len(s.fetched) == 0 }) {
		if err := s.relocate(ctx, t); err != nil {
			return err
		}
	}
	return s.group.storeIfDue(ctx)
}

func (s *source) owns(partition int32) bool {
	return int(partition)%max(s.env.Shards, 1) == s.env.Shard
}

// relocate chooses where to read each partition, counts what is gone from there, and starts a fetcher.
func (s *source) relocate(life context.Context, t topic) error {
	ctx, cancel := context.WithTimeout(life, remote.Timeout)
	defer cancel()
	v, err := s.survey(ctx, t)
	if err != nil {
		return err
	}
	// These come after the group's offsets, one of which could else seem to be past an end.
	held, err := s.bounds(ctx, t)
	if err != nil {
		return err
	}
	from, reasons := v.place(s.owns)
	held.resolve(from.Next)
	if err := s.settle(ctx, v, from, held); err != nil {
		return err
	}
	at := from
	at.Next = maps.Clone(from.Next)
	lost, err := s.skipGaps(ctx, at.Next, held)
	if err != nil {
		return err
	}
	if slices.Contains(reasons, whyReplaced) {
		lost += v.was.Backlog
		s.peer.Log().Warn("the topic was deleted and created again; whatever was not read of the old one is lost", "at_least", v.was.Backlog)
	}
	if slices.Contains(reasons, whyNoOrigin) {
		s.peer.Log().Warn("cannot rewind; to read records again, restart with `start` set to earliest or a time")
	}
	s.peer.Log().Info("reading", "group", s.group.name, "offsets", at.Next.String(), "from", strings.Join(reasons, ", "))
	// The group stays before a gap until the checkpoint that counts it.
	s.group.begin(from)
	s.move(at, held.stable, lost)
	return s.startFetcher(life, at.Next)
}

func (s *source) survey(ctx context.Context, t topic) (v *survey, err error) {
	v = &survey{topic: t, start: s.options.Start, restart: s.env.Restart}
	s.mu.Lock()
	v.was = s.at
	v.was.Next = maps.Clone(s.at.Next)
	s.mu.Unlock()
	v.stored, err = s.group.entries(ctx)
	if err != nil || v.was.Version != 0 {
		return v, err
	}
	list := s.group.admin.ListStartOffsets
	if at, isTime := v.start.Time(); isTime {
		list = func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return s.group.admin.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topics...)
		}
	} else if v.start == remote.Latest {
		list = s.group.admin.ListCommittedOffsets
	}
	v.fresh, err = s.list(ctx, list, t)
	return v, err
}

// settle stores the starting point of a source with no mark before anything is read. A crash before the first
// checkpoint would else choose a later one. A new group's is stored for every shard, so that a late one skips nothing.
func (s *source) settle(ctx context.Context, v *survey, from position, held bounds) error {
	if v.isNew() {
		from, _ = v.place(func(int32) bool { return true })
		held.resolve(from.Next)
	}
	if v.was.Version != 0 || len(from.Next) == 0 {
		return nil
	}
	return s.group.store(ctx, from)
}

func (s *source) move(to position, ends offsets, lost int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at = to
	s.ends = ends
	s.lost += lost
	s.moved = true
	s.strayed = false
	s.mu.Notify()
}

// bounds says that each partition holds the offsets from first to before end. Those before stable are in no open transaction.
type bounds struct{ first, stable, end offsets }

func (s *source) bounds(ctx context.Context, t topic) (bounds, error) {
	first, firstErr := s.list(ctx, s.group.admin.ListStartOffsets, t)
	stable, stableErr := s.list(ctx, s.group.admin.ListCommittedOffsets, t)
	end, endErr := s.list(ctx, s.group.admin.ListEndOffsets, t)
	return bounds{first, stable, end}, cmp.Or(firstErr, stableErr, endErr)
}

func (b bounds) resolve(next offsets) {
	for partition, offset := range next {
		if offset == oldest {
			next[partition] = b.first[partition]
		}
	}
}

func (s *source) list(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), t topic) (offsets, error) {
	listed, err := list(ctx, s.options.Topic)
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, err
	}
	found := offsets{}
	for partition := range t.partitions {
		entry, ok := listed.Lookup(s.options.Topic, partition)
		if !ok {
			return nil, fmt.Errorf("partition %d is not ready", partition)
		}
		found[partition] = entry.Offset
	}
	return found, nil
}

// skipGaps moves offsets that their partitions do not hold to the first that they do, and counts those deleted unread.
func (s *source) skipGaps(ctx context.Context, next offsets, held bounds) (lost int64, err error) {
	for partition, offset := range next {
		first := held.first[partition]
		if offset > held.end[partition] {
			s.peer.Log().Warn("the position is past the end of the partition; reading it from its start", "partition", partition, "position", offset)
		} else if offset >= first {
			continue
		}
		lost += max(first-offset, 0)
		next[partition] = first
	}
	if lost == 0 {
		return 0, nil
	}
	policy, err := s.options.setting(ctx, s.client, "cleanup.policy")
	if err != nil || policy == "compact" { // which deletes only what a later record replaces
		return 0, err
	}
	s.peer.Log().Warn("records were deleted before they were read; raise the topic's retention", "lost", lost)
	return lost, nil
}
