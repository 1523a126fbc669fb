//go:build unix

package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
)

// fullDisk fails so many writes half-way.
type fullDisk struct {
	diskFile
	failures int
	// waiting is called before each write that follows a failure.
	waiting func()
	failed  bool
}

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.failed {
		d.waiting()
	}
	if d.failures == 0 {
		return d.diskFile.Write(p)
	}
	d.failures, d.failed = d.failures-1, true
	n, _ := d.diskFile.Write(p[:len(p)/2])
	return n, &os.PathError{Op: "write", Path: "out", Err: unix.ENOSPC}
}

func TestFullDisk(t *testing.T) {
	for _, patient := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "out")
		s := startWriting(t, SinkOptions{File: path}, connector.Env{Patient: patient}, nil)
		send(t, s, "one")
		out := s.(*sink).out.(*fileOutput)
		disk := &fullDisk{diskFile: out.file, failures: 3, waiting: func() { wantFile(t, path, "one\n") }}
		out.file = disk
		_, err := s.Write(t.Context(), pack("a long line"))
		err = errors.Join(err, s.Flush(t.Context()))
		if !patient {
			wantError(t, err, "no space left")
			wantFile(t, path, "one\n")
			continue
		}
		if must(t, err); disk.failures != 0 {
			t.Fatalf("%d failures did not happen", disk.failures)
		}
		wantFile(t, path, "one\na long line\n")
	}
}

func TestDevNull(t *testing.T) {
	first := startWriting(t, SinkOptions{File: os.DevNull}, connector.Env{}, nil)
	send(t, first, "a")
	send(t, startWriting(t, SinkOptions{File: os.DevNull}, connector.Env{}, syncMark(t, first)), "b")
	source := SourceOptions{File: os.DevNull}
	if wantList(t, startReading(t, source, connector.Env{}, nil).rest()); source.Reads(allow.FS{}, os.DevNull) {
		t.Fatal("writing to the null device would harm no input")
	}
}

func makeFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, unix.Mkfifo(path, 0o600))
	return path
}

func TestFIFOFromSinkToSource(t *testing.T) {
	path := makeFIFO(t)
	s := startWriting(t, SinkOptions{File: path}, connector.Env{}, nil)
	r := startReading(t, SourceOptions{File: path}, connector.Env{}, nil)
	long := strings.Repeat("x", 4*pipeBytes)
	written := make(chan error, 1)
	go func() {
		_, writeErr := s.Write(t.Context(), pack("a", long))
		_, syncErr := s.Sync(t.Context())
		written <- errors.Join(writeErr, syncErr, s.Close())
	}()
	got := r.rest()
	must(t, <-written)
	if wantList(t, got, "a", long); !r.Live() {
		t.Fatal("a FIFO is live")
	}
}

func TestFIFOWithNobodyAtTheOtherEnd(t *testing.T) {
	r := startReading(t, SourceOptions{File: makeFIFO(t)}, connector.Env{}, nil)
	go r.Stop()
	wantList(t, r.rest())

	s := startWriting(t, SinkOptions{File: makeFIFO(t)}, connector.Env{}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	_, err := s.Write(ctx, pack("a"))
	wantError(t, errors.Join(err, s.Flush(ctx)), "nothing reads from")
}
