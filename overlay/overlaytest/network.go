// Package overlaytest puts loss, delay and partitions between real loopback sockets.
package overlaytest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Counters show that faults fired. They count packets.
type Counters struct {
	Sent    uint64 // written to any socket, whatever became of them
	Lost    uint64 // dropped by SetLoss
	Cut     uint64 // dropped by Partition
	Delayed uint64 // held back by SetDelay
}

// Network is a set of sockets that share faults. It starts with none, and is safe for concurrent use.
type Network struct {
	seed uint64

	mu       sync.Mutex
	loss     float64
	delay    time.Duration
	sides    map[string]int // by address; absent means side 0
	lastSide int
	sockets  uint64
	counters Counters
}

// NewNetwork returns a network in which the seed decides which packets of each socket are lost.
func NewNetwork(seed uint64) *Network { return &Network{seed: seed, sides: map[string]int{}} }

// Listen opens a UDP socket on a loopback address. An empty addr means any free port.
func (n *Network) Listen(addr string) (net.PacketConn, error) {
	if addr == "" {
		addr = "127.0.0.1:0"
	}
	local, err := net.ResolveUDPAddr("udp", addr)
	if err != nil {
		return nil, err
	}
	if !local.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", addr)
	}
	socket, err := net.ListenUDP("udp", local)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sockets++
	return newConn(n, socket, rand.New(rand.NewPCG(n.seed, n.sockets))), nil
}

// SetLoss drops this fraction of the packets, in each direction.
func (n *Network) SetLoss(fraction float64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.loss = fraction
}

// SetDelay holds every packet back for d, so a round trip takes twice that.
func (n *Network) SetDelay(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.delay = d
}

// Partition cuts the given addresses off from all others. They still reach each other.
// Each call makes one more side.
func (n *Network) Partition(addrs ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastSide++
	for _, addr := range addrs {
		n.sides[addr] = n.lastSide
	}
}

// Heal ends all partitions. Loss and delay stay.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.sides)
}

// Counters returns the counts so far.
func (n *Network) Counters() Counters {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.counters
}

// fate decides whether a packet is delivered, and how late.
func (n *Network) fate(from *conn, to net.Addr) (deliver bool, delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.counters.Sent++
	switch {
	case len(n.sides) > 0 && n.sides[from.LocalAddr().String()] != n.sides[to.String()]:
		n.counters.Cut++
		return false, 0
	case n.loss > 0 && from.random.Float64() < n.loss:
		n.counters.Lost++
		return false, 0
	case n.delay > 0:
		n.counters.Delayed++
	}
	return true, n.delay
}
