package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/sleep"
)

// startFetcher fetches from some offsets with a client of its own: one that knew an earlier topic of the name would never read this one.
func (s *source) startFetcher(ctx context.Context, next offsets) error {
	partitions := map[int32]kgo.Offset{}
	s.mu.Lock()
	for partition, offset := range next {
		partitions[partition] = kgo.NewOffset().At(offset)
	}
	s.mu.Unlock()
	if len(partitions) == 0 {
		s.stopFetcher = func() {}
		return nil
	}
	client, err := s.options.newClient(s.env,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.options.Topic: partitions}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(fetchWait))
	if err != nil {
		return remote.Final(err)
	}
	s.setFetcher(client)
	ctx, cancel := context.WithCancel(ctx)
	var fetcher sync.WaitGroup
	fetcher.Go(func() { s.fetch(ctx, client) })
	s.stopFetcher = func() {
		cancel()
		fetcher.Wait()
		s.setFetcher(nil)
		client.Close()
	}
	return nil
}

func (s *source) setFetcher(client *kgo.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetcher = client
	for partition := range s.paused {
		s.passOnPause(partition)
	}
	s.mu.Notify()
}

// passOnPause tells the fetcher whether to fetch a partition. The caller holds the lock.
func (s *source) passOnPause(partition int32) {
	one := map[string][]int32{s.options.Topic: {partition}}
	switch {
	case s.fetcher == nil:
	case s.paused[partition]:
		s.fetcher.PauseFetchPartitions(one)
	default:
		s.fetcher.ResumeFetchPartitions(one)
	}
}

func (s *source) endFetcher() {
	if s.stopFetcher != nil {
		s.stopFetcher()
		s.stopFetcher = nil
	}
}

// fetch polls whenever all that it fetched has been read, or is paused.
func (s *source) fetch(ctx context.Context, client *kgo.Client) {
	// The peer is up as long as it describes the topic, which it may do and yet refuse every fetch.
	const part = "fetching"
	defer s.env.Faults.Set(part, "")
	var failure error
	for s.awaitRead(ctx) {
		failure = s.poll(ctx, client, failure != nil)
		if failure == nil || ctx.Err() != nil {
			s.env.Faults.Set(part, "")
			continue
		}
		s.env.Faults.Set(part, failure.Error())
		wait, err := s.peer.Down(classify(failure))
		if err != nil {
			s.end(err)
			return
		}
		_ = sleep.For(ctx, wait) // awaitRead looks at ctx
	}
}

// poll waits for a fetch. After one that failed it also takes silence for an answer.
func (s *source) poll(ctx context.Context, client *kgo.Client, failing bool) error {
	if failing {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, mendedAfter)
		defer cancel()
	}
	if failure := s.accept(client.PollFetches(ctx)); ctx.Err() == nil {
		return failure
	}
	return nil
}

// awaitRead reports whether to fetch more.
func (s *source) awaitRead(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mu.Await(ctx, func() bool { return s.turn() < 0 || s.strayed }) == nil && !s.strayed && ctx.Err() == nil
}

func (s *source) accept(fetches kgo.Fetches) (failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.mu.Notify()
	fetches.EachPartition(func(part kgo.FetchTopicPartition) {
		next := s.at.Next[part.Partition]
		// A new client moves silently past what is deleted while it starts.
		skipped := len(part.Records) > 0 && min(part.Records[0].Offset, part.LogStartOffset) > next
		if len(part.Records) > 0 && !skipped {
			s.enqueue(part)
		}
		switch loss, truncated := errors.AsType[*kgo.ErrDataLoss](part.Err); {
		case skipped, errors.Is(part.Err, kerr.OffsetOutOfRange):
			s.strayed = true
		case truncated:
			s.peer.Log().Warn("the cluster lost records that were already read", "cause", loss)
		case part.Err != nil:
			failure = part.Err
		}
	})
	return failure
}

// enqueue keeps one entry for each partition, so that taking turns cannot reorder its records.
func (s *source) enqueue(part kgo.FetchTopicPartition) {
	i := slices.IndexFunc(s.fetched, func(other kgo.FetchTopicPartition) bool { return other.Partition == part.Partition })
	if i < 0 {
		s.fetched = append(s.fetched, part)
		return
	}
	part.Records = slices.Concat(s.fetched[i].Records, part.Records)
	s.fetched[i] = part
}
