package conformance

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/host/internal/testbroker"
	"github.com/weir/weir/host/internal/testwait"
)

func kafkaRig(t *testing.T) (*rig, *testbroker.Kafka) {
	t.Helper()
	t.Parallel()
	r := kafkaKind.rig(t, defaults)
	return r, r.broker.(*testbroker.Kafka)
}

// refuseLogins makes the broker answer as Kafka does to a wrong password.
func refuseLogins(kafka *testbroker.Kafka) {
	kafka.Cluster().ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		kafka.Cluster().KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return response, nil, true
	})
}

func natsRig(t *testing.T) (*rig, jetstream.JetStream) {
	t.Helper()
	t.Parallel()
	r := natsKind.rig(t, defaults)
	return r, r.broker.(*testbroker.NATS).Client()
}

// shard opens one of two, on a host of its own.
func (r *rig) shard(i int, options string) *reader {
	r.Helper()
	r.env.Shard, r.env.Shards, r.env.Dir = i, 2, r.TempDir()
	return r.source(options, nil)
}

func TestKafkaShardsDealPartitionsAndNoticeNewOnes(t *testing.T) {
	r, kafka := kafkaRig(t)
	even, odd := r.shard(0, ""), r.shard(1, "") // the second has no partition yet
	client := kafka.Client()
	defer client.Close()
	_, err := kadm.NewClient(client).UpdatePartitions(r.ctx, 4, "t")
	r.check(err)
	want := numbered(0, 400)
	r.broker.Publish("t", want...)

	early := odd.take(70)
	odd.commit()
	odd.take(30)
	r.awaitBroker()
	r.check(odd.Close())
	r.equal(sorted(even.take(200), early, r.shard(1, "").take(130)), want)
}

func TestKafkaStoresOffsetsOnlyOnCommitEvenThroughAnOutage(t *testing.T) {
	r, kafka := kafkaRig(t)
	stored := func() int64 {
		client := kafka.Client()
		defer client.Close()
		offsets, err := kadm.NewClient(client).FetchOffsetsForTopics(r.ctx, "mine", "t")
		if errors.Is(err, kerr.GroupIDNotFound) {
			return -1
		}
		r.check(err)
		return offsets["t"][0].At
	}
	source := r.source("group: mine", nil)
	r.broker.Publish("t", numbered(0, 10)...)
	if source.take(7); stored() != -1 {
		t.Fatal("an offset was stored before Commit")
	}
	r.broker.Stop()
	r.awaitLog("unavailable", 1)
	source.commit()
	r.broker.Start()
	testwait.Until(t, "the offset", func() bool { return stored() == 7 })
}

func TestKafkaTellsOfDeletedRecordsAndNewTopics(t *testing.T) {
	r, kafka := kafkaRig(t)
	first := r.source("", nil)
	r.broker.Publish("t", numbered(0, 10)...)
	first.take(3)
	r.check(first.Close())
	r.check(kafka.Cluster().DeleteRecords("t", 0, 8))
	second := r.source("", first.mark)
	r.equal(second.take(2), numbered(8, 10))
	r.awaitLog("deleted before they were read", 1)
	r.check(second.Close())

	r.check(kafka.Cluster().DeleteTopic("t"))
	third := r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), ""), second.mark)
	r.awaitLog("UNKNOWN_TOPIC", 1)
	r.check(kafka.Cluster().CreateTopic("t", 1, nil))
	r.broker.Publish("t", numbered(20, 22)...)
	r.equal(third.take(2), numbered(20, 22))
}

func TestKafkaKeys(t *testing.T) {
	r, kafka := kafkaRig(t)
	r.check(r.deliver(r.sink("key: at.station"), `{"at":{"station":"Gu\u0063heng"}}`, `{"at.station":7}`, `{"at":null}`, "text"))
	client := kafka.Client(kgo.ConsumeTopics("t"))
	defer client.Close()
	var keys []string
	for len(keys) < 4 && r.ctx.Err() == nil {
		for record := range client.PollFetches(r.ctx).RecordsAll() {
			keys = append(keys, string(record.Key))
		}
	}
	r.equal(keys, []string{"Gucheng", "7", "", ""})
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

func TestMQTTWaitsForRoomInItsSpool(t *testing.T) {
	t.Parallel()
	r := mqttKind.rig(t, defaults)
	source, want := r.source("spool: 64KiB", nil), numbered(0, 8000)
	r.broker.Publish("t", want...)
	var got []string
	for len(got) < len(want) {
		got = append(got, source.take(500)...)
		source.commit()
	}
	r.equal(got, want)
}

func TestMQTTSessionHoldsMessagesForAnotherHost(t *testing.T) {
	t.Parallel()
	r := mqttKind.rig(t, defaults)
	r.check(r.source("", nil).Close())
	r.broker.Publish("t", "{}", ` {"a": 1}`, "[2]")
	r.env.Dir = t.TempDir()
	r.equal(r.source("topic_field: topic", nil).take(3), []string{`{"topic":"t"}`, `{"topic":"t","a": 1}`, "[2]"})
}

func TestMQTTSinkSpreadsOverConnections(t *testing.T) {
	t.Parallel()
	r := mqttKind.rig(t, defaults)
	want := numbered(0, 1000)
	r.check(r.deliver(r.sink("connections: 4"), want...))
	r.equal(sorted(r.published(len(want))), want)
}
