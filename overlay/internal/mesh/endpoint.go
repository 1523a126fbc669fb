// Package mesh connects the holders of a token over one UDP socket. It offers streams, calls and
// datagrams to peers that are named by ID, and follows a peer from one address to the next.
package mesh

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/tasks"
)

// Lane selects one of the connections to a peer.
type Lane int

// Each lane has its own congestion and flow control.
const (
	Control Lane = iota
	Data
	Bulk
	laneCount
)

// laneProtocols are the lanes' names in TLS's protocol negotiation.
var laneProtocols = [laneCount]string{"weir-control", "weir-data", "weir-bulk"}

// Traffic counts the bytes of UDP packets.
type Traffic struct{ Sent, Received uint64 }

// Endpoint is one side of all links.
type Endpoint struct {
	id          string // empty for a client
	pinned      string // if set, the only address that is dialled
	socket      net.PacketConn
	transport   *quic.Transport
	credentials credentials
	log         *slog.Logger
	self        atomic.Pointer[identity]
	loops       *tasks.Group // the endpoint's own goroutines
	serving     *tasks.Group // those that run handlers

	mu         sync.Mutex
	peers      map[string]*peerState
	conns      map[*conn]struct{}
	handlers   map[string]func(*Stream)
	methods    map[string]Method
	onDatagram func([]byte)
	gate       Gate
	pastBytes  [laneCount]Traffic // of datagrams, and of connections that have ended
}

// New returns an endpoint that can dial as a guest. It owns the socket.
func New(socket net.PacketConn, keys Keys, log *slog.Logger) (*Endpoint, error) {
	silenceBufferWarning()
	credentials, err := newCredentials(keys)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		socket:      socket,
		transport:   &quic.Transport{Conn: withOffload(socket), ConnectionIDLength: connectionIDLength},
		credentials: credentials,
		log:         log,
		loops:       tasks.NewGroup(),
		serving:     tasks.NewGroup(),
		peers:       map[string]*peerState{},
		conns:       map[*conn]struct{}{},
		handlers:    map[string]func(*Stream){},
		methods:     map[string]Method{},
	}
	if err := e.present(Hello{Version: Version}); err != nil {
		return nil, err
	}
	e.loops.Go(e.keepAlive)
	return e, nil
}

// Prepare readies the endpoint of a host, before any other use. Calls to id stay in the process.
// resetKey lets it break the connections of an earlier process with that key, whose peers then wait for no timeout.
func (e *Endpoint) Prepare(id string, resetKey [32]byte) {
	e.id = id
	e.transport.StatelessResetKey = (*quic.StatelessResetKey)(&resetKey)
}

// Pin readies the endpoint of a client, before any other use. It will dial only addr, whatever
// the host there advertises, which a client may have no way to reach.
func (e *Endpoint) Pin(addr string) { e.pinned = addr }

func (e *Endpoint) present(hello Hello) error {
	cert, err := e.credentials.certificate(hello)
	e.self.Store(&identity{Hello: hello, cert: cert})
	return err
}

// Become makes the endpoint a host of a cluster. Connections that it made as a guest end.
func (e *Endpoint) Become(hello Hello) error {
	e.Disconnect()
	e.Learn(hello.Peer)
	return e.present(hello)
}

// Listen accepts connections and datagrams.
func (e *Endpoint) Listen() error {
	seal, err := e.datagramSeal(e.self.Load().Peer)
	if err != nil {
		return err
	}
	config := e.credentials.tlsConfig(e.self.Load(), laneProtocols[:], func(_ Hello, err error) error { return err })
	listener, err := e.transport.Listen(config, quicConfig())
	if err != nil {
		return err
	}
	e.loops.Go(func() { e.accept(listener) })
	e.loops.Go(func() { e.receiveDatagrams(seal) })
	return nil
}

func (e *Endpoint) accept(listener *quic.Listener) {
	ctx := e.loops.Context()
	for {
		accepted, err := listener.Accept(ctx)
		if err != nil {
			if ctx.Err() == nil {
				e.log.Error("the socket failed", "error", err)
			}
			return
		}
		state := accepted.ConnectionState().TLS
		remote, err := e.credentials.open(state)
		lane := slices.Index(laneProtocols[:], state.NegotiatedProtocol)
		if err != nil || lane < 0 {
			_ = accepted.CloseWithError(0, "refused")
			continue
		}
		e.adopt(&conn{Conn: accepted, remote: remote, lane: Lane(lane)})
	}
}

// serve hands the streams of a connection to their handlers until it ends.
func (e *Endpoint) serve(c *conn) {
	for {
		stream, err := c.AcceptStream(context.Background())
		if err != nil {
			break
		}
		e.serving.Go(func() { e.dispatch(c.wrap(stream)) })
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.conns, c)
	e.pastBytes[c.lane].add(c)
}

func (t *Traffic) add(c *conn) {
	stats := c.ConnectionStats()
	t.Sent += stats.BytesSent
	t.Received += stats.BytesReceived
}

// Traffic returns the bytes that the given lanes have carried.
func (e *Endpoint) Traffic(lanes ...Lane) Traffic {
	e.mu.Lock()
	defer e.mu.Unlock()
	var total Traffic
	for _, lane := range lanes {
		total.Sent += e.pastBytes[lane].Sent
		total.Received += e.pastBytes[lane].Received
	}
	for c := range e.conns {
		if slices.Contains(lanes, c.lane) {
			total.add(c)
		}
	}
	return total
}

// Disconnect ends every connection and tells the other sides.
func (e *Endpoint) Disconnect() {
	var closing sync.WaitGroup
	e.mu.Lock()
	for c := range e.conns {
		closing.Go(func() { _ = c.CloseWithError(0, "goodbye") })
	}
	e.mu.Unlock()
	closing.Wait()
}

// Close falls silent, as a crash would, and closes the socket.
func (e *Endpoint) Close() {
	e.loops.Stop()
	e.serving.Stop()
	_ = e.transport.Close()
	_ = e.socket.Close()
	e.loops.Wait()
}

// WaitForHandlers gives the handlers of a closed endpoint a moment to return.
func (e *Endpoint) WaitForHandlers() {
	done := make(chan struct{})
	go func() {
		e.serving.Wait()
		close(done)
	}()
	tasks.Pause(context.Background(), handlerGrace, done)
}
