package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/testbroker"
	"github.com/weir/weir/host/internal/testwait"
)

func natsRig(t *testing.T) (*rig, jetstream.JetStream) {
	t.Helper()
	t.Parallel()
	r := natsKind.rig(t, defaults)
	return r, r.broker.(*testbroker.NATS).Client()
}

func TestJetStreamGivesADeadShardsMessagesToAnother(t *testing.T) {
	r, _ := natsRig(t)
	dying, want := r.shard(0, "ack_wait: 1s"), numbered(0, 200)
	r.broker.Publish("t", want...)
	early := dying.take(50)
	dying.commit()
	dying.take(150)
	r.broker.Stop() // so that it cannot hand anything back
	r.check(dying.Close())
	r.broker.Start()
	r.equal(sorted(early, r.shard(1, "").take(150)), want)
}

func TestJetStreamShardsShareOneConsumerAndGiveBackOnClose(t *testing.T) {
	r, js := natsRig(t)
	one, want := r.shard(0, "ack_wait: 1h"), numbered(0, 400)
	r.broker.Publish("t", want[:10]...)
	early := one.take(1) // while it is alone, since the server may favour either
	two := r.shard(1, "ack_wait: 1h")
	consumer, err := js.Consumer(r.ctx, "t", "weir-app")
	r.check(err)
	info := func() *jetstream.ConsumerInfo {
		info, err := consumer.Info(r.ctx)
		r.check(err)
		return info
	}
	testwait.Until(t, "both to pull", func() bool { return info().NumWaiting == 2 })
	r.broker.Publish("t", want[10:]...)
	testwait.Until(t, "all to be held", func() bool { return info().NumAckPending == len(want) })
	one.commit()
	one.Stop()
	r.check(one.Close())
	r.equal(sorted(early, two.take(len(want)-1)), want)
	two.commit()
	testwait.Until(t, "all to be acknowledged", func() bool { return info().NumAckPending == 0 })
}

func TestJetStreamSaysThatAShardsMessagesAreUnordered(t *testing.T) {
	r, _ := natsRig(t)
	r.broker.Publish("t", "1")
	for _, shards := range []int{1, 2} {
		r.env.Shards = shards
		source := r.source(fmt.Sprint("consumer: of", shards), nil)
		for count := 0; count == 0; {
			var chunk connector.Chunk
			r.check(source.Read(r.ctx, &chunk, 1))
			if chunk.Place.Unordered != (shards > 1) {
				t.Errorf("with %d shards the place is %+v", shards, chunk.Place)
			}
			count = chunk.Count
		}
	}
}

func TestJetStreamKeepsHoldOfWhatAwaitsACheckpoint(t *testing.T) {
	r, js := natsRig(t)
	said, err := js.Conn().SubscribeSync("$JS.ACK.>")
	r.check(err)
	source := r.shard(0, "ack_wait: 1s")
	r.broker.Publish("t", "1")
	source.take(1)
	first, err := said.NextMsgWithContext(r.ctx)
	r.check(err)
	r.equal([]string{string(first.Data)}, []string{"+WPI"})
}

func TestJetStreamAdoptsAConsumerAndEmptiesAWorkQueue(t *testing.T) {
	r, js := natsRig(t)
	r.check(js.DeleteStream(r.ctx, "t"))
	stream, err := js.CreateStream(r.ctx, jetstream.StreamConfig{Name: "t", Retention: jetstream.WorkQueuePolicy})
	r.check(err)
	_, err = stream.CreateConsumer(r.ctx, jetstream.ConsumerConfig{Durable: "theirs", MaxAckPending: 5})
	r.check(err)
	first := r.source("consumer: theirs", nil)
	r.broker.Publish("t", numbered(0, 100)...)
	first.take(60)
	r.check(first.Close())

	second := r.source("consumer: theirs", first.mark)
	r.equal(second.take(40), numbered(60, 100))
	second.commit()
	testwait.Until(t, "an empty queue", func() bool {
		info, err := stream.Info(r.ctx)
		return err == nil && info.State.Msgs == 0
	})
}

func TestJetStreamMarkDoesNotSkipANewStream(t *testing.T) {
	r, js := natsRig(t)
	first := r.source("", nil)
	r.broker.Publish("t", numbered(0, 5)...)
	first.take(5)
	r.check(first.Close())
	r.check(js.DeleteStream(r.ctx, "t"))
	_, err := js.CreateStream(r.ctx, jetstream.StreamConfig{Name: "t", Subjects: []string{"t"}})
	r.check(err)
	r.broker.Publish("t", numbered(10, 20)...)
	r.equal(r.source("", first.mark).take(10), numbered(10, 20))
}

func TestJetStreamFiltersSubjects(t *testing.T) {
	r, _ := natsRig(t)
	north, south := r.source("subject: t.north", nil), r.source("subject: ['t.south.>', t.east]", nil)
	for i, subject := range []string{"t.north", "t.south.far", "t.west", "t.east", "t.north"} {
		r.broker.Publish(subject, fmt.Sprint(i))
	}
	r.equal(slices.Concat(north.take(2), south.take(2)), []string{"0", "4", "1", "3"})
}

