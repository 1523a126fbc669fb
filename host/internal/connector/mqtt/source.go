package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/connector/spool"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/field"
)

// SourceOptions describe a subscription.
type SourceOptions struct {
	Broker
	Topics        []string        `json:"topic" strict:"required,oneOrList" doc:"The topics to subscribe to, which may have the wildcards + and #."`
	TopicField    string          `json:"topic_field,omitempty" doc:"A field to add to each JSON object, holding its message's topic."`
	ClientID      string          `json:"client_id,omitempty" doc:"Names the session on the broker. Default: made from the application's name and the topics."`
	SessionExpiry strict.Duration `json:"session_expiry,omitempty" doc:"How long the broker keeps messages while the source is away. Default 7d."`
	Spool         strict.Size     `json:"spool,omitempty" doc:"The disk space for records that no checkpoint covers yet. Default 256MiB."`
	// Format comes from the key beside this connector's own.
	Format string `json:"-"`
}

var topicFilter = regexp.MustCompile(`^(([^/+#]*|\+)/)*([^/+#]*|\+|#)$`)

// Validate implements [strict.Validator].
func (o *SourceOptions) Validate() error {
	for i, topic := range o.Topics {
		if !validString(topic) || !topicFilter.MatchString(topic) {
			return strict.At("topic", strict.AtIndex(i, fmt.Errorf("%.64q is not a topic such as air/north, air/+/co or air/#", topic)))
		}
	}
	switch {
	case len(o.Topics) == 0:
		return strict.At("topic", errors.New("topic is empty"))
	case o.ClientID != "" && !validString(o.ClientID):
		return strict.At("client_id", errors.New("client_id is not valid"))
	}
	return cmp.Or(spool.CheckSize(o.Spool), o.Broker.Validate())
}

func (o *SourceOptions) String() string { return o.URL + " " + strings.Join(o.Topics, " ") }

// clientID differs with the topics, so that the sources of a union have a session each.
func (o *SourceOptions) clientID(app string) string {
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(o.Topics)), "\x00")))
	return cmp.Or(o.ClientID, fmt.Sprintf("weir-%s-%x", app, digest[:4]))
}

func (o *SourceOptions) expiry() time.Duration {
	return cmp.Or(time.Duration(o.SessionExpiry), defaultSessionExpiry)
}

// Leaves says what stays on the broker when the application is removed.
func (o *SourceOptions) Leaves(app string) string {
	return fmt.Sprintf("the MQTT broker keeps the session %s, and gathers messages in it for up to %v; "+
		"to end it, connect once with that id and a clean session: mosquitto_sub -L %s -i %s -E",
		o.clientID(app), strict.Duration(o.expiry()),
		remote.ShellWord(strings.TrimRight(o.URL, "/")+"/"+o.Topics[0]), remote.ShellWord(o.clientID(app)))
}

// hello asks for a lasting session.
func (o *SourceOptions) hello(app string) paho.Connect {
	return paho.Connect{
		ClientID: o.clientID(app),
		Properties: &paho.ConnectProperties{
			SessionExpiryInterval: new(uint32(min(math.Ceil(o.expiry().Seconds()), math.MaxUint32))),
			ReceiveMaximum:        new(uint16(math.MaxUint16)),
			RequestProblemInfo:    true,
		},
	}
}

