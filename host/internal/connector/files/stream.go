package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// stream reads an input that cannot be opened a second time.
type stream struct {
	*control
	reader *decode.Reader
	// file is set if the input is a regular file after all, as a redirected stdin is.
	file *fileReader
	// release frees what the source opened itself.
	release func() error
	// piped is set if the input is a pipe with a buffer of a useful size.
	piped bool
}

func openStream(opts SourceOptions, env connector.Env, in io.Reader) (connector.Source, error) {
	if file, ok := in.(*os.File); ok {
		info, err := file.Stat()
		if err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a folder", opts)
		}
		if err == nil && info.Mode().IsRegular() {
			return openRedirected(opts, env, file, info.Size())
		}
	}
	return openPipe(opts, env, in), nil
}

func openRedirected(opts SourceOptions, env connector.Env, file *os.File, size int64) (connector.Source, error) {
	s := &stream{control: newControl(context.Background())}
	s.file = &fileReader{control: s.control, file: file, size: size}
	s.reader = opts.newReader(env, opts.String(), s.file, false)
	if err := s.reader.Start(); err != nil {
		return nil, err
	}
	return s, nil
}

func openPipe(opts SourceOptions, env connector.Env, in io.Reader) *stream {
	s := &stream{control: newControl(context.Background())}
	switch in.(type) {
	case *os.File, *fifoReader:
		s.piped = runtime.GOOS != "windows"
	}
	pipe := &pipeReader{control: s.control, in: in, name: streamName(opts.File, opts.Stream)}
	if pipe.name != "" { // A FIFO is opened anew.
		pipe.abandoned = env.Abandoned
	}
	s.reader = opts.newReader(env, opts.String(), pipe, true)
	return s
}

func openFIFO(opts SourceOptions, env connector.Env) (connector.Source, error) {
	if opts.Repeat.again(1) || opts.Follow {
		return nil, fmt.Errorf("%s is a pipe or a device, and follow and repeat need a regular file", opts)
	}
	fifo := &fifoReader{disk: env.FS, path: opts.File}
	s := openPipe(opts, env, fifo)
	s.release = fifo.close
	return s, nil
}

func (s *stream) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	s.ctx = ctx
	err := s.reader.Read(chunk, limit)
	chunk.Piped = s.piped
	if errors.Is(err, errStopped) {
		return io.EOF
	}
	if err == nil && s.file != nil && s.file.size > 0 {
		chunk.Done = min(float64(s.file.consumed(s.reader))/float64(s.file.size), 1)
	}
	return err
}

// Commit has nothing to do, as a stream has no marks.
func (*stream) Commit(context.Context, connector.Mark) error { return nil }

func (s *stream) Live() bool { return s.file == nil }

func (s *stream) Close() error {
	s.Stop()
	if s.release != nil {
		return s.release()
	}
	return nil
}

// pipeReader makes the reads of any io.Reader interruptible, by doing each on a
// goroutine. It reads only when asked, so that back-pressure reaches the writer.
type pipeReader struct {
	*control
	in        io.Reader
	name      string
	abandoned *connector.Abandoned
	buf       []byte
	// rest is the last read's result, less what was handed over.
	rest connector.Read
}

func (p *pipeReader) Read(into []byte) (int, error) {
	if len(p.rest.Data) == 0 && p.rest.Err == nil {
		p.rest = p.fetch()
	}
	n := copy(into, p.rest.Data)
	p.rest.Data = p.rest.Data[n:]
	if len(p.rest.Data) > 0 {
		return n, nil
	}
	return n, p.rest.Err
}

func (p *pipeReader) fetch() connector.Read {
	read := p.abandoned.Take(p.name)
	if read == nil {
		read = p.begin()
	}
	select {
	case result := <-read:
		if errors.Is(p.interrupted(), errStopped) {
			// Even at EOF: the same Ctrl-C ends the writer, perhaps in mid-line.
			result.Err = decode.ErrCut
		}
		return result
	case <-p.stopped:
		return connector.Read{Data: p.awaitLast(read), Err: decode.ErrCut}
	case <-p.ctx.Done():
		p.abandoned.Leave(p.name, read)
		return connector.Read{Err: p.ctx.Err()}
	}
}

func (p *pipeReader) begin() <-chan connector.Read {
	if p.buf == nil {
		p.buf = make([]byte, pipeBytes)
	}
	read := make(chan connector.Read, 1)
	go func() {
		n, err := p.in.Read(p.buf)
		read <- connector.Read{Data: p.buf[:n], Err: err}
	}()
	return read
}

// awaitLast gives the read in progress a moment to deliver what it has taken.
func (p *pipeReader) awaitLast(read <-chan connector.Read) []byte {
	// In steps, so that the reader gets its turn even if the process was frozen meanwhile.
	const steps = 4
	for range steps {
		select {
		case result := <-read:
			return result.Data
		case <-time.After(stopGrace / steps):
			runtime.Gosched()
		}
	}
	p.abandoned.Leave(p.name, read)
	return nil
}

// fifoReader opens its file at the first read, since opening a FIFO waits for a writer.
type fifoReader struct {
	disk            allow.FS
	path            string
	mu              sync.Mutex
	file            *os.File
	opening, closed bool
}

func (f *fifoReader) Read(p []byte) (int, error) {
	if f.file == nil {
		if err := f.open(); err != nil {
			return 0, err
		}
	}
	return f.file.Read(p)
}

func (f *fifoReader) open() error {
	f.mu.Lock()
	closed := f.closed
	f.opening = !closed
	f.mu.Unlock()
	if closed {
		return os.ErrClosed
	}
	file, err := f.disk.Open(f.path)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opening = false
	if err == nil && f.closed {
		return errors.Join(os.ErrClosed, file.Close())
	}
	f.file = file
	return err
}

func (f *fifoReader) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	f.closed = true
	if f.file != nil {
		return f.file.Close()
	}
	if f.opening {
		// A writer that comes and goes lets the open return.
		if writer, err := f.disk.OpenFile(f.path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			return writer.Close()
		}
	}
	return nil
}
