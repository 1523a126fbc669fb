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
		address := fmt.Sprint("127.0.0.1:", port)
		if err = reserve(tb, address); err == nil {
			return address
		}
	}
	tb.Fatal(err)
	return ""
}

// reserve holds the TCP port of the same number until the test ends, which keeps other processes of tests off the UDP port.
func reserve(tb testing.TB, address string) error {
	tb.Helper()
	claim, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	tb.Cleanup(func() { Check(tb, claim.Close()) })
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
