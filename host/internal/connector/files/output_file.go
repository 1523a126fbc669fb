package files

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

const resumeRemedy = "deploy again with the file put back or with another name for it, or start over with weir deploy --restart"

func (o SinkOptions) openOutput(ctx context.Context, env connector.Env, mark *sinkMark) (output, error) {
	name := streamName(o.File, o.Stream)
	if o.File == "/dev/stdout" && env.Outputs[standard] != nil {
		name = standard // opened again, a redirected stdout would be truncated
	}
	if name != "" {
		if env.Outputs[name] == nil {
			return nil, fmt.Errorf("this host has no %s to write", o)
		}
		return &streamOutput{name: o.String(), out: env.Outputs[name]}, nil
	}
	switch info, err := os.Stat(o.File); {
	case err == nil && info.IsDir():
		return nil, folderError(o.File)
	case err == nil && !info.Mode().IsRegular():
		return openDevice(ctx, o.File, info.Mode())
	case err != nil && mark != nil && mark.Size > 0:
		return nil, fmt.Errorf("cannot resume writing after the checkpoint's %d bytes: %w; %s", mark.Size, err, resumeRemedy)
	}
	return o.openRegular(ctx, env, mark)
}

// diskFile is what a sink needs of an *os.File.
type diskFile interface {
	io.WriteSeeker
	io.ReaderAt
	io.Closer
	Name() string
	Truncate(size int64) error
	Sync() error
}

// fileOutput is a regular file, which only ever holds whole writes.
type fileOutput struct {
	file    diskFile
	size    int64
	patient bool
	log     *slog.Logger
	// listed means that the file's entry in its folder is durable.
	listed bool
}

func (o SinkOptions) openRegular(ctx context.Context, env connector.Env, mark *sinkMark) (output, error) {
	if err := os.MkdirAll(filepath.Dir(o.File), 0o777); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", o, err)
	}
	file, err := os.OpenFile(o.File, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	f := &fileOutput{file: file, patient: env.Patient, log: env.Log}
	if err = lock(ctx, file); err == nil {
		f.size, err = file.Seek(0, io.SeekEnd)
	}
	switch {
	case err != nil:
	case mark != nil:
		err = f.rewind(*mark)
	case o.Append:
		err = f.prepareAppend(ctx, o.compressed())
	default:
		f.size, err = 0, file.Truncate(0)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

// lock keeps other sinks, in any process, from the file until it is closed.
func lock(ctx context.Context, file *os.File) error {
	var poll poller
	for deadline := time.Now().Add(lockPatience); lockedByAnother(file); {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is being written by another sink; give each its own file", file.Name())
		}
		if err := poll.wait(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func (f *fileOutput) rewind(mark sinkMark) error {
	if mark.Size < 0 || f.size < mark.Size {
		return fmt.Errorf("cannot resume writing %s: it has %d bytes, fewer than the %d at the checkpoint; %s",
			f.file.Name(), f.size, mark.Size, resumeRemedy)
	}
	f.size = mark.Size
	witness, err := f.witness()
	if err != nil {
		return err
	}
	if crc32.ChecksumIEEE(witness) != mark.Sum {
		return fmt.Errorf("cannot resume writing %s: it has changed since the checkpoint; %s", f.file.Name(), resumeRemedy)
	}
	return f.file.Truncate(f.size)
}

// prepareAppend makes sure that the first record starts a line.
func (f *fileOutput) prepareAppend(ctx context.Context, compressed bool) error {
	if f.size == 0 {
		return nil
	}
	magic := make([]byte, 2)
	if _, err := f.file.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if compressed != (string(magic) == "\x1f\x8b") {
		return fmt.Errorf("cannot append to %s: only one of the file and the sink is compressed with gzip", f.file.Name())
	}
	witness, err := f.witness()
	if err != nil || compressed || witness[len(witness)-1] == '\n' {
		return err
	}
	return f.write(ctx, []byte("\n"))
}

func (f *fileOutput) witness() ([]byte, error) {
	witness := make([]byte, min(f.size, witnessBytes))
	_, err := f.file.ReadAt(witness, f.size-int64(len(witness)))
	return witness, err
}

func (f *fileOutput) write(ctx context.Context, lines []byte) error {
	var poll poller
	for waited := false; ; waited = true {
		err := f.writeWhole(lines)
		if err == nil && waited {
			f.log.Info(fmt.Sprintf("%s has room again", f.file.Name()))
		}
		if !f.patient || !isDiskFull(err) {
			return err
		}
		if !waited {
			f.log.Warn(fmt.Sprintf("%v; waiting for room", err))
		}
		if cause := poll.wait(ctx, nil); cause != nil {
			return fmt.Errorf("%w; stopped waiting for room: %w", err, cause)
		}
	}
}

// writeWhole takes back a write that only partly succeeds.
func (f *fileOutput) writeWhole(lines []byte) error {
	// The end is looked up each time, as the file may be rotated by truncation.
	end, err := f.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err := f.file.Write(lines); err != nil {
		if torn := f.file.Truncate(end); torn != nil {
			return fmt.Errorf("%s; its last line may be torn: %s", err.Error(), torn.Error())
		}
		return err
	}
	f.size = end + int64(len(lines))
	return nil
}

func (f *fileOutput) sync() (mark sinkMark, err error) {
	if err = f.file.Sync(); err != nil {
		return mark, err
	}
	if !f.listed {
		f.listed = true
		if dir, err := os.Open(filepath.Dir(f.file.Name())); err == nil {
			_, _ = dir.Sync(), dir.Close() // not every system can sync a folder
		}
	}
	if f.size, err = f.file.Seek(0, io.SeekEnd); err != nil {
		return mark, err
	}
	witness, err := f.witness()
	return sinkMark{Size: f.size, Sum: crc32.ChecksumIEEE(witness)}, err
}

func (f *fileOutput) close() error { return f.file.Close() }
