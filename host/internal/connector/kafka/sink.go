package kafka

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/field"
)

// SinkOptions describe a topic to write.
type SinkOptions struct {
	Cluster
	remote.Passing
	Key string `json:"key,omitempty" doc:"The field whose value is the message's key, which picks its partition. a.b nests."`
}

// Validate implements [strict.Validator].
func (o *SinkOptions) Validate() error {
	if o.Key != "" && o.PassesKey() {
		return strict.At("key", errors.New("the key comes from a field or is passed on, not both"))
	}
	return cmp.Or(o.CheckPass(), o.Cluster.Validate())
}

// Open does not wait for the cluster.
func (o *SinkOptions) Open(_ context.Context, env connector.Env, _ connector.Mark) (connector.Sink, error) {
	p := &producer{options: *o, env: env, peer: remote.NewPeer(o.String(), env)}
	p.refusals.peer = remote.NewPeer("writes to "+o.String(), env)
	if err := o.Check(env.FS); err != nil {
		return nil, p.peer.Wrap(err)
	}
	return o.Carry(remote.NewOutbox(1, p.run), nil), nil
}

type producer struct {
	options  SinkOptions
	env      connector.Env
	peer     *remote.Peer
	refusals refusals

	mu      sync.Mutex
	bounced [][]byte // records that a client gave up on
}

// run starts over with a new client when the topic is deleted and created again, since the old one would never write to it.
func (p *producer) run(ctx context.Context, outbox *remote.Outbox) error {
	for {
		if err := p.produce(ctx, outbox); !errors.Is(err, kerr.UnknownTopicID) {
			return err
		}
		p.peer.Log().Warn("the topic was deleted and created again; writing to the new one")
	}
}

// produce hands records to a client, which retries each until every in-sync replica has it.
func (p *producer) produce(ctx context.Context, outbox *remote.Outbox) error {
	batchBytes, err := p.awaitTopic(ctx)
	if err != nil {
		return err
	}
	client, err := p.options.newClient(p.env, kgo.DefaultProduceTopic(p.options.Topic), kgo.UnknownTopicRetries(-1),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.MaxBufferedRecords(maxInFlight), kgo.ProducerLinger(0),
		kgo.WithLogger(&p.refusals), kgo.WithHooks(&p.refusals))
	if err != nil {
		return p.peer.Wrap(err)
	}
	var busy sync.WaitGroup // the watcher, and each record that the client holds
	defer busy.Wait()
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	busy.Go(func() { fail(p.watch(ctx, client)) })
	keyOf, keyRoom := p.options.keys()
	outbox.SetLargest(batchBytes - batchOverhead - keyRoom)
	done := func(record []byte, err error) {
		defer busy.Done()
		if err == nil {
			outbox.Delivered(record)
			return
		}
		fail(p.peer.Wrap(err))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bounced = append(p.bounced, record)
	}
	send := func(record []byte) {
		busy.Add(1)
		passed := p.options.Unpack(record)
		message := &kgo.Record{Key: passed.Key, Value: passed.Payload}
		if message.Key == nil {
			message.Key = keyOf(message.Value)
		}
		for _, h := range passed.Headers {
			message.Headers = append(message.Headers, kgo.RecordHeader{Key: h.Name, Value: []byte(h.Value)})
		}
		client.Produce(ctx, message, func(_ *kgo.Record, err error) { done(record, err) })
	}
	again := p.bounced
	p.bounced = nil
	for _, record := range again {
		send(record)
	}
	for ctx.Err() == nil {
		records, _ := outbox.Take(ctx, maxInFlight, connector.ChunkBytes) // it fails only as ctx ends
		for _, record := range records.All() {
			send(record)
		}
	}
	return context.Cause(ctx)
}

// watch tells of outages, which the client waits out in silence.
func (p *producer) watch(ctx context.Context, client *kgo.Client) error {
	for {
		err := p.peer.Retry(ctx, func() error {
			_, err := p.options.describe(ctx, client, false)
			return err
		})
		if err == nil {
			err = sleep.For(ctx, watchEvery)
		}
		if err != nil {
			return err
		}
	}
}

// awaitTopic returns the size of the largest batch that the topic takes.
func (p *producer) awaitTopic(ctx context.Context) (int, error) {
	client, err := p.options.newClient(p.env)
	if err != nil {
		return 0, p.peer.Wrap(err)
	}
	defer client.Close()
	size := defaultBatchBytes
	err = p.peer.Retry(ctx, func() error {
		if _, err := p.options.describe(ctx, client, true); err != nil {
			return err
		}
		limit, err := p.options.setting(ctx, client, "max.message.bytes")
		if n, err := strconv.Atoi(limit); err == nil {
			size = min(n, maxBatchBytes)
		}
		return err
	})
	return size, err
}

// keys returns a function that finds a record's key, and the size of the longest.
func (o *SinkOptions) keys() (keyOf func(record []byte) []byte, longest int) {
	if o.Key == "" {
		return func([]byte) []byte { return nil }, 0
	}
	reader := field.NewReader(field.Path{o.Key}, strings.Split(o.Key, "."))
	return func(record []byte) []byte {
		_ = reader.Read(record) // what is not JSON has no key
		value := reader.Value(0)
		if len(value) == 0 {
			value = reader.Value(1)
		}
		key, isText := value.Text()
		switch {
		case isText:
		case len(value) == 0 || string(value) == "null":
			return nil
		default:
			key = value
		}
		if len(key) > maxKey {
			digest := sha256.Sum256(key)
			return digest[:]
		}
		return bytes.Clone(key) // the reader may reuse it
	}, maxKey
}
