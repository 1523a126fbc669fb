package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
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

func (r *rig) kafkaClient(options ...kgo.Opt) *kgo.Client {
	r.Helper()
	client := r.broker.(*testbroker.Kafka).Client(options...)
	r.Cleanup(client.Close)
	return client
}

// storedOffset returns that of the first partition in the application's group, or -1.
func (r *rig) storedOffset() int64 {
	r.Helper()
	client := r.broker.(*testbroker.Kafka).Client()
	defer client.Close()
	offsets, err := kadm.NewClient(client).FetchOffsetsForTopics(r.ctx, "weir-app", "t")
	if errors.Is(err, kerr.GroupIDNotFound) {
		return -1
	}
	r.check(err)
	return offsets["t"][0].At
}

func TestKafkaMovesOffsetsOnlyOnCommitEvenThroughAnOutage(t *testing.T) {
	r, _ := kafkaRig(t)
	source := r.source("", nil)
	r.broker.Publish("t", numbered(0, 10)...)
	source.take(7)
	if r.storedOffset() != 0 {
		t.Fatal("the offset moved before Commit")
	}
	r.broker.Stop()
	r.awaitLog("unavailable", 1)
	source.commitInOutage()
	r.broker.Start()
	testwait.Until(t, "the offset", func() bool { return r.storedOffset() == 7 })
}

func TestKafkaStoresAnIdlePositionAgain(t *testing.T) {
	r, _ := kafkaRig(t)
	r.broker.Publish("t", numbered(0, 10)...)
	r.source("start: latest", nil)
	r.expire()
	testwait.Until(t, "the offset", func() bool { return r.storedOffset() == 10 })
}

func TestKafkaCommitsPastTransactionMarkers(t *testing.T) {
	r, kafka := kafkaRig(t)
	source, producer := r.source("", nil), r.kafkaClient(kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t"))
	for i, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		r.check(producer.BeginTransaction())
		r.check(producer.ProduceSync(r.ctx, kgo.StringRecord(fmt.Sprint(i))).FirstErr())
		r.check(producer.EndTransaction(r.ctx, commit))
	}
	r.equal(source.take(2), []string{"0", "2"})
	source.skipUntil(func() bool { return strings.Contains(string(source.mark), `"next":{"0":8}`) })
	source.finish()
	if r.storedOffset() != 8 {
		t.Errorf("the offset is %d", r.storedOffset())
	}
	r.check(kafka.Cluster().DeleteRecords("t", 0, 8))
	r.broker.Publish("t", "9")
	again := r.source("", nil)
	again.take(1)
	again.wantLost(0)
}

func TestKafkaCountsNoLossInCompaction(t *testing.T) {
	r, kafka := kafkaRig(t)
	r.check(kafka.Cluster().DeleteTopic("t"))
	r.check(kafka.Cluster().CreateTopic("t", 1, map[string]string{"cleanup.policy": "compact"}))
	r.check(r.source("", nil).Close())
	producer := r.kafkaClient(kgo.DefaultProduceTopic("t"))
	for i, key := range []string{"a", "b", "a", "a", "c"} {
		r.check(producer.ProduceSync(r.ctx, kgo.KeyStringRecord(key, fmt.Sprint(i))).FirstErr())
	}
	kafka.Cluster().Compact()
	source := r.source("", nil)
	r.equal(source.take(3), []string{"1", "3", "4"})
	source.wantLost(0)
}

func TestKafkaGoesOnFromAMarkAndAGroupOfTheFirstRelease(t *testing.T) {
	r, _ := kafkaRig(t)
	r.broker.Publish("t", numbered(0, 10)...)
	var offsets kadm.Offsets
	offsets.AddOffset("t", 0, 3, -1)
	for _, c := range []struct {
		options, mark, restart string
		want                   int
	}{
		{"", "", "", 3},
		{"", `{"kafka":1,"next":{"0":5}}`, "", 5},
		{"", "", "one", 0},
		{"start: latest", "", "two", 3},
	} {
		r.check(kadm.NewClient(r.kafkaClient()).CommitAllOffsets(r.ctx, "weir-app", offsets))
		r.env.Restart = c.restart
		source := r.source(c.options, connector.Mark(c.mark))
		r.equal(source.take(10-c.want), numbered(c.want, 10))
		source.wantLost(0)
		source.finish()
	}
	r.awaitLog("cannot rewind", 1)
}

func TestKafkaSetsAsideATombstoneWithItsKey(t *testing.T) {
	r, _ := kafkaRig(t)
	source := r.source("", nil)
	r.check(r.kafkaClient(kgo.DefaultProduceTopic("t")).ProduceSync(r.ctx, &kgo.Record{Key: []byte("s-17")}, kgo.StringRecord("1")).FirstErr())
	source.take(1)
	if len(source.rejected) != 1 || !strings.Contains(source.rejected[0].Reason, `"s-17": the message is a tombstone`) {
		t.Errorf("rejected %+v", source.rejected)
	}
}

func TestKafkaTellsItsPartitionsAndEachRecordsKey(t *testing.T) {
	t.Parallel()
	r := kafkaKind.rig(t, testbroker.Options{Partitions: 2})
	r.env.Metadata = true
	record := &kgo.Record{Topic: "t", Partition: 1, Key: []byte("k"), Value: []byte("1"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}}
	r.check(r.kafkaClient(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(r.ctx, record).FirstErr())
	source := r.source("", nil)
	source.skipUntil(func() bool { return source.inputs != nil })
	before := source.inputs
	source.take(1)
	r.equal([]string{fmt.Sprint(before, source.inputs)}, []string{"[{t/0 true} {t/1 false}] [{t/0 true} {t/1 true}]"})
	if m := source.metadata[0]; string(m.Key) != "k" || !slices.Equal(m.Headers, []provenance.Header{{Name: "h", Value: "v"}}) {
		t.Errorf("got %+v", m)
	}
}

func TestKafkaHoldsBackAPausedPartition(t *testing.T) {
	t.Parallel()
	r := kafkaKind.rig(t, testbroker.Options{Partitions: 2})
	r.broker.Publish("t", "0", "1", "2", "3")
	source := r.source("", nil)
	source.skipUntil(func() bool { return source.inputs != nil })
	pausing := source.Source.(interface {
		Pause(input string, paused bool)
	})
	pausing.Pause("t/0", true)
	r.broker.Publish("t", "4", "5", "6", "7")
	r.equal(source.take(4), []string{"1", "3", "5", "7"})
	pausing.Pause("t/0", false)
	r.equal(source.take(4), []string{"0", "2", "4", "6"})
}
