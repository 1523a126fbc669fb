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
	"github.com/weir/weir/internal/sleep"
)

// unlimited as a consumer's MaxAckPending lets it run ahead between checkpoints.
const unlimited = -1

func (a *attachment) restartIsDue(config jetstream.ConsumerConfig) bool {
	return !a.underWay && a.env.Restart != "" && notesOf(config).Restart != a.env.Restart
}

// find leaves it to the first shard to make or restart the consumer, so that each happens once.
func (a *attachment) find(ctx context.Context) (err error) {
	for {
		a.found, err = a.stream.Consumer(ctx, a.consumer)
		missing := errors.Is(err, jetstream.ErrConsumerNotFound)
		switch {
		case errors.Is(err, jetstream.ErrNotPullConsumer):
			return remote.Final(err)
		case err != nil && !missing, err == nil && !a.restartIsDue(a.found.CachedInfo().Config):
			return err
		case a.env.Shard == 0 && missing:
			return a.create(ctx)
		case a.env.Shard == 0:
			return a.restart(ctx)
		}
		if sleep.For(ctx, shardPatience) != nil {
			return errors.New("the first shard has yet to set it up")
		}
	}
}

// create makes the consumer where the application is known to be, or else where it is to start.
func (a *attachment) create(ctx context.Context) error {
	config := jetstream.ConsumerConfig{
		Durable: a.consumer, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: unlimited,
		AckWait: cmp.Or(time.Duration(a.options.AckWait), defaultAckWait),
	}
	if len(a.options.Subjects) == 1 {
		config.FilterSubject = a.options.Subjects[0]
	} else {
		config.FilterSubjects = a.options.Subjects
	}
	switch {
	case a.replaced:
		return a.make(ctx, config, 1)
	case a.from.Created != 0:
		return a.make(ctx, config, max(a.from.Sequence, a.from.Shared.Floor)+1)
	}
	return a.make(ctx, config, a.rewoundTo)
}

// restart makes the consumer anew where the application first started, or where `start` says if that has changed.
func (a *attachment) restart(ctx context.Context) error {
	if err := a.check(ctx); err != nil {
		return err
	}
	if a.stream.CachedInfo().Config.Retention != jetstream.LimitsPolicy {
		a.peer.Log().Warn("cannot rewind: the stream deletes messages once they are acknowledged")
		return nil
	}
	info := a.found.CachedInfo()
	if first := a.originOf(info); first.Start == a.options.Start {
		a.rewoundTo = first.Sequence
	}
	if err := a.stream.DeleteConsumer(ctx, a.consumer); err != nil {
		return err
	}
	return a.make(ctx, info.Config, a.rewoundTo)
}

// originOf guesses, for a consumer without notes, from how it was made.
func (a *attachment) originOf(consumer *jetstream.ConsumerInfo) origin {
	switch n, config := notesOf(consumer.Config), consumer.Config; {
	case n.Origin.Start != "":
		return n.Origin
	case config.DeliverPolicy == jetstream.DeliverAllPolicy, a.options.Consumer == "" && a.options.Start != remote.Latest:
		return origin{remote.Earliest, 0}
	case config.DeliverPolicy == jetstream.DeliverByStartSequencePolicy:
		return origin{a.options.Start, config.OptStartSeq}
	}
	return origin{a.options.Start, consumer.AckFloor.Stream + 1}
}

// make creates the consumer at a sequence or, given 0, where `start` says.
func (a *attachment) make(ctx context.Context, config jetstream.ConsumerConfig, sequence uint64) (err error) {
	stream := a.stream.CachedInfo()
	config.DeliverPolicy = jetstream.DeliverAllPolicy
	config.OptStartSeq = 0
	config.OptStartTime = nil
	switch at, isTime := a.options.Start.Time(); {
	case sequence > 0 && stream.Config.Retention == jetstream.WorkQueuePolicy: // which takes no other policy
	case sequence > 0, a.options.Start == remote.Latest:
		config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		config.OptStartSeq = cmp.Or(sequence, stream.State.LastSeq+1)
	case isTime:
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = new(slices.MaxFunc([]time.Time{at, time.Unix(1, 0)}, time.Time.Compare))
	}
	notes{Origin: cmp.Or(a.origin, origin{a.options.Start, cmp.Or(sequence, config.OptStartSeq)}), Restart: a.env.Restart}.writeTo(&config)
	a.found, err = a.stream.CreateConsumer(ctx, config)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == http.StatusBadRequest && !errors.Is(err, jetstream.ErrConsumerExists) {
		return remote.Denied(err)
	} else if err != nil {
		return err
	}
	a.made = true
	a.floor = cmp.Or(sequence, a.found.CachedInfo().Delivered.Stream+1) - 1
	switch {
	case a.replaced, a.from.Created != 0:
	case sequence > 0:
		a.why = "--restart"
	default:
		a.why = "start: " + string(a.options.Start)
	}
	return nil
}

// check refuses a consumer that someone else made and that will not do.
func (a *attachment) check(context.Context) error {
	config := a.found.CachedInfo().Config
	switch filters := filtersOf(config); {
	case config.AckPolicy != jetstream.AckExplicitPolicy || config.HeadersOnly || config.MaxDeliver > 0:
		return remote.Final(errors.New("it must have explicit acknowledgements, deliver payloads and have no max_deliver"))
	case len(a.options.Subjects) > 0 && !slices.Equal(filters, slices.Sorted(slices.Values(a.options.Subjects))):
		return remote.Final(fmt.Errorf("it exists with the subjects %q; name another consumer", filters))
	}
	return nil
}

// adopt writes the consumer's notes, and lifts its limit on unacknowledged messages.
func (a *attachment) adopt(ctx context.Context, l *link) error {
	config := a.found.CachedInfo().Config
	limit := config.MaxAckPending
	config.MaxAckPending = unlimited
	l.restart = cmp.Or(a.env.Restart, notesOf(config).Restart)
	l.rest = a.from
	notes{Origin: a.origin, Restart: l.restart, Rest: l.rest}.writeTo(&config)
	err := errors.New("the user may not update it")
	if !a.mute {
		var updated jetstream.Consumer
		updated, err = a.stream.UpdateConsumer(ctx, config)
		l.noting = err == nil && notesOf(updated.CachedInfo().Config).Version != 0
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !l.noting && a.env.Restart != "" && a.env.Shards > 1 && !a.underWay:
		return remote.Final(errors.New("to restart shards, their consumer must take metadata, which needs a server of 2.10 and leave to update it"))
	case limit == unlimited:
	case err != nil:
		a.peer.Log().Warn("cannot lift the consumer's max_ack_pending, which caps the records between checkpoints", "limit", limit, "cause", err)
	default:
		a.peer.Log().Info("lifted the consumer's max_ack_pending", "was", limit)
	}
	return nil
}
