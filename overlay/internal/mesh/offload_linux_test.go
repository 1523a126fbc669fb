package mesh

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

func localSocket(t *testing.T) *net.UDPConn {
	t.Helper()
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// inPackets is the control message that has the kernel cut a write into packets of a size.
func inPackets(size int) []byte {
	control := make([]byte, unix.CmsgSpace(2))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&control[0]))
	header.Level, header.Type = unix.SOL_UDP, unix.UDP_SEGMENT
	header.SetLen(unix.CmsgLen(2))
	binary.NativeEndian.PutUint16(control[unix.CmsgLen(0):], uint16(size))
	return control
}

func TestTrainsAreReadAsThePacketsThatWereSent(t *testing.T) {
	const room = 1452
	socket, joins := withOffload(localSocket(t)).(*offloaded)
	if !joins {
		t.Skip("this kernel does not join packets")
	}
	if err := ipv4.NewPacketConn(socket).SetControlMessage(ipv4.FlagDst, true); err != nil {
		t.Fatal(err)
	}
	senders, source := []*net.UDPConn{localSocket(t), localSocket(t)}, rand.NewChaCha8([32]byte{})
	random, joined := rand.New(source), false
	to, _ := socket.LocalAddr().(*net.UDPAddr)
	for round := range 200 {
		// The first round is an empty datagram, and some packets are too long for their reader.
		sender, size := senders[random.IntN(len(senders))], 1+random.IntN(room+100)
		train := make([]byte, min(round, 1)*(1+random.IntN(30*size)))
		_, _ = source.Read(train)
		if _, _, err := sender.WriteMsgUDP(train, inPackets(size), to); err != nil {
			t.Skip("this kernel does not cut writes: ", err)
		}
		want := slices.Collect(slices.Chunk(train, size))
		if round == 0 {
			want = [][]byte{{}}
		}
		for len(want) > 0 {
			messages := make([]ipv4.Message, 1+random.IntN(8))
			for i := range messages {
				messages[i] = ipv4.Message{Buffers: [][]byte{make([]byte, room)}, OOB: make([]byte, 128)}
			}
			n, err := socket.ReadBatch(messages, 0)
			if err != nil || n == 0 || n > len(want) {
				t.Fatalf("round %d: read %d of %d packets: %v", round, n, len(want), err)
			}
			for i, m := range messages[:n] {
				var control ipv4.ControlMessage
				if !bytes.Equal(m.Buffers[0][:m.N], want[i][:min(room, len(want[i]))]) || m.Addr.String() != sender.LocalAddr().String() ||
					control.Parse(m.OOB[:m.NN]) != nil || !control.Dst.IsLoopback() {
					t.Fatalf("round %d: got %d bytes from %v to %v, want %d from %v", round, m.N, m.Addr, control.Dst, len(want[i]), sender.LocalAddr())
				}
			}
			want, joined = want[n:], joined || n > 1
		}
	}
	if !joined {
		t.Skip("this kernel took the option, but joined nothing")
	}
}
