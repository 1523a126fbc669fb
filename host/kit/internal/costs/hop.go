package costs

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/overlay"
)

const (
	echoProtocol = "echo/1"
	// A small and a full batch each go there and back in hopGroups of hopTrips, with hopPause between, as batches come to a host.
	smallBatch, hopGroups, hopTrips, hopPause = 256, 7, 12, time.Millisecond
	hopTimeout                                = 10 * time.Second
)

// timeHop measures each end of a hop between two hosts on this machine's loopback.
func timeHop(ctx context.Context) (cost.Model, error) {
	ctx, cancel := context.WithTimeout(ctx, hopTimeout)
	defer cancel()
	token := overlay.NewToken()
	far, err := startEcho(ctx, overlay.Config{Name: "far", Token: token})
	if err != nil {
		return cost.Model{}, err
	}
	defer far.Close()
	near, err := startEcho(ctx, overlay.Config{Name: "near", Token: token, Join: []string{far.Addr()}})
	if err != nil {
		return cost.Model{}, err
	}
	defer near.Close()
	stream, err := near.Open(ctx, far.Name(), overlay.Data, echoProtocol)
	if err != nil {
		return cost.Model{}, err
	}
	defer stream.Abort()
	defer context.AfterFunc(ctx, stream.Abort)()
	var times [2][]time.Duration
	for range hopGroups {
		for i, size := range [...]int{smallBatch, cost.BatchBytes} {
			cpu, err := timeTrips(stream, size)
			if err != nil {
				return cost.Model{}, err
			}
			times[i] = append(times[i], cpu)
		}
	}
	small := medianSeconds(times[0])
	return cost.Model{PerBatch: small, PerByte: max(0, medianSeconds(times[1])-small) / (cost.BatchBytes - smallBatch)}, nil
}

// timeTrips returns the CPU of one of a trip's four ends. QUIC has goroutines of its own, so it reads the process's clock.
func timeTrips(stream overlay.Stream, size int) (time.Duration, error) {
	message := make([]byte, size)
	binary.LittleEndian.PutUint32(message, uint32(size))
	start := cpuclock.Process()
	for range hopTrips {
		if _, err := stream.Write(message); err != nil {
			return 0, err
		}
		if _, err := io.ReadFull(stream, message); err != nil {
			return 0, err
		}
		time.Sleep(hopPause)
	}
	return (cpuclock.Process() - start) / (4 * hopTrips), nil
}

func startEcho(ctx context.Context, config overlay.Config) (_ *overlay.Node, err error) {
	config.Conn, err = net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	node, err := overlay.New(config)
	if err != nil {
		return nil, err
	}
	node.HandleStream(echoProtocol, echo)
	if err := node.Start(ctx); err != nil {
		_ = node.Close()
		return nil, err
	}
	return node, nil
}

// echo returns each message once it is whole, after the pause in which a host would work on it.
func echo(stream overlay.Stream) {
	defer stream.Abort()
	buffer := make([]byte, cost.BatchBytes)
	for {
		if _, err := io.ReadFull(stream, buffer[:smallBatch]); err != nil {
			return
		}
		message := buffer[:binary.LittleEndian.Uint32(buffer)]
		if _, err := io.ReadFull(stream, message[smallBatch:]); err != nil {
			return
		}
		time.Sleep(hopPause)
		if _, err := stream.Write(message); err != nil {
			return
		}
	}
}