// Open recovers the spool and starts to subscribe. It does not wait for the broker.
func (o *SourceOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	peer := remote.NewPeer(o.String(), env.Log)
	if err := o.Check(); err != nil {
		return nil, peer.Wrap(err)
	}
	store, err := spool.Open(filepath.Join(env.Dir, "mqtt"), o.String(), o.Spool, from, peer.Log())
	if err != nil {
		return nil, peer.Wrap(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &source{Spool: store, options: *o, peer: peer, cancel: cancel, hadSession: from != nil}
	connected, hangUp := context.WithCancel(ctx)
	var storeErr error
	stored := make(chan struct{})
	s.running.Go(func() {
		storeErr = s.store(ctx, remote.NewPeer("the spool of "+o.String(), env.Log))
		close(stored)
		hangUp()
	})
	s.running.Go(func() {
		err := peer.Retry(connected, func() error { return o.session(connected, o.hello(env.App), &s.box, s.subscribe) })
		if connected.Err() != nil {
			err = nil
		}
		s.box.close()
		<-stored
		store.Seal(cmp.Or(err, storeErr))
	})
	return s, nil
}

type source struct {
	*spool.Spool
	options    SourceOptions
	peer       *remote.Peer
	box        inbox
	cancel     context.CancelFunc
	running    sync.WaitGroup
	hadSession bool
}

// subscribe holds one connection until it fails.
func (s *source) subscribe(ctx context.Context, l *link) error {
	if s.hadSession && !l.connack.SessionPresent {
		s.peer.Log().Warn("the broker has forgotten the session, so whatever it held for this source is lost; turn on its persistence")
	}
	s.hadSession = true
	var request paho.Subscribe
	for _, topic := range s.options.Topics {
		const retainedOnlyIfNew = 1
		request.Subscriptions = append(request.Subscriptions, paho.SubscribeOptions{Topic: topic, QoS: 1, RetainHandling: retainedOnlyIfNew})
	}
	granted, err := l.client.Subscribe(ctx, &request)
	if errors.Is(err, paho.ErrInvalidArguments) {
		return remote.Final(err)
	} else if granted == nil {
		return err
	}
	for _, code := range granted.Reasons {
		if code == 0 {
			return errNoQoS
		} else if code >= firstFailureCode {
			return refusal("the subscription", code)
		}
	}
	s.peer.Up()
	s.peer.Log().Info("subscribed")
	<-ctx.Done()
	return ctx.Err()
}

// store moves messages to the spool and acknowledges them, until the inbox is shut and empty.
func (s *source) store(ctx context.Context, disk *remote.Peer) error {
	for {
		taken, err := s.box.take(ctx, s.MaxFrame()/2)
		if len(taken) == 0 {
			return err
		}
		var chunk connector.Chunk
		for i, d := range taken {
			remote.AddMessage(&chunk, int64(i), s.payload(d), s.options.Format)
		}
		for i, rejected := range chunk.Rejected {
			chunk.Rejected[i].Reason = fmt.Sprintf("on topic %q: %s", taken[rejected.Position].Topic, rejected.Reason)
		}
		var frame spool.Frame
		frame.Add(&chunk)
		if err := disk.Retry(ctx, func() error { return s.append(ctx, &frame) }); err != nil {
			return err
		}
		acknowledge(taken)
	}
}

func (s *source) append(ctx context.Context, frame *spool.Frame) error {
	if err := s.AwaitRoom(ctx, frame); err != nil {
		return err
	}
	err := s.Append(frame)
	if errors.Is(err, spool.ErrSealed) {
		return remote.Final(err)
	}
	return err
}

// payload adds the topic to what looks like a JSON object, if that is asked for.
func (s *source) payload(d delivery) []byte {
	members, isObject := bytes.CutPrefix(bytes.TrimSpace(d.Payload), []byte("{"))
	if s.options.TopicField == "" || !isObject || len(field.Parse(d.Payload)) == 0 {
		return d.Payload
	}
	out := append(field.AppendString([]byte("{"), []byte(s.options.TopicField)), ':')
	out = field.AppendString(out, []byte(d.Topic))
	if members = bytes.TrimSpace(members); members[0] != '}' {
		out = append(out, ',')
	}
	return append(out, members...)
}

// acknowledge skips what came on an earlier connection, which the broker sends again.
func acknowledge(stored []delivery) {
	l := stored[len(stored)-1].from
	l.conn.gather(func() {
		for _, d := range stored {
			if d.from == l && d.QoS > 0 {
				_ = l.state.Ack(d.Packet()) // likewise if this fails
			}
		}
	})
}

// Stop stores what was received, then ends the input.
func (s *source) Stop() { s.box.close() }

func (s *source) Close() error {
	s.cancel()
	s.running.Wait()
	return s.Spool.Close()
}
