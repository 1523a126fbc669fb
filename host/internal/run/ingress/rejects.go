package ingress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

const (
	// readerPoll is how often a FIFO with no reader is tried again.
	readerPoll = 50 * time.Millisecond
	// closeTimeout bounds the wait for a write that cannot be interrupted, as on a network disk that is gone.
	closeTimeout = 3 * time.Second
)

// rejectsFile is the file of records set aside. Its jobs run one after another, and may block.
type rejectsFile struct {
	// finished is closed when the last job is, and cancel interrupts that job.
	finished chan struct{}
	cancel   context.CancelFunc

	// allowed is what the application may use. own is the file that the host has chosen for it, which is in no such place.
	allowed allow.FS
	own     string

	path string
	file atomic.Pointer[os.File] // nil until there is something to write
	size int64
	// base is the size that a named file had when it was named. What it held then is never cut.
	base int64
	// used says that size comes from this ingress's own work.
	used bool
	// shared says that other runs may have written a named file since the checkpoint. It is then not cut
	// at the start: present counts the lines that follow the mark, and those are not written again.
	shared  bool
	present map[[sha256.Size]byte]int
	// claim is set while the file is one that a successor would write too.
	claim *claim.Claim
}

// queue runs a job after the earlier ones, and answers with the file's state.
func (r *rejectsFile) queue(ctx context.Context, epoch uint64, answer func(flow.Event), job func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	earlier, finished := r.finished, make(chan struct{})
	r.finished = finished
	r.cancel = cancel
	go func() {
		defer close(finished)
		defer cancel()
		if earlier != nil {
			<-earlier
		}
		err := ctx.Err()
		if err == nil {
			err = job(ctx)
		}
		answer(flow.RejectsWritten{Epoch: epoch, Mark: saved.Rejects{Path: r.path, Size: r.size}, Err: err})
	}()
}

func (r *rejectsFile) interrupt() {
	if r.cancel != nil {
		r.cancel()
	}
}

func (r *rejectsFile) close() {
	if r.finished != nil {
		select {
		case <-r.finished:
		case <-time.After(closeTimeout):
			return
		}
	}
	r.closeFile()
}

func (r *rejectsFile) closeFile() {
	if file := r.file.Swap(nil); file != nil {
		_ = file.Close() // It has no buffer.
	}
}

// disk returns the way to the file.
func (r *rejectsFile) disk() allow.FS {
	if r.isOwn(r.path) {
		return allow.FS{}
	}
	return r.allowed
}

// isOwn also holds for the file of an earlier start, whose name has another time.
func (r *rejectsFile) isOwn(path string) bool { return filepath.Dir(path) == filepath.Dir(r.own) }

func (r *rejectsFile) device() bool { return deployment.IsDevice(r.path) }

// takeBack forgets what was written after a mark. A file that its user has removed or emptied starts again.
func (r *rejectsFile) takeBack(ctx context.Context, e flow.TakeBack) error {
	if e.Named != "" {
		if err := r.allowed.Check(e.Named); err != nil {
			return err
		}
	}
	if path := cmp.Or(e.Named, e.Mark.Path, r.path); path != r.path {
		r.closeFile()
		r.path = path
		r.base = sizeOf(r.disk(), path)
		r.used = false
		r.present = nil
		r.claim = nil
	}
	if e.Named != "" && r.claim == nil && !r.device() && e.Deployment.Moves() {
		if err := r.take(ctx, spec.Writer(e.Deployment, e.Epoch)); err != nil {
			return err
		}
	}
	want := r.base
	if e.Mark.Path == r.path {
		want = e.Mark.Size
	}
	unchanged := r.used && r.size == want
	mayHaveOthers := r.shared && !r.used && e.Named != ""
	r.used = true
	r.size = sizeOf(r.disk(), r.path)
	if r.size <= want || unchanged || e.Keep || r.device() {
		return nil
	}
	if mayHaveOthers {
		return r.notePresent(want)
	}
	r.size = want
	return r.cut()
}

