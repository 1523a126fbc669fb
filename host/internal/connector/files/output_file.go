package files

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/filelock"
)

func (o SinkOptions) openOutput(ctx context.Context, env connector.Env, mark *sinkMark) (output, error) {
	name := streamName(o.File, o.Stream)
	if o.File == "/dev/stdout" && env.Outputs[standard] != nil {
		name = standard // opened again, a redirected stdout would be truncated
	}
	used := mark != nil && len(mark.Columns) > 0
	if name != "" {
		if env.Outputs[name] == nil {
			return nil, noStream(env, o, "write")
		}
		return &streamOutput{name: o.String(), out: env.Outputs[name], used: used}, nil
	}
	switch info, err := env.FS.Stat(o.File); {
	case errors.Is(err, allow.ErrOutside):
		return nil, err
	case o.File == "/dev/stderr":
		return &streamOutput{name: o.File, out: os.Stderr, used: used}, nil
	case err == nil && info.IsDir():
		return nil, folderError(o.File)
	case err == nil && !info.Mode().IsRegular():
		return openDevice(ctx, env.FS, o.File, info.Mode(), used, env.Faults)
	}
	// The shell that opened a descriptor has emptied its file, if that was wanted.
	o.Append = o.Append || strings.HasPrefix(o.File, "/dev/fd/")
	return o.openRegular(ctx, env, mark)
}

// diskFile is what a sink needs of an *os.File.
type diskFile interface {
	io.WriteSeeker
	io.ReaderAt
	io.Closer
	Sync() error
	Truncate(size int64) error
}

// fileOutput is the regular file that a path names. Others may append to it, and rotate it.
type fileOutput struct {
	disk        allow.FS
	path        string
	compression compression
	patient     bool
	log         *slog.Logger
	claim       *claim.Claim
	faults      *connector.Faults
	// earlier is the output that path, a draft, is to replace.
	earlier diskFile
	// unfinished says that the file is of no use without all its lines, so it may not be rotated.
	unfinished bool
	unlisten   func()

	// mu lets the host reopen the file between two writes.
	mu   sync.Mutex
	file diskFile
	info fs.FileInfo
	// size is the file's, when it was last seen.
	size    int64
	journal journal
	// listed means that the file's entry in its folder is durable.
	listed bool
}

func (f *fileOutput) open(ctx context.Context) error {
	file, seized, err := f.claim.Open(ctx, f.disk, f.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return explainLock(f.path, err)
	}
	if seized {
		f.journal.discard() // The earlier writer may still add to it.
	}
	f.info, err = file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.file = file
	f.listed = false
	f.size = f.info.Size()
	f.journal.begin(f.size)
	return nil
}

// explainLock words the failure of a lock, which keeps other sinks, in any process, from a file until it is closed.
func explainLock(path string, err error) error {
	if errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("%s is being written by another sink; give each its own file", path)
	}
	return err
}

// look notices what others did since the last write: they may have appended, emptied the file, or taken it away.
func (f *fileOutput) look(ctx context.Context) error {
	if err := f.claim.Check(); err != nil {
		return err
	}
	info, err := f.disk.Stat(f.path)
	switch {
	case f.file != nil && err == nil && os.SameFile(info, f.info):
		f.journal.resize(f.size, info.Size())
		f.size = info.Size()
		return nil
	case f.earlier != nil || f.unfinished:
		return fmt.Errorf("%s was taken away before it was whole", f.path)
	case f.file != nil:
		// What went to the old file has to be as durable as the next mark says.
		if err := errors.Join(f.file.Sync(), f.closeFile()); err != nil {
			return err
		}
		f.log.Info(fmt.Sprintf("%s was rotated or deleted, and is opened anew", f.path))
	}
	if err := f.open(ctx); err != nil {
		return err
	}
	return f.goOn(ctx)
}

// reopen leaves any error to the next write, which looks again.
func (f *fileOutput) reopen() {
	if f.mu.TryLock() {
		defer f.mu.Unlock()
		if f.file != nil {
			_ = f.look(context.Background())
		}
	}
}

func (f *fileOutput) empty(ctx context.Context) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.look(ctx)
	return f.size == 0, err
}

func (f *fileOutput) write(ctx context.Context, lines []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.append(ctx, lines)
}

func (f *fileOutput) append(ctx context.Context, lines []byte) error {
	again := false
	return untilRoom(ctx, f.patient, f.log, f.faults, func() error {
		if again {
			if err := f.look(ctx); err != nil {
				return err
			}
		}
		again = true
		return f.writeWhole(lines)
	})
}

// untilRoom makes a write, and if patient repeats it for as long as the disk is full.
func untilRoom(ctx context.Context, patient bool, log *slog.Logger, faults *connector.Faults, write func() error) error {
	defer faults.Set("disk", "")
	var poll poller
	for waited := false; ; waited = true {
		err := write()
		if err == nil && waited {
			log.Info("the disk has room again")
		}
		if !patient || !isDiskFull(err) {
			return err
		}
		if !waited {
			log.Warn(fmt.Sprintf("%v; waiting for room", err))
			faults.Set("disk", "the disk is full")
		}
		if cause := poll.wait(ctx, nil); cause != nil {
			return fmt.Errorf("%w; stopped waiting for room: %w", err, cause)
		}
	}
}

// writeWhole takes back a write that only partly succeeds.
func (f *fileOutput) writeWhole(lines []byte) error {
	f.journal.intend(f.size, lines)
	n, failure := f.file.Write(lines)
	if n == 0 {
		return failure
	}
	end, err := f.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if start := end - int64(n); start != f.size { // Another program came first.
		f.journal.resize(f.size, start)
		f.journal.intend(start, lines)
		f.size = start
	}
	if failure == nil {
		f.size = end
	} else if torn := f.truncate(f.size); torn != nil {
		return fmt.Errorf("%s; its last line may be torn: %s", failure.Error(), torn.Error())
	}
	return failure
}

// cut drops all after size.
func (f *fileOutput) cut(size int64) error {
	f.size = size
	f.journal.begin(size)
	return f.truncate(size)
}

// sum returns the CRC-32 of a part of the file, and whether the file has all of it.
func (f *fileOutput) sum(part span) (uint32, bool) {
	hash := crc32.NewIEEE()
	n, err := io.Copy(hash, part.of(f.file))
	return hash.Sum32(), err == nil && n == part.End-part.Start
}

// witness is the part of a file that tells whether it is still the one that had this size.
func witness(size int64) span { return span{max(0, size-witnessBytes), size} }

func (f *fileOutput) endsLine() bool {
	last := []byte{'\n'}
	_, _ = f.file.ReadAt(last, f.size-1) // An empty file does.
	return last[0] == '\n'
}

func (f *fileOutput) sync(ctx context.Context) (sinkMark, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.look(ctx); err != nil {
		return sinkMark{}, err
	}
	if err := f.file.Sync(); err != nil {
		return sinkMark{}, err
	}
	if !f.listed {
		f.listed = true
		f.disk.SyncDir(filepath.Dir(f.path))
	}
	f.journal.marked(f.size)
	sum, _ := f.sum(witness(f.size)) // If it has just been emptied, the mark fits no file, which is true.
	return sinkMark{Size: f.size, Sum: sum, Draft: f.earlier != nil}, nil
}

func (f *fileOutput) closeFile() error {
	file := f.file
	f.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

func (f *fileOutput) close() error {
	if f.unlisten != nil {
		f.unlisten()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.journal.close()
	if f.earlier != nil {
		_ = f.earlier.Close() // It was only locked.
	}
	return f.closeFile()
}
