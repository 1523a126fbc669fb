package testbroker

import (
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// Kafka is a cluster of one broker.
type Kafka struct {
	*relay
	tb        testing.TB
	options   Options
	dir       string
	cluster   *kfake.Cluster
	published int
}

// NewKafka starts one.
func NewKafka(tb testing.TB, options Options) *Kafka {
	tb.Helper()
	k := &Kafka{relay: newRelay(tb), tb: tb, options: options, dir: tb.TempDir()}
	tb.Cleanup(k.Stop)
	k.Start()
	configs := map[string]string{}
	if options.MaxMessage > 0 {
		configs["max.message.bytes"] = strconv.Itoa(options.MaxMessage)
	}
	for _, topic := range options.Topics {
		check(tb, k.cluster.CreateTopic(topic, int32(max(options.Partitions, 1)), configs))
	}
	return k
}

// advertised is a listener that gives the relay's address as its own.
type advertised struct {
	net.Listener
	addr net.Addr
}

func (a advertised) Addr() net.Addr { return a.addr }

// Start implements [Broker].
func (k *Kafka) Start() {
	k.tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(k.tb, err)
	options := []kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(k.dir), kfake.ListenFn(func(string, string) (net.Listener, error) {
		return advertised{listener, k.listener.Addr()}, nil
	})}
	if k.options.Certs != nil {
		options = append(options, kfake.TLS(k.options.Certs.Config()))
	}
	if k.options.Username != "" {
		options = append(options, kfake.EnableSASL())
		for _, method := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			options = append(options, kfake.Superuser(method, k.options.Username, k.options.Password))
		}
	}
	k.cluster, err = kfake.NewCluster(options...)
	check(k.tb, err)
	k.point(listener.Addr().String())
}

// Stop implements [Broker].
func (k *Kafka) Stop() {
	k.point("")
	if k.cluster != nil {
		k.cluster.Close()
		k.cluster = nil
	}
}

// Cluster returns the running cluster, for what Broker does not offer.
func (k *Kafka) Cluster() *kfake.Cluster { return k.cluster }

// Client returns a client that is logged in. The caller closes it.
func (k *Kafka) Client(options ...kgo.Opt) *kgo.Client {
	k.tb.Helper()
	options = append(options, kgo.SeedBrokers(k.Addr()), kgo.MetadataMinAge(50*time.Millisecond), kgo.DisableClientMetrics())
	if k.options.Certs != nil {
		options = append(options, kgo.DialTLSConfig(k.options.Certs.Config()))
	}
	if k.options.Username != "" {
		options = append(options, kgo.SASL(plain.Auth{User: k.options.Username, Pass: k.options.Password}.AsMechanism()))
	}
	client, err := kgo.NewClient(options...)
	check(k.tb, err)
	return client
}

// Publish implements [Broker]. It deals the messages to the partitions in turn.
func (k *Kafka) Publish(topic string, messages ...string) {
	k.tb.Helper()
	ctx, cancel := patient(k.tb)
	defer cancel()
	client := k.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	records, partitions := make([]*kgo.Record, len(messages)), len(k.cluster.PartitionInfos(topic))
	for i, message := range messages {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(k.published % partitions), Value: []byte(message)}
		k.published++
	}
	check(k.tb, client.ProduceSync(ctx, records...).FirstErr())
}

// Await implements [Broker].
func (k *Kafka) Await(topic string, done func([]string) bool) (messages []string) {
	k.tb.Helper()
	ctx, cancel := patient(k.tb)
	defer cancel()
	client := k.Client(kgo.ConsumeTopics(topic))
	defer client.Close()
	for !done(messages) {
		for record := range client.PollFetches(ctx).RecordsAll() {
			messages = append(messages, string(record.Value))
		}
		if ctx.Err() != nil {
			k.tb.Fatalf("gave up after %d messages on %s", len(messages), topic)
		}
	}
	return messages
}
