package link

import (
	"bufio"
	"context"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/run/wire"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/overlay"
)

const (
	// queueBytes bounds what waits for one stream.
	queueBytes = 32 << 20
	// writeBytes is the size of a write: small ones cost QUIC twice as much a byte.
	writeBytes = 256 << 10
	// openTimeout and stallTimeout bound the wait for a stream and for one write.
	openTimeout  = 3 * time.Second
	stallTimeout = 10 * time.Second
	// chunkStallTimeout is longer, since the reader of chunks waits for its disk.
	chunkStallTimeout = time.Minute
	retryPause        = 100 * time.Millisecond
)

// pipe is a queue and the stream that it drains into. When the stream fails
// the queue is dropped: the ingress, not the link, sends batches again.
type pipe struct {
	links *Links
	peer  string
	lane  overlay.Lane
	quota *quota // nil without a limit
	start sync.Once
	wake  chan struct{}

	mu     sync.Mutex
	queue  []queued
	bytes  int
	atRisk bool // batches or acknowledgements were pushed since the last failure
}

type queued struct {
	wire.Frame
	flow bool // not a notice or a ping
}

func (p *pipe) init(links *Links, peer string, lane overlay.Lane, quota *quota) {
	p.links = links
	p.peer = peer
	p.lane = lane
	p.quota = quota
	p.wake = make(chan struct{}, 1)
}

func (p *pipe) push(frame wire.Frame, refusable, flow bool) bool {
	p.start.Do(func() { p.links.spawn(p.run) })
	p.mu.Lock()
	defer p.mu.Unlock()
	if refusable && p.bytes > 0 && p.bytes+frame.Size() > queueBytes {
		return false
	}
	p.queue = append(p.queue, queued{frame, flow})
	p.bytes += frame.Size()
	p.atRisk = p.atRisk || flow
	p.signal()
	return true
}

func (p *pipe) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *pipe) run() {
	ctx := p.links.ctx
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		p.signal()
		p.drain(ctx)

		p.mu.Lock()
		lost := p.atRisk
		p.queue = nil
		p.bytes = 0
		p.atRisk = false
		select {
		case <-p.wake:
		default:
		}
		p.mu.Unlock()
		if lost && ctx.Err() == nil {
			p.links.receiver.Broken(p.peer)
		}
		_ = sleep.For(ctx, retryPause) // The loop looks at ctx.
	}
}

// drain opens a stream and writes to it until it fails.
func (p *pipe) drain(ctx context.Context) {
	opening, cancel := context.WithTimeout(ctx, openTimeout)
	stream, err := p.links.node.Open(opening, p.peer, p.lane, wire.Protocol)
	cancel()
	if err != nil {
		return
	}
	ctx, failed := context.WithCancel(ctx)
	defer failed()
	context.AfterFunc(ctx, stream.Abort)
	go func() {
		// The peer writes nothing, so this returns when the stream is lost.
		_, _ = stream.Read(make([]byte, 1))
		failed()
	}()
	size := writeBytes
	if p.lane == overlay.Control {
		size = 0
	}
	w := bufio.NewWriterSize(&streamWriter{ctx, p.quota, stream, stallTimeout}, size)
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
			err = p.writeQueued(w)
		}
	}
}

func (p *pipe) writeQueued(w *bufio.Writer) error {
	p.mu.Lock()
	frames := p.queue
	p.queue = nil
	p.mu.Unlock()
	for _, frame := range frames {
		// A bufio.Writer keeps its first error for Flush.
		_, _ = w.Write(frame.Head)
		if _, err := w.Write(frame.Body); err == nil {
			frame.Buffer.Release()
		}
		if cost := profiler.Process.Moved(frame.Size()); frame.flow {
			p.links.pool.Charge(cost)
			p.links.sent.Add(int64(frame.Size()))
		}
		p.mu.Lock()
		p.bytes -= frame.Size()
		p.mu.Unlock()
	}
	return w.Flush()
}

// streamWriter writes in parts, each within the lent bandwidth and a deadline.
type streamWriter struct {
	ctx      context.Context
	quota    *quota
	stream   overlay.Stream
	patience time.Duration
}

func (s *streamWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = s.quota.take(s.ctx, min(len(data)-written, writeBytes))
		if err != nil {
			return written, err
		}
		stalled := time.AfterFunc(s.patience, s.stream.Abort)
		n, err = s.stream.Write(data[written : written+n])
		stalled.Stop()
		written += n
	}
	return written, err
}
