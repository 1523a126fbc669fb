// Package kafka reads and writes Kafka topics.
package kafka

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

const (
	// watchEvery is how often the topic is looked at, for new partitions and for outages.
	watchEvery = time.Second
	// metadataMinAge lets the client find a partition's new leader soon.
	metadataMinAge = 250 * time.Millisecond
	// fetchBytes and fetchWait bound one fetch. A larger batch of messages still gets through.
	fetchBytes = 8 << 20
	fetchWait  = time.Second
	// mendedAfter with no further refusal, fetches are taken to work again.
	mendedAfter = 5 * time.Second
	// commitTimeout bounds how long a checkpoint waits for the group's coordinator.
	commitTimeout = 3 * time.Second
	// recommitEvery is how often an idle source stores its offsets again, as Kafka's own consumers do.
	recommitEvery = 5 * time.Second
	// defaultBatchBytes is Kafka's own max.message.bytes, for a topic whose setting may not be read.
	defaultBatchBytes, maxBatchBytes = 1_000_012, 32 << 20
	// batchOverhead is room for the headers of a batch and of its one record.
	batchOverhead = 128
	maxKey        = 1 << 10
	// maxInFlight bounds the records that the client holds, as the outbox bounds their bytes.
	maxInFlight = 100_000
)

// Cluster is the options that a source and a sink share.
type Cluster struct {
	Brokers []string `json:"brokers" strict:"required,oneOrList" doc:"Brokers to start from, as HOST:PORT."`
	Topic   string   `json:"topic" strict:"required" doc:"The topic."`
	remote.Access
	remote.Guard
	SASL string `json:"sasl,omitempty" enum:"plain,scram-sha-256,scram-sha-512" doc:"How to log in with the username and password."`
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// Validate implements [strict.Validator].
func (c *Cluster) Validate() error {
	for i, broker := range c.Brokers {
		if err := remote.CheckHostPort(broker); err != nil {
			return strict.At("brokers", strict.AtIndex(i, fmt.Errorf("brokers: %w", err)))
		}
	}
	switch {
	case len(c.Brokers) == 0:
		return strict.At("brokers", errors.New("brokers is empty"))
	case !topicName.MatchString(c.Topic):
		return strict.At("topic", errors.New("a topic's name has up to 249 letters, digits, '.', '_' and '-'"))
	case (c.SASL != "") != (c.Username != "") || (c.SASL != "") != (c.Password != nil):
		return errors.New("username, password and sasl (plain, scram-sha-256 or scram-sha-512) go together")
	}
	for _, broker := range c.Brokers {
		if err := c.checkClear(broker); err != nil {
			return strict.At("password", err)
		}
	}
	return nil
}

// checkClear lets SCRAM through, which proves the password without sending it.
func (c *Cluster) checkClear(broker string) error {
	if c.SASL != "plain" {
		return nil
	}
	host, _, _ := net.SplitHostPort(broker)
	return c.TLS.CheckClear("password for "+broker, host, "add `tls: true`")
}

// Resolve makes the paths absolute, and guards against a cluster that names brokers elsewhere.
func (c *Cluster) Resolve(dir string) {
	c.Access.Resolve(dir)
	c.Guarded = c.SASL == "plain" && c.TLS == nil
}

func (c *Cluster) String() string { return "kafka " + strings.Join(c.Brokers, ",") + " " + c.Topic }

// newClient does not connect.
func (c *Cluster) newClient(env connector.Env, options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options,
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("weir-"+env.App), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			return c.dial(ctx, env.FS, network, address)
		}), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(remote.Backoff), kgo.RequestRetries(len(c.Brokers)), kgo.MetadataMinAge(metadataMinAge),
		kgo.AlwaysRetryEOF(), // a broker that is restarting drops connections, like one that wants TLS
	)
	if c.SASL != "" {
		options = append(options, kgo.SASL(c.mechanism(env.FS)))
	}
	return kgo.NewClient(options...)
}

func (c *Cluster) dial(ctx context.Context, disk allow.FS, network, address string) (net.Conn, error) {
	if err := c.checkClear(address); err != nil && c.Guarded {
		return nil, remote.Final(err)
	}
	config, err := c.TLS.Client(disk)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: remote.Timeout}
	if config == nil {
		return dialer.DialContext(ctx, network, address)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
}

func (c *Cluster) mechanism(disk allow.FS) sasl.Mechanism {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := c.Password.Read(disk)
		return scram.Auth{User: c.Username, Pass: password}, err
	}
	switch c.SASL {
	case "scram-sha-256":
		return scram.Sha256(scramAuth)
	case "scram-sha-512":
		return scram.Sha512(scramAuth)
	}
	return plain.Plain(func(context.Context) (plain.Auth, error) {
		password, err := c.Password.Read(disk)
		return plain.Auth{User: c.Username, Pass: password}, err
	})
}

// topic is what the cluster says of one. Its id differs from that of an earlier topic of the name.
type topic struct {
	id         string
	partitions int32
}

// describe asks about the topic. With create, a cluster that allows it creates the topic.
func (c *Cluster) describe(ctx context.Context, client *kgo.Client, create bool) (topic, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.Topic}}
	request.AllowAutoTopicCreation = create
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return topic{}, classify(err)
	}
	if len(response.Topics) == 0 {
		return topic{}, kerr.UnknownTopicOrPartition
	}
	found := response.Topics[0]
	t := topic{partitions: int32(len(found.Partitions))}
	if found.TopicID != [16]byte{} {
		t.id = base64.RawURLEncoding.EncodeToString(found.TopicID[:])
	}
	return t, classify(kerr.ErrorForCode(found.ErrorCode))
}

// setting returns one of the topic's, or "" to a user who may not read them.
func (c *Cluster) setting(ctx context.Context, client *kgo.Client, key string) (string, error) {
	topics, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, c.Topic)
	if remote.IsDenied(classify(err)) {
		return "", nil
	}
	for _, topic := range topics {
		for _, config := range topic.Configs {
			if config.Key == key {
				return config.MaybeValue(), nil
			}
		}
	}
	return "", err
}

var errHungUp = errors.New("the broker closed the connection; unless it is restarting, check tls, sasl and the password")

func classify(err error) error {
	for _, denial := range []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	} {
		if errors.Is(err, denial) {
			return remote.Denied(err)
		}
	}
	if errors.Is(err, io.EOF) && !errors.Is(err, errHungUp) {
		return fmt.Errorf("%w (%w)", errHungUp, err)
	}
	return err
}
