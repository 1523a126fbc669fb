package mesh

import (
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	// dialTimeout is how long an address may stay silent before it counts as unreachable.
	dialTimeout = 5 * time.Second
	// idleTimeout ends a connection to a silent peer. It outlasts the pauses of a starved machine.
	idleTimeout = 15 * time.Second
	// A connection is kept alive after quietTicks with no packet, and given up after unusedTicks with no stream.
	keepAliveTick, quietTicks, unusedTicks = 2 * time.Second, 3, 10
	// handlerGrace is how long Close waits for handlers, whose contexts and streams have ended by then.
	handlerGrace = 2 * time.Second

	// A stream's window grows only while its reader keeps up. The largest carries 160 MB/s over a round
	// trip of 100 ms. The connection's is far larger, so that unread streams do not freeze the others.
	firstStreamWindow = 2 << 20
	maxStreamWindow   = 16 << 20
	connectionWindow  = 256 << 20
	maxStreams        = 4096

	// A restarted peer resets only packets of over 42 bytes. IDs this long make every packet with data qualify.
	connectionIDLength = 16
	// keepAliveSize makes a keep-alive qualify too.
	keepAliveSize = 8
	// maxDatagram is the largest packet that quic-go reads.
	maxDatagram = 1452
	// bulkUrgency ranks a large reply behind the other streams of its connection, which have 3.
	bulkUrgency = 6
	// wantedSocketBuffer is what quic-go asks of the kernel.
	wantedSocketBuffer = 7 << 20
)

func quicConfig() *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout:           dialTimeout,
		MaxIdleTimeout:                 idleTimeout,
		InitialStreamReceiveWindow:     firstStreamWindow,
		MaxStreamReceiveWindow:         maxStreamWindow,
		InitialConnectionReceiveWindow: connectionWindow,
		MaxConnectionReceiveWindow:     connectionWindow,
		MaxIncomingStreams:             maxStreams,
		MaxIncomingUniStreams:          -1,
		EnableDatagrams:                true,
	}
}

// silenceBufferWarning stops quic-go from printing to the global logger, for which it has no other switch.
var silenceBufferWarning = sync.OnceFunc(func() {
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
})

// AdviseOnBuffers logs how to raise Linux's limit on socket buffers, if it is low.
func AdviseOnBuffers(log *slog.Logger) {
	text, err := os.ReadFile("/proc/sys/net/core/rmem_max")
	if err != nil {
		return
	}
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && limit < wantedSocketBuffer {
		log.Info("small UDP buffers may limit throughput; raise net.core.rmem_max and wmem_max",
			"have", limit, "want", wantedSocketBuffer)
	}
}
