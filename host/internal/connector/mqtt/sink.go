package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/abi"
)

// SinkOptions describe a topic to publish to.
type SinkOptions struct {
	Broker
	remote.Passing
	Topic       string `json:"topic" strict:"required" doc:"The topic."`
	Retain      bool   `json:"retain,omitempty" doc:"Have the broker keep the last record for new subscribers."`
	ClientID    string `json:"client_id,omitempty" doc:"For a broker that demands a certain id. Not with shards. Default: a random one."`
	Connections int    `json:"connections,omitempty" doc:"Connections to publish over, for a broker that takes few messages at a time on each. Above 1, order is not kept. Default 1."`
}

// Validate implements [strict.Validator].
func (o *SinkOptions) Validate() error {
	switch {
	case !validString(o.Topic) || strings.ContainsAny(o.Topic, "+#"):
		return strict.At("topic", fmt.Errorf("%.64q is not a topic without wildcards, such as air/alerts", o.Topic))
	case o.Connections < 0 || o.Connections > maxConnections:
		return strict.At("connections", fmt.Errorf("connections must be from 1 to %d", maxConnections))
	case o.ClientID != "" && (!validString(o.ClientID) || o.Connections > 1):
		return strict.At("client_id", errors.New("client_id must be valid text, and allows only one connection"))
	}
	return cmp.Or(o.CheckPass(), o.Broker.Validate())
}

func (o *SinkOptions) String() string { return o.URL + " " + o.Topic }

// Open does not wait for the broker.
func (o *SinkOptions) Open(_ context.Context, env connector.Env, _ connector.Mark) (connector.Sink, error) {
	peer := remote.NewPeer(o.String(), env)
	if err := o.Check(env.FS); err != nil {
		return nil, peer.Wrap(err)
	}
	outbox := remote.NewOutbox(cmp.Or(o.Connections, 1), func(ctx context.Context, outbox *remote.Outbox) error {
		outbox.BeWary() // mosquitto, for one, does not state its message_size_limit
		p := &publisher{options: *o, self: env.Self, Pipeline: remote.Pipeline{Outbox: outbox, Peer: peer}}
		hello := paho.Connect{ClientID: cmp.Or(o.ClientID, "weir-"+env.App+"-"+rand.Text()[:10]), CleanStart: true}
		return peer.Retry(ctx, func() error {
			for {
				if err := o.session(ctx, env.FS, hello, nil, p.publish); !errors.Is(err, remote.ErrTooLarge) || !p.RefuseLargest() {
					return err
				}
			}
		})
	})
	return o.Carry(outbox, unfitHeader), nil
}

// unfitHeader refuses what a broker may hang up over.
func unfitHeader(h provenance.Header) string {
	if !validString(h.Name) || h.Value != "" && !validString(h.Value) || strings.ContainsFunc(h.Name+h.Value, unicode.IsControl) {
		return "MQTT takes only text with no control characters, of up to 64 KiB"
	}
	return ""
}

type publisher struct {
	remote.Pipeline
	options SinkOptions
	self    string
}

func (p *publisher) publish(ctx context.Context, l *link) error {
	largest, room := abi.MaxRecord, len(p.options.Topic)+packetRoom
	var marks []packets.User
	if p.self != "" {
		marks = []packets.User{{Key: remote.SelfHeader, Value: p.self}}
		room += selfRoom
	}
	if limits := l.connack.Properties; limits != nil {
		if limits.MaximumQoS != nil && *limits.MaximumQoS == 0 {
			return errNoQoS
		}
		if limits.MaximumPacketSize != nil {
			largest = int(min(int64(*limits.MaximumPacketSize)-int64(room), abi.MaxRecord))
		}
	}
	p.Outbox.SetLargest(largest)
	// The client's Publish either waits for the acknowledgement or never tells of it. Its session does both halves.
	return p.Run(ctx, window, func(ctx context.Context, _ int64, record []byte) (func() error, error) {
		passed, properties := p.options.Unpack(record), slices.Clip(marks)
		for _, h := range passed.WithKeyHeader() {
			properties = append(properties, packets.User{Key: h.Name, Value: h.Value})
		}
		packet := &packets.Publish{Topic: p.options.Topic, QoS: 1, Retain: p.options.Retain, Payload: passed.Payload, Properties: &packets.Properties{User: properties}}
		answer, err := l.state.AddToSession(ctx, packet)
		if err == nil {
			_, err = packet.WriteTo(l.conn)
		}
		return func() error { return awaitPuback(ctx, answer) }, err
	})
}

func awaitPuback(ctx context.Context, answer <-chan packets.ControlPacket) error {
	select {
	case packet := <-answer:
		puback, ok := packet.Content.(*packets.Puback)
		switch {
		case !ok: // the connection broke, and is about to say why
			<-ctx.Done()
		case puback.ReasonCode == packets.PubackNotAuthorized:
			return remote.Final(refusal("a message", puback.ReasonCode))
		case puback.ReasonCode >= firstFailureCode:
			return refusal("a message", puback.ReasonCode)
		default:
			return nil
		}
	case <-ctx.Done():
	}
	return ctx.Err()
}
