package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
)

// follower reads a log as it grows, and each file that takes its place.
type follower struct {
	*control
	opts SourceOptions
	env  connector.Env
	// tail and reader are nil while the log does not exist.
	tail   *tail
	reader *decode.Reader
}

func openFollower(ctx context.Context, opts SourceOptions, env connector.Env, mark *sourceMark) (connector.Source, error) {
	if _, err := os.Stat(opts.File); err != nil && isPattern(opts.File) {
		return nil, fmt.Errorf("follow takes one file, not the pattern %s; to follow several, list each as a source", opts)
	}
	_, err := opts.Files()
	if _, noDir := os.Stat(filepath.Dir(opts.File)); errors.Is(err, fs.ErrNotExist) && noDir == nil {
		env.Log.Warn(fmt.Sprintf("%s does not exist; waiting for it", opts))
	} else if err != nil {
		return nil, err
	}
	f := &follower{control: newControl(ctx), opts: opts, env: env}
	if mark != nil {
		err = f.resume(mark.State)
	} else if err = f.openFile(opts.File); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// resume finds the file that was being read by its content, as it may have been rotated since.
func (f *follower) resume(state decode.State) error {
	paths := []string{f.opts.File}
	for _, old := range slices.Backward(rotated(f.opts.File)) {
		paths = append(paths, old.path)
	}
	for _, path := range paths {
		if found, err := f.resumeIn(path, state); found || err != nil {
			return err
		}
	}
	f.env.Log.Warn(fmt.Sprintf("%s was replaced while it was not followed, and no rotated copy is beside it; "+
		"whatever came after its line %d is lost, and the new file is read from its start", f.opts, state.Lines))
	return nil
}

func (f *follower) resumeIn(path string, state decode.State) (bool, error) {
	if err := f.openFile(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	f.tail.hasty = true
	err := f.reader.Resume(state)
	if f.tail.hasty = false; err == nil {
		return true, nil
	}
	if errors.Is(err, decode.ErrChanged) {
		return false, f.Close()
	}
	return false, errors.Join(err, f.Close())
}

func (f *follower) openFile(path string) error {
	file, err := os.Open(path)
	if err == nil {
		f.use(file)
	}
	return err
}

func (f *follower) use(file *os.File) {
	f.tail = &tail{control: f.control, file: file, path: f.opts.File}
	if info, err := file.Stat(); err == nil {
		f.tail.modified = info.ModTime()
	}
	f.reader = f.opts.newReader(f.env, f.opts.File, f.tail, true)
}

func (f *follower) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	f.ctx = ctx
	err := f.read(chunk, limit)
	if errors.Is(err, errStopped) {
		return io.EOF
	}
	if err == nil {
		chunk.Mark, err = markAt(f.opts.File, 0, f.reader.State())
	}
	return err
}

func (f *follower) read(chunk *connector.Chunk, limit int) error {
	var poll poller
	for {
		err := f.interrupted()
		switch {
		case err != nil:
		case f.tail == nil:
			if err = f.openFile(f.opts.File); errors.Is(err, fs.ErrNotExist) {
				err = poll.wait(f.ctx, f.stopped)
			}
		default:
			if err = f.reader.Read(chunk, limit); !errors.Is(err, io.EOF) {
				return err
			}
			err = f.moveOn()
		}
		if err != nil {
			return err
		}
	}
}

// moveOn goes to the file that came after the finished one. That is the log
// itself, unless it was rotated more than once meanwhile.
func (f *follower) moveOn() error {
	if f.tail.truncated {
		f.env.Log.Warn(fmt.Sprintf("%s was truncated; reading it from its start", f.opts))
		return f.Close()
	}
	finished, err := f.tail.file.Stat()
	if err != nil {
		return err
	}
	// The file stays open until the next one is, so that its identity is not reused.
	old := f.tail.file
	for poll := (poller{}); ; {
		next, err := openSuccessor(f.opts.File, finished, f.isCopy)
		if next != nil {
			f.use(next)
			return old.Close()
		}
		if err == nil {
			err = poll.wait(f.ctx, f.stopped)
		}
		if err != nil {
			return err
		}
	}
}

// isCopy reports whether a file starts with all that was read of the current one.
func (f *follower) isCopy(path string) bool {
	probe := follower{control: f.control, opts: f.opts}
	found, _ := probe.resumeIn(path, f.reader.State()) // what cannot be read is no copy
	return probe.Close() == nil && found
}

// Live is false, as the file keeps what is not read yet.
func (*follower) Live() bool { return false }

func (f *follower) Close() error {
	if f.tail == nil {
		return nil
	}
	file := f.tail.file
	f.tail, f.reader = nil, nil
	return file.Close()
}