func TestJetStreamSinkWaitsForAFullStream(t *testing.T) {
	r, js := natsRig(t)
	config := jetstream.StreamConfig{Name: "t", Subjects: []string{"t"}, MaxMsgs: 10, Discard: jetstream.DiscardNew}
	_, err := js.UpdateStream(r.ctx, config)
	r.check(err)
	sink, want := r.sink(""), numbered(0, 30)
	r.write(sink, want...)
	r.awaitLog("maximum messages exceeded", 1)
	config.MaxMsgs = -1
	_, err = js.UpdateStream(r.ctx, config)
	r.check(err)
	r.check(sink.Flush(r.ctx))
	r.equal(sorted(r.published(len(want))), want)
}

// reshape changes the stream.
func (r *rig) reshape(change func(*jetstream.StreamConfig)) {
	r.Helper()
	config := r.stream().CachedInfo().Config
	change(&config)
	_, err := r.broker.(*testbroker.NATS).Client().UpdateStream(r.ctx, config)
	r.check(err)
}

func (r *rig) stream() jetstream.Stream {
	r.Helper()
	stream, err := r.broker.(*testbroker.NATS).Client().Stream(r.ctx, "t")
	r.check(err)
	return stream
}

func TestJetStreamAccountsForEveryMessageThatOverrunsItsLimit(t *testing.T) {
	t.Parallel()
	for name, shards := range map[string]int{"in order": 1, "shared": 2} {
		t.Run(name, func(t *testing.T) {
			r, _ := natsRig(t)
			r.reshape(func(c *jetstream.StreamConfig) { c.MaxMsgs = 10 })
			r.env.Shards = shards
			source, padding := r.source("ack_wait: 1h", nil), strings.Repeat(" ", 100<<10)
			const sent = 130 // more than the source holds unread
			for i := range sent {
				r.broker.Publish("t", fmt.Sprint(i, padding))
			}
			read := int64(len(source.until(fmt.Sprint(sent - 1))))
			source.skipUntil(func() bool { return read+source.lost >= sent })
			source.wantLost(sent - read)
			if read == sent {
				t.Error("nothing was lost, so nothing was tested")
			}
		})
	}
}

func TestJetStreamCountsOnlyItsOwnSubjectsAsLost(t *testing.T) {
	r, _ := natsRig(t)
	for _, record := range numbered(0, 10) {
		r.broker.Publish("t.mine", record)
		r.broker.Publish("t.other", "0", "0")
	}
	first := r.source("subject: t.mine", nil)
	first.take(3)
	first.finish()
	r.trim(21) // the first seven of each
	for _, from := range []string{string(first.mark), ""} {
		again := r.source("subject: t.mine", []byte(from))
		r.equal(again.take(3), numbered(7, 10))
		r.broker.Publish("t.mine", "1")
		again.until("1")
		again.wantLost(4)
		r.check(again.Close())
	}
}

func TestJetStreamCountsAGapOfUnknownSubjectsAsOne(t *testing.T) {
	r, _ := natsRig(t)
	r.broker.Publish("t.mine", "0")
	first := r.source("subject: t.mine", nil)
	first.take(1)
	first.finish()
	r.broker.Publish("t.mine", numbered(1, 10)...)
	r.trim(7)
	again := r.source("subject: t.mine", first.mark)
	r.equal(again.take(3), numbered(7, 10))
	again.wantLost(1)
}

func TestJetStreamCountsNoLossInOldHolesOrReplacedState(t *testing.T) {
	r, _ := natsRig(t)
	r.broker.Publish("t", numbered(0, 3)...)
	r.check(r.stream().DeleteMsg(r.ctx, 2))
	first := r.source("", nil)
	first.take(2)
	first.wantLost(0)
	first.finish()

	r.reshape(func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1 })
	r.broker.Publish("t", numbered(3, 10)...)
	second := r.source("", first.mark)
	r.equal(second.take(1), numbered(9, 10))
	second.wantLost(0)
}

func TestJetStreamGoesOnFromAMarkAndAConsumerOfTheFirstRelease(t *testing.T) {
	r, _ := natsRig(t)
	r.broker.Publish("t", numbered(0, 10)...)
	stream := r.stream()
	_, err := stream.CreateConsumer(r.ctx, jetstream.ConsumerConfig{
		Durable: "weir-app", MaxAckPending: -1, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 4,
	})
	r.check(err)
	mark := fmt.Appendf(nil, `{"jetstream":1,"reader":"R","count":3,"sequence":6,"created":%d}`, stream.CachedInfo().Created.UnixNano())
	source := r.source("start: latest", mark)
	r.equal(source.take(4), numbered(6, 10))
	source.wantLost(0)
	source.finish()
	r.env.Restart = "one"
	r.equal(r.source("start: latest", nil).take(7), numbered(3, 10))
}

func TestJetStreamReadsAConsumerThatItMayNotUpdate(t *testing.T) {
	t.Parallel()
	r := natsKind.rig(t, testbroker.Options{Denied: []string{"$JS.API.CONSUMER.CREATE.>"}})
	_, err := r.stream().CreateConsumer(r.ctx, jetstream.ConsumerConfig{Durable: "theirs"})
	r.check(err)
	r.broker.Publish("t", "1")
	r.equal(r.source("consumer: theirs", nil).take(1), []string{"1"})
	_, err = r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), ""), nil).next(1)
	r.wantError(err, "Permissions Violation")
}
