package testbroker

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// relay is a broker's public address. It keeps the port while the broker is
// down, so that nothing else can take it, and can delay what the broker sends.
type relay struct {
	listener net.Listener
	delay    atomic.Int64

	mu     sync.Mutex
	target string // empty while the broker is down
	gate   *sync.RWMutex
}

func newRelay(tb testing.TB) *relay {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	r := &relay{listener: listener, gate: new(sync.RWMutex)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r
}

// Addr implements [Broker].
func (r *relay) Addr() string { return r.listener.Addr().String() }

// SetDelay implements [Broker].
func (r *relay) SetDelay(d time.Duration) { r.delay.Store(int64(d)) }

// Hold implements [Broker].
func (r *relay) Hold() (release func()) {
	r.mu.Lock()
	gate := r.gate
	r.gate = new(sync.RWMutex)
	r.mu.Unlock()
	gate.Lock()
	return sync.OnceFunc(gate.Unlock)
}

func (r *relay) point(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	r.mu.Lock()
	target, gate := r.target, r.gate
	r.mu.Unlock()
	if target == "" {
		return
	}
	broker, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(broker, client)
		_ = broker.Close()
	}()
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 64<<10); ; {
			n, err := broker.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(r.delay.Load()))}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		gate.RLock()
		gate.RUnlock() //nolint:staticcheck // this only waits for a Hold to end
		_, _ = client.Write(p.data)
	}
}
