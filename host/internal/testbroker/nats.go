package testbroker

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/host/internal/testwait"
)

// NATS is one server with JetStream.
type NATS struct {
	*relay
	tb      testing.TB
	options Options
	dir     string
	server  *server.Server
	client  jetstream.JetStream
}

// NewNATS starts one.
func NewNATS(tb testing.TB, options Options) *NATS {
	tb.Helper()
	n := &NATS{relay: newRelay(tb), tb: tb, options: options, dir: tb.TempDir()}
	tb.Cleanup(n.Stop)
	n.Start()
	ctx, cancel := patient(tb)
	defer cancel()
	for _, topic := range options.Topics {
		_, err := n.client.CreateStream(ctx, jetstream.StreamConfig{Name: topic, Subjects: []string{topic, topic + ".>"}, MaxMsgSize: int32(options.MaxMessage)})
		check(tb, err)
	}
	return n
}

// Start implements [Broker].
func (n *NATS) Start() {
	n.tb.Helper()
	var err error
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: n.dir, NoLog: true, NoSigs: true,
		Username: n.options.Username, Password: n.options.Password, AuthTimeout: testwait.Patience.Seconds(),
		TLSConfig: n.options.Certs.Config(), TLSTimeout: testwait.Patience.Seconds(),
	}
	login := nats.UserInfo(n.options.Username, n.options.Password)
	if n.options.Denied != nil {
		limited := &server.Permissions{Publish: &server.SubjectPermission{Deny: n.options.Denied}}
		options.Users = []*server.User{{Username: "admin", Password: "admin"}, {Username: "guest", Permissions: limited}}
		options.NoAuthUser = "guest"
		login = nats.UserInfo("admin", "admin")
	}
	n.server, err = server.NewServer(options)
	check(n.tb, err)
	n.server.Start()
	if !n.server.ReadyForConnections(testwait.Patience) {
		n.tb.Fatal("nats-server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(n.server), nats.NoReconnect(), nats.Timeout(testwait.Patience), login)
	check(n.tb, err)
	n.client, err = jetstream.New(conn, jetstream.WithDefaultTimeout(testwait.Patience))
	check(n.tb, err)
	n.point(n.server.Addr().String())
}

// Stop implements [Broker].
func (n *NATS) Stop() {
	n.point("")
	if n.client != nil {
		n.client.Conn().Close()
	}
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
	}
	n.client = nil
	n.server = nil
}

// Client returns a client that is logged in, and good until Stop.
func (n *NATS) Client() jetstream.JetStream { return n.client }

// Publish implements [Broker].
func (n *NATS) Publish(topic string, messages ...string) {
	n.tb.Helper()
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i, message := range messages {
		var err error
		futures[i], err = n.client.PublishAsync(topic, []byte(message), jetstream.WithStallWait(testwait.Patience))
		check(n.tb, err)
	}
	for _, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			n.tb.Fatal(err)
		}
	}
}

// Await implements [Broker]. It asks for each message by its sequence, because the library
// silently abandons a consumer's fetch that is a second late, with whatever was on its way.
func (n *NATS) Await(topic string, done func([]string) bool) (messages []string) {
	n.tb.Helper()
	stream, err := n.client.Stream(n.tb.Context(), topic)
	check(n.tb, err)
	next := uint64(1)
	testwait.Until(n.tb, "messages on "+topic, func() bool {
		for {
			message, err := stream.GetMsg(n.tb.Context(), next, jetstream.WithGetMsgSubject(">"))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return done(messages)
			}
			check(n.tb, err)
			messages = append(messages, string(message.Data))
			next = message.Sequence + 1
		}
	})
	return messages
}
