package weirtest

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

// The system hands out ports above these, so no socket that asks for any port can take one while its host is down.
// Each process starts in a block of its own.
const firstPort, ports, portsPerProcess = 12000, 20000, 32

var portsTried atomic.Int64

// UnusedAddress returns a UDP address on loopback for a host that starts later, or more than once.
func UnusedAddress(tb testing.TB) string {
	tb.Helper()
	var err error
	for range 100 {
		port := firstPort + (int64(os.Getpid())*portsPerProcess+portsTried.Add(1))%ports
		var conn net.PacketConn
		if conn, err = net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			Check(tb, conn.Close())
			return conn.LocalAddr().String()
		}
	}
	tb.Fatal(err)
	return ""
}
