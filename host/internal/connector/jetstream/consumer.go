package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector/remote"
)

// unlimited as a consumer's MaxAckPending lets it run ahead between checkpoints.
const unlimited = -1

// attach finds or creates the consumer and, for its only reader, rewinds it.
func (s *source) attach(ctx context.Context, js jetstream.JetStream) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	stream, err := js.Stream(ctx, s.options.Stream)
	if err != nil {
		return nil, err
	}
	committed := s.recognize(stream.CachedInfo())
	consumer, err := stream.Consumer(ctx, s.consumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = s.create(ctx, stream, committed)
	}
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		err = remote.Final(err)
	}
	if err == nil {
		err = s.adopt(ctx, stream, consumer.CachedInfo().Config)
	}
	if err == nil && s.canRewind(js.Conn().ConnectedServerVersion()) {
		err = rewind(ctx, stream, consumer.CachedInfo(), committed)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %s: %w", s.consumer, err)
	}
	return consumer, nil
}

// recognize forgets positions in a stream that has since been replaced, and returns the committed one.
func (s *source) recognize(stream *jetstream.StreamInfo) (committed uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	created := stream.Created.UnixNano()
	if s.created != 0 && s.created != created || s.received > stream.State.LastSeq {
		s.peer.Log().Warn("the stream was replaced or lost messages; going on from where its consumer is")
		s.received, s.committed, s.owed = 0, 0, nil
		clear(s.inHand)
		for _, m := range s.held {
			m.reply, m.inOrder = "", false
		}
	}
	if first := stream.State.FirstSeq; s.received > 0 && first > s.received+1 && len(s.options.Subjects) == 0 {
		s.peer.Log().Warn("messages were deleted before they were read; raise the stream's limits", "messages", first-s.received-1)
	}
	s.created = created
	return s.committed
}

func (s *source) create(ctx context.Context, stream jetstream.Stream, committed uint64) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Durable: s.consumer, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: unlimited,
		AckWait: cmp.Or(time.Duration(s.options.AckWait), defaultAckWait),
	}
	if len(s.options.Subjects) == 1 {
		config.FilterSubject = s.options.Subjects[0]
	} else {
		config.FilterSubjects = s.options.Subjects
	}
	switch info := stream.CachedInfo(); {
	case committed > 0 && info.Config.Retention != jetstream.WorkQueuePolicy:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, committed+1
	case committed == 0 && s.options.Start == "latest":
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, info.State.LastSeq+1
	}
	consumer, err := stream.CreateConsumer(ctx, config)
	if errors.Is(err, jetstream.ErrConsumerExists) { // another shard was first
		return stream.Consumer(ctx, s.consumer)
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == http.StatusBadRequest {
		return nil, remote.Denied(err)
	}
	return consumer, err
}

// adopt checks a consumer that someone else may have made, and lifts its limit on unacknowledged messages.
func (s *source) adopt(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig) error {
	filters := slices.Sorted(slices.Values(config.FilterSubjects))
	if config.FilterSubject != "" {
		filters = []string{config.FilterSubject}
	}
	switch {
	case config.AckPolicy != jetstream.AckExplicitPolicy || config.HeadersOnly || config.MaxDeliver > 0:
		return remote.Final(errors.New("it must have explicit acknowledgements, deliver payloads and have no max_deliver"))
	case len(s.options.Subjects) > 0 && !slices.Equal(filters, slices.Sorted(slices.Values(s.options.Subjects))):
		return remote.Final(fmt.Errorf("it exists with the subjects %q; name another consumer", filters))
	case config.MaxAckPending == unlimited:
		return nil
	}
	limit := config.MaxAckPending
	config.MaxAckPending = unlimited
	if _, err := stream.UpdateConsumer(ctx, config); err != nil {
		s.peer.Log().Warn("cannot lift the consumer's max_ack_pending, which caps the records between checkpoints", "limit", limit, "cause", err)
	} else {
		s.peer.Log().Info("lifted the consumer's max_ack_pending", "was", limit)
	}
	return nil
}

// canRewind gives up on order for good if the server is older than 2.14, which brought rewinding.
func (s *source) canRewind(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // an odd version counts as old
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inOrder && (major < 2 || major == 2 && minor < 14) {
		s.peer.Log().Info("after a break, a server older than 2.14 repeats messages out of order", "version", version)
		s.inOrder = false
	}
	return s.inOrder
}

// rewind makes the consumer deliver again, in order, from the first message that
// is not both acknowledged and committed. It never moves the consumer forwards.
func rewind(ctx context.Context, stream jetstream.Stream, consumer *jetstream.ConsumerInfo, committed uint64) error {
	if committed > 0 && committed < consumer.AckFloor.Stream {
		if _, err := stream.ResetConsumerToSequence(ctx, consumer.Name, committed+1); !errors.Is(err, jetstream.ErrConsumerInvalidReset) {
			return err
		}
	}
	_, err := stream.ResetConsumer(ctx, consumer.Name)
	return err
}
