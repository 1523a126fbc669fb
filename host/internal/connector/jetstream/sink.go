package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// SinkOptions describe a subject to publish to.
type SinkOptions struct {
	Server
	Subject string `json:"subject" strict:"required" doc:"The subject, which a stream must capture."`
}

// Validate implements [strict.Validator].
func (o *SinkOptions) Validate() error {
	if !subjectName.MatchString(o.Subject) {
		return strict.At("subject", fmt.Errorf("%q is not a subject without wildcards, such as air.alerts", o.Subject))
	}
	return o.Server.Validate()
}

func (o *SinkOptions) String() string { return o.Server.String() + " " + o.Subject }

// Open does not wait for the server.
func (o *SinkOptions) Open(_ context.Context, env connector.Env, _ connector.Mark) (connector.Sink, error) {
	peer := remote.NewPeer(o.String(), env)
	if _, err := o.login(env.FS); err != nil {
		return nil, peer.Wrap(err)
	}
	return remote.NewOutbox(1, func(ctx context.Context, outbox *remote.Outbox) error {
		p := &publisher{subject: o.Subject, id: rand.Text() + "-", self: env.Self, Pipeline: remote.Pipeline{Outbox: outbox, Peer: peer}}
		return peer.Retry(ctx, func() error { return o.session(ctx, env, p.publish) })
	}), nil
}

type publisher struct {
	remote.Pipeline
	subject string
	// id starts each message's id, by which the stream drops one that is sent again.
	id   string
	self string
}

func (p *publisher) publish(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2*window), jetstream.WithPublishAsyncTimeout(remote.Timeout))
	if err != nil {
		return err
	}
	defer js.CleanupPublisher()
	largest, err := p.largestMessage(ctx, js)
	if err != nil {
		return err
	}
	p.Outbox.SetLargest(largest - headerRoom)
	return p.Run(ctx, window, func(ctx context.Context, number int64, record []byte) (func() error, error) {
		message := &nats.Msg{Subject: p.subject, Data: record}
		if p.self != "" {
			message.Header = nats.Header{selfHeader: {p.self}}
		}
		// The library's retries would reorder records.
		future, err := js.PublishMsgAsync(message, jetstream.WithMsgID(p.id+strconv.FormatInt(number, 10)), jetstream.WithRetryAttempts(0))
		if err != nil {
			return nil, classifyRefusal(err)
		}
		stored, refused := future.Ok(), future.Err()
		return func() error {
			select {
			case <-stored:
				return nil
			case err := <-refused:
				return classifyRefusal(err)
			case <-ctx.Done():
				return ctx.Err()
			}
		}, nil
	})
}

func (p *publisher) largestMessage(ctx context.Context, js jetstream.JetStream) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	name, err := js.StreamNameBySubject(ctx, p.subject)
	if err != nil {
		return 0, fmt.Errorf("finding the subject's stream: %w", err)
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return 0, err
	}
	largest := int(js.Conn().MaxPayload())
	if limit := int(stream.CachedInfo().Config.MaxMsgSize); limit > 0 {
		largest = min(largest, limit)
	}
	return largest, nil
}

// classifyRefusal tells a message that will never be stored from a stream that is full or away.
func classifyRefusal(err error) error {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if ok && refusal.Code == http.StatusBadRequest && refusal.ErrorCode != accountFull || errors.Is(err, nats.ErrMaxPayload) {
		return remote.Final(err)
	}
	return err
}

// accountFull is the server's JSAccountResourcesExceededErr.
const accountFull jetstream.ErrorCode = 10002
