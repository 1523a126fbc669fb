package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
)

// sequence reads regular files one after another.
type sequence struct {
	*control
	opts  SourceOptions
	env   connector.Env
	paths []string
	// starts holds the total size of the files before each one, and lastly of all.
	starts []int64

	pass, index int
	// fruitful means that this pass has yielded a record.
	fruitful bool
	file     *fileReader
	reader   *decode.Reader
}

func openSequence(ctx context.Context, opts SourceOptions, env connector.Env, mark *sourceMark) (connector.Source, error) {
	paths, err := opts.Files()
	if err != nil {
		return nil, err
	}
	s := &sequence{control: newControl(ctx), opts: opts, env: env, paths: paths, starts: []int64{0}}
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		s.starts = append(s.starts, s.starts[i]+info.Size())
	}
	if mark == nil {
		err = s.start()
	} else {
		err = s.resume(mark)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// start opens the first file, having checked that the next ones can be read too.
func (s *sequence) start() error {
	for s.index = 1; s.index < min(len(s.paths), probedFiles); s.index++ {
		if err := s.openFile(nil); err != nil {
			return err
		}
		if err := errors.Join(s.reader.Start(), s.Close()); err != nil {
			return err
		}
	}
	s.index = 0
	if err := s.openFile(s.env.Log); err != nil {
		return err
	}
	return s.reader.Start()
}

func (s *sequence) resume(mark *sourceMark) error {
	s.pass, s.fruitful = mark.Pass, true
	// Compared as runes, since JSON does not keep the bytes of a name that is not UTF-8.
	marked := []rune(mark.File)
	s.index = slices.IndexFunc(s.paths, func(path string) bool { return slices.Equal([]rune(path), marked) })
	if s.index < 0 {
		return fmt.Errorf("cannot resume %s: %s, which was being read, is not there any more", s.opts, mark.File)
	}
	if err := s.openFile(s.env.Log); err != nil {
		return err
	}
	if err := s.reader.Resume(mark.State); err != nil {
		return fmt.Errorf("cannot resume after line %d of %w", mark.State.Lines, err)
	}
	return nil
}

func (s *sequence) openFile(log *slog.Logger) error {
	file, err := os.Open(s.paths[s.index])
	if err != nil {
		return err
	}
	env := s.env
	if env.Log = log; s.pass > 0 {
		env.Log = nil // all was said in the first pass
	}
	s.file = &fileReader{control: s.control, file: file, size: s.starts[s.index+1] - s.starts[s.index]}
	s.reader = s.opts.newReader(env, file.Name(), s.file, false)
	return nil
}

func (s *sequence) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	s.ctx = ctx
	err := s.read(chunk, limit)
	if errors.Is(err, errStopped) {
		return io.EOF
	}
	if err != nil {
		return err
	}
	s.fruitful = s.fruitful || chunk.Count > 0
	chunk.Done = s.done()
	chunk.Mark, err = markAt(s.paths[s.index], s.pass, s.reader.State())
	return err
}

func (s *sequence) read(chunk *connector.Chunk, limit int) error {
	for s.file != nil {
		if err := s.interrupted(); err != nil {
			return err
		}
		if err := s.reader.Read(chunk, limit); !errors.Is(err, io.EOF) {
			return err
		}
		if err := s.nextFile(); err != nil {
			return err
		}
	}
	return io.EOF
}

// nextFile leaves no file open after the last one.
func (s *sequence) nextFile() error {
	if err := s.Close(); err != nil {
		return err
	}
	if s.index++; s.index == len(s.paths) {
		if s.pass++; !s.opts.Repeat.again(s.pass) || !s.fruitful {
			return nil
		}
		s.index, s.fruitful = 0, false
	}
	return s.openFile(s.env.Log)
}

func (s *sequence) done() float64 {
	total := s.starts[len(s.paths)]
	if s.opts.Repeat == Forever || total == 0 {
		return 0
	}
	inPass := min(s.starts[s.index]+s.file.consumed(s.reader), s.starts[s.index+1])
	return (float64(s.pass) + float64(inPass)/float64(total)) / float64(max(s.opts.Repeat, 1))
}

func (*sequence) Live() bool { return false }

func (s *sequence) Close() error {
	if s.file == nil {
		return nil
	}
	file := s.file.file
	s.file = nil
	return file.Close()
}

// fileReader reads a regular file to its end.
type fileReader struct {
	*control
	file *os.File
	// size is what the file's size was at first.
	size, read int64
}

func (f *fileReader) Read(p []byte) (int, error) {
	if err := f.interrupted(); err != nil {
		return 0, err
	}
	n, err := f.file.Read(p)
	f.read += int64(n)
	if errors.Is(err, io.EOF) {
		if info, statErr := f.file.Stat(); statErr == nil && info.Size() < f.size {
			return n, errors.New("the file was truncated while it was read; for a log, set follow: true")
		}
	}
	return n, err
}

// consumed estimates how many of the file's bytes the reader has turned into chunks.
func (f *fileReader) consumed(reader *decode.Reader) int64 {
	used := float64(reader.State().Offset)
	return int64(float64(f.read) * (used / max(used+float64(reader.Buffered()), 1)))
}
