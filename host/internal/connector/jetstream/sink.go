package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
)

// SinkOptions describe a subject to publish to.
type SinkOptions struct {
	Server
	remote.Passing
	Subject string `json:"subject" strict:"required" doc:"The subject, which a stream must capture."`
}

// Validate implements [strict.Validator].
func (o *SinkOptions) Validate() error {
	if !subjectName.MatchString(o.Subject) {
		return strict.At("subject", fmt.Errorf("%q is not a subject without wildcards, such as air.alerts", o.Subject))
	}
	return cmp.Or(o.CheckPass(), o.Server.Validate())
}

func (o *SinkOptions) String() string { return o.Server.String() + " " + o.Subject }

// Open does not wait for the server.
func (o *SinkOptions) Open(_ context.Context, env connector.Env, _ connector.Mark) (connector.Sink, error) {
	peer := remote.NewPeer(o.String(), env)
	if _, err := o.login(env.FS); err != nil {
		return nil, peer.Wrap(err)
	}
	outbox := remote.NewOutbox(1, func(ctx context.Context, outbox *remote.Outbox) error {
		p := &publisher{passing: o.Passing, subject: o.Subject, id: rand.Text() + "-", self: env.Self, Pipeline: remote.Pipeline{Outbox: outbox, Peer: peer}}
		return peer.Retry(ctx, func() error { return o.session(ctx, env, p.publish) })
	})
	return o.Carry(outbox, unfitHeader), nil
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// unfitHeader refuses what the client would change or fail on, since headers are lines of text.
func unfitHeader(h provenance.Header) string {
	if !headerName.MatchString(h.Name) || strings.ContainsAny(h.Value, "\r\n") || strings.Trim(h.Value, " \t") != h.Value {
		return "NATS takes a word for a name, and a value of one line with no space at its ends"
	}
	return ""
}

type publisher struct {
	remote.Pipeline
	passing remote.Passing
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
		passed := p.passing.Unpack(record)
		message := &nats.Msg{Subject: p.subject, Data: passed.Payload, Header: nats.Header{}}
		for _, h := range passed.WithKeyHeader() {
			message.Header.Add(h.Name, h.Value)
		}
		if p.self != "" {
			message.Header.Set(remote.SelfHeader, p.self)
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
