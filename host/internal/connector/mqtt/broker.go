// Package mqtt subscribes and publishes with MQTT 5, at QoS 1.
package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

const (
	keepAliveSeconds = 20
	// defaultSessionExpiry is how long a broker keeps messages for a source that is away.
	defaultSessionExpiry = 7 * 24 * time.Hour
	// inboxBytes bounds the messages received and not yet on disk. Beyond it the connection is not read.
	inboxBytes = 32 << 20
	// window bounds what a sink sends ahead on one connection. The broker may allow less.
	window         = 8192
	maxConnections = 64
	// packetRoom is the most that a PUBLISH packet adds to its topic and payload, and selfRoom what the application's mark does.
	packetRoom, selfRoom = 16, 32
	// maxWord is the longest payload that is taken for a plain value though it is not JSON.
	maxWord = 1 << 10
	// maxOld bounds the old subscriptions that one run ends, each twinWait after it is found.
	maxOld   = 1024
	twinWait = 100 * time.Millisecond
	// maxString is the protocol's limit on a topic or a client id.
	maxString = 65535
	// firstFailureCode is the lowest reason code that means a failure.
	firstFailureCode = 0x80
)

// Broker is the options that a source and a sink share.
type Broker struct {
	URL string `json:"url" strict:"required" doc:"The broker, as mqtt://HOST:PORT or mqtts://HOST:PORT."`
	remote.Access
}

var schemes = []string{"mqtt", "mqtts"}

// Validate implements [strict.Validator].
func (b *Broker) Validate() error {
	u, err := remote.ParseServer(b.URL, schemes...)
	if err == nil && u.Scheme != "mqtts" && b.Password != nil {
		err = b.TLS.CheckClear("password for "+u.Host, u.Hostname(), "use mqtts://")
	}
	if err != nil {
		return strict.At("url", fmt.Errorf("url: %w", err))
	}
	return b.Access.Validate()
}

func validString(text string) bool {
	return text != "" && len(text) <= maxString && utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

func (b *Broker) dial(ctx context.Context, disk allow.FS) (net.Conn, error) {
	u, urlErr := remote.ParseServer(b.URL, schemes...)
	config, tlsErr := b.TLS.Client(disk)
	if err := cmp.Or(urlErr, tlsErr); err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: remote.Timeout}
	if config == nil && u.Scheme == "mqtt" {
		return dialer.DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "1883")))
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "8883")))
}

// link is one connection to the broker.
type link struct {
	conn    *packetConn
	client  *paho.Client
	state   *state.State
	connack *paho.Connack
}

// silentState keeps the client from acknowledging a message as soon as it has passed it on.
// (Its own manual acknowledgement takes time in proportion to the messages in hand, for each.)
type silentState struct{ *state.State }

func (silentState) Ack(*packets.Publish) error { return nil }

// session runs use on one connection. The context that use gets ends when the connection fails.
// The inbox is nil for a client that only publishes.
func (b *Broker) session(ctx context.Context, disk allow.FS, hello paho.Connect, box *inbox, use func(context.Context, *link) error) error {
	password, err := b.Password.Read(disk)
	if err != nil {
		return err
	}
	hello.KeepAlive = keepAliveSeconds
	hello.Username = b.Username
	hello.UsernameFlag = b.Username != ""
	hello.Password = []byte(password)
	hello.PasswordFlag = password != ""
	raw, err := b.dial(ctx, disk)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	l := &link{conn: newPacketConn(ctx, raw, box), state: state.NewInMemory()}
	defer l.state.Close()
	l.client = paho.NewClient(paho.ClientConfig{
		Conn: l.conn, Session: silentState{l.state}, PacketTimeout: remote.Timeout,
		OnClientError:      end,
		OnServerDisconnect: func(d *paho.Disconnect) { end(refusal("the connection", d.ReasonCode)) },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			box.put(delivery{r.Packet, l, time.Now()})
			return true, nil
		}},
	})
	l.connack, err = l.client.Connect(ctx, &hello)
	switch {
	case err == nil:
	case l.connack != nil:
		return refusal("the login", l.connack.ReasonCode)
	case l.conn.isOld.Load():
		return remote.Denied(errors.New("the broker speaks only MQTT 3.1.1 or older, and Weir needs MQTT 5: upgrade it, or bridge it to one that does"))
	default:
		return fmt.Errorf("no answer to the login; unless the broker is restarting, check tls and that it speaks MQTT 5, not only 3.1.1 (%w)", err)
	}
	defer l.client.Disconnect(&paho.Disconnect{}) //nolint:errcheck // it closes the connection either way
	err = use(ctx, l)
	if ctx.Err() != nil && err != nil {
		return context.Cause(ctx)
	}
	return err
}

// refusal explains a reason code of MQTT 5, section 2.4.
func refusal(what string, code byte) error {
	reasons := map[byte]string{
		0x84: "it does not speak MQTT 5", 0x85: "the client id is not valid", 0x86: "wrong username or password",
		0x87: "not authorized", 0x88: "it is unavailable", 0x89: "it is busy", 0x8A: "the client is banned",
		0x8B: "it is shutting down", 0x8E: "another client has the same id", 0x8F: "the topic filter is not valid",
		0x90: "the topic is not valid", 0x97: "a quota is used up",
		0x99: "the payload is not valid", 0x9A: "it does not retain messages", 0x9B: "it does not offer QoS 1",
	}
	err := fmt.Errorf("the broker refused %s: %s (code %#x)", what, cmp.Or(reasons[code], "no reason given"), code)
	switch code {
	case 0x95:
		return remote.Final(fmt.Errorf("the broker refused %s: %w", what, remote.ErrTooLarge))
	case 0x84, 0x85, 0x86, 0x87, 0x8A:
		return remote.Denied(err)
	case 0x8F, 0x90, 0x99, 0x9A, 0x9B:
		return remote.Final(err)
	}
	return err
}

var errNoQoS = remote.Final(errors.New("the broker does not offer QoS 1, so messages could be lost"))