// take keeps earlier ingresses from the file.
func (r *rejectsFile) take(ctx context.Context, writer claim.Writer) (err error) {
	r.closeFile()
	r.claim, err = claim.Take(r.disk(), claim.Beside(r.path), writer)
	if err == nil && sizeOf(r.disk(), r.path) > 0 {
		_, err = r.open(ctx)
	}
	return err
}

// cut drops all after size. It spares a file that a successor has put in the place of this one.
func (r *rejectsFile) cut() error {
	if file := r.file.Load(); r.claim != nil && file != nil && file.Truncate(r.size) == nil {
		return nil
	}
	if err := r.claim.Check(); err != nil {
		return err
	}
	return r.disk().Truncate(r.path, r.size)
}

// notePresent reads the lines from an offset on, and cuts off a last one that is torn.
func (r *rejectsFile) notePresent(from int64) error {
	file, err := r.disk().Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, from, r.size-from))
	r.present = map[[sha256.Size]byte]int{}
	for {
		line, err := lines.ReadBytes('\n')
		switch {
		case err == nil:
			r.present[sha256.Sum256(line)]++
		case !errors.Is(err, io.EOF):
			return err
		case len(line) == 0:
			return nil
		default:
			r.size -= int64(len(line))
			return r.cut()
		}
	}
}

// crossOff reports whether a line is in the file from before the start, and then forgets it.
func (r *rejectsFile) crossOff(line []byte) bool {
	if len(r.present) == 0 {
		return false
	}
	sum := sha256.Sum256(line)
	if r.present[sum] == 0 {
		return false
	}
	r.present[sum]--
	return true
}

// sizeOf returns 0 for what is not a regular file.
func sizeOf(disk allow.FS, path string) int64 {
	info, err := disk.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	return info.Size()
}

func (r *rejectsFile) write(ctx context.Context, rejections []status.Rejection) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, rejection := range rejections {
		start := lines.Len()
		if err := encoder.Encode(rejection); err != nil {
			return err
		}
		if r.crossOff(lines.Bytes()[start:]) {
			lines.Truncate(start)
		}
	}
	if r.path == "/dev/stderr" && !r.allowed.Confined() { // Opened again, a redirected stderr would write over these lines.
		_, err := os.Stderr.Write(lines.Bytes())
		return err
	}
	file, err := r.open(ctx)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Now()) }) // Only a pipe has deadlines.
	_, err = file.Write(lines.Bytes())
	if err == nil {
		r.size += int64(lines.Len())
	} else if !r.device() {
		_ = file.Truncate(r.size) // The write is repeated whole.
	}
	if !stop() {
		r.closeFile()
	}
	return err
}

// open waits for a FIFO to have a reader.
func (r *rejectsFile) open(ctx context.Context) (*os.File, error) {
	if err := r.claim.Check(); err != nil {
		return nil, err
	}
	listed, _ := r.disk().Stat(r.path)
	if file := r.file.Load(); file != nil {
		if held, _ := file.Stat(); r.device() || os.SameFile(held, listed) {
			return file, nil
		}
		r.closeFile() // Its user has removed or renamed it.
	}
	r.size = sizeOf(r.disk(), r.path)
	if err := r.disk().MkdirAll(filepath.Dir(r.path), 0o750); err != nil && listed == nil {
		return nil, err
	}
	flags, fifo := os.O_WRONLY|os.O_CREATE|os.O_APPEND, listed != nil && listed.Mode()&fs.ModeNamedPipe != 0
	if fifo {
		flags |= syscall.O_NONBLOCK
	} else if r.claim != nil {
		file, _, err := r.claim.Open(ctx, r.disk(), r.path, flags, 0o600)
		r.file.Store(file)
		r.size = sizeOf(r.disk(), r.path)
		return file, err
	}
	for {
		file, err := r.disk().OpenFile(r.path, flags, 0o600)
		if !fifo || !errors.Is(err, syscall.ENXIO) {
			r.file.Store(file)
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(readerPoll):
		}
	}
}

// sync may be called while a job runs.
func (r *rejectsFile) sync() error {
	file := r.file.Load()
	if file == nil {
		return nil
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = file.Sync()
	}
	if errors.Is(err, os.ErrClosed) {
		return nil // Another file has taken its place.
	}
	return err
}
