package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/filelock"
)

// streamOutput is a writer that cannot take anything back.
type streamOutput struct {
	name string
	out  io.Writer
	// used says that it was written to, by this sink or before its mark.
	used bool
}

// write does not wait for a stuck reader beyond ctx.
func (s *streamOutput) write(ctx context.Context, lines []byte) error {
	s.used = true
	done := make(chan error, 1)
	go func() {
		_, err := s.out.Write(lines)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", s.name, err)
	}
	return nil
}

func (s *streamOutput) empty(context.Context) (bool, error)  { return !s.used, nil }
func (*streamOutput) sync(context.Context) (sinkMark, error) { return sinkMark{}, nil }
func (*streamOutput) close() error                           { return nil }

// deviceOutput is a FIFO or a device such as /dev/null.
type deviceOutput struct {
	streamOutput
	disk   allow.FS
	fifo   bool
	faults *connector.Faults
	// file is nil until a FIFO has a reader.
	file *os.File
}

func openDevice(ctx context.Context, disk allow.FS, path string, mode fs.FileMode, used bool, faults *connector.Faults) (output, error) {
	d := &deviceOutput{disk: disk, streamOutput: streamOutput{name: path, used: used}, fifo: mode&fs.ModeNamedPipe != 0, faults: faults}
	if err := d.connect(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// connect opens the file, unless it is a FIFO that nobody reads yet.
func (d *deviceOutput) connect(ctx context.Context) error {
	file, err := d.disk.OpenFile(d.name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if d.fifo && errors.Is(err, syscall.ENXIO) {
		return nil
	}
	if err != nil {
		return err
	}
	if d.fifo {
		if err := explainLock(file.Name(), filelock.Lock(ctx, file)); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	d.file = file
	d.out = patientWriter{file}
	return nil
}

func (d *deviceOutput) write(ctx context.Context, lines []byte) error {
	for poll := (poller{}); d.file == nil; {
		d.faults.Set("reader", "nothing reads from the FIFO")
		if err := poll.wait(ctx, nil); err != nil {
			return fmt.Errorf("nothing reads from %s: %w", d.name, err)
		}
		if err := d.connect(ctx); err != nil {
			return err
		}
	}
	d.faults.Set("reader", "")
	return d.streamOutput.write(ctx, lines)
}

func (d *deviceOutput) close() error {
	if d.file == nil {
		// A reader that is waiting for a writer gets to see the end.
		if err := d.connect(context.Background()); err != nil || d.file == nil {
			return err
		}
	}
	return d.file.Close()
}

// patientWriter waits for room itself where Go's poller does not, as for FIFOs on macOS.
type patientWriter struct{ file *os.File }

func (w patientWriter) Write(p []byte) (written int, err error) {
	for {
		n, err := w.file.Write(p[written:])
		written += n
		if !errors.Is(err, syscall.EAGAIN) {
			return written, err
		}
		time.Sleep(minPoll)
	}
}
