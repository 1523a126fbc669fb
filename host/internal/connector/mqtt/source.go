package mqtt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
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
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
)

// SourceOptions describe a subscription.
type SourceOptions struct {
	Broker
	Topics        []string        `json:"topic" strict:"required,oneOrList" doc:"The topics to subscribe to, which may have the wildcards + and #."`
	TopicField    string          `json:"topic_field,omitempty" doc:"A field to add to each record, holding its message's topic. A payload that is no object goes in the field value."`
	Retained      bool            `json:"retained,omitempty" doc:"Also read the retained messages that are there when the source first subscribes."`
	ClientID      string          `json:"client_id,omitempty" doc:"Names the session on the broker. Default: made from the application's name and the topics."`
	SessionExpiry strict.Duration `json:"session_expiry,omitempty" doc:"How long the broker keeps messages while the source is away. Default 7d."`
	Spool         strict.Size     `json:"spool,omitempty" doc:"The disk space for records that no checkpoint covers yet. Default 256MiB."`
	// Format and Array come from the keys beside this connector's own.
	Format string `json:"-"`
	Array  string `json:"-"`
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

// IsDefaultSession reports whether a client id is of the form that an application gets if it gives none.
func IsDefaultSession(app, id string) bool {
	digest, found := strings.CutPrefix(id, "weir-"+app+"-")
	_, err := hex.DecodeString(digest)
	return found && err == nil && len(digest) == 2*digestBytes
}

const digestBytes = 4

// Session returns the client id. The default differs with the topics, so that the sources of a union have a session each.
func (o *SourceOptions) Session(app string) string {
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(o.Topics)), "\x00")))
	return cmp.Or(o.ClientID, fmt.Sprintf("weir-%s-%x", app, digest[:digestBytes]))
}

func (o *SourceOptions) expiry() time.Duration {
	return cmp.Or(time.Duration(o.SessionExpiry), defaultSessionExpiry)
}

// Leaves says what stays on the broker when the application is removed.
func (o *SourceOptions) Leaves(app string) string {
	return fmt.Sprintf("the MQTT broker keeps the session %s, and gathers messages in it for up to %v; "+
		"to end it, connect once with that id and a clean session: mosquitto_sub -L %s -i %s -E",
		o.Session(app), strict.Duration(o.expiry()),
		remote.ShellWord(strings.TrimRight(o.URL, "/")+"/"+o.Topics[0]), remote.ShellWord(o.Session(app)))
}

// hello asks for a lasting session.
func (o *SourceOptions) hello(app string) paho.Connect {
	return paho.Connect{
		ClientID: o.Session(app),
		Properties: &paho.ConnectProperties{
			SessionExpiryInterval: new(uint32(min(math.Ceil(o.expiry().Seconds()), math.MaxUint32))),
			ReceiveMaximum:        new(uint16(math.MaxUint16)),
			RequestProblemInfo:    true,
		},
	}
}

// Open recovers the spool and starts to subscribe. It does not wait for the broker.
func (o *SourceOptions) Open(_ context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	peer := remote.NewPeer(o.String(), env)
	if err := o.Check(env.FS); err != nil {
		return nil, peer.Wrap(err)
	}
	store, err := spool.Open(filepath.Join(env.Dir, "mqtt"), o.String(), o.Spool, from, peer.Log())
	if err != nil {
		return nil, peer.Wrap(err)
	}
	store.Metadata = env.Metadata
	ctx, cancel := context.WithCancel(context.Background())
	s := &source{Spool: store, options: *o, env: env, peer: peer, sieve: newSieve(o), cancel: cancel, hadSession: from != nil, keeps: o.expiry()}
	connected, hangUp := context.WithCancel(ctx)
	var storeErr error
	stored := make(chan struct{})
	s.running.Go(func() {
		storeErr = s.store(ctx, remote.NewPeer("the spool of "+o.String(), env))
		close(stored)
		hangUp()
	})
	s.running.Go(func() {
		err := peer.Retry(connected, func() error { return o.session(connected, env.FS, o.hello(env.App), &s.box, s.subscribe) })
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
	options SourceOptions
	env     connector.Env
	peer    *remote.Peer
	box     inbox
	sieve   *sieve
	cancel  context.CancelFunc
	running sync.WaitGroup

	// The connection's own.
	hadSession bool
	keeps      time.Duration // how long the broker keeps the session

	toldOfOwn bool // store's own
}

// store moves messages to the spool and acknowledges them, until the inbox is shut and empty.
func (s *source) store(ctx context.Context, disk *remote.Peer) error {
	for {
		taken, err := s.box.take(ctx, s.MaxFrame()/2)
		if len(taken) == 0 {
			return err
		}
		for frame := range s.frames(taken) {
			if err := disk.Retry(ctx, func() error { return s.append(ctx, frame) }); err != nil {
				return err
			}
		}
		acknowledge(taken)
	}
}

// frames yields one, unless the messages' records take much more room than they do.
func (s *source) frames(taken []delivery) iter.Seq[*spool.Frame] {
	return func(yield func(*spool.Frame) bool) {
		frame := new(spool.Frame)
		var described spool.About
		for _, d := range taken {
			if !s.sieve.passes(d.Publish, d.arrived) || s.isOwn(d) {
				continue
			}
			about := s.about(d)
			for record, reason := range s.options.records(d.Topic, d.Payload) {
				if frame.Size() > s.MaxFrame()/2 {
					if !yield(frame) {
						return
					}
					frame = new(spool.Frame)
				}
				if frame.Size() == 0 || about.Topic != described.Topic || !slices.Equal(about.Headers, described.Headers) {
					frame.Describe(about)
					described = about
				}
				if reason == "" {
					frame.AddRecord(record)
				} else {
					frame.Reject(record, fmt.Sprintf("on topic %q: %s", d.Topic, reason))
				}
			}
		}
		if frame.Size() > 0 {
			yield(frame)
		}
	}
}

func (s *source) isOwn(d delivery) bool {
	if s.env.Self == "" || d.Properties == nil || d.Properties.User.Get(remote.SelfHeader) != s.env.Self {
		return false
	}
	if !s.toldOfOwn {
		s.toldOfOwn = true
		s.peer.Log().Info("passing over the application's own messages", "topic", d.Topic)
	}
	return true
}

func (s *source) about(d delivery) spool.About {
	about := spool.About{Topic: d.Topic}
	if s.env.Metadata && d.Properties != nil {
		for _, property := range d.Properties.User {
			about.Headers = append(about.Headers, provenance.Header{Name: property.Key, Value: property.Value})
		}
	}
	return about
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
