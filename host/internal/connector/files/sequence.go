package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/provenance"
)

// sequence reads regular files one after another.
type sequence struct {
	*control
	opts SourceOptions
	env  connector.Env
	// paths are in the order of this pass. The ledger has those that it has finished.
	paths  []string
	ledger *ledger
	// sizes has each file's size at first, total their sum, and finished that of the files before this one.
	sizes           map[string]int64
	total, finished int64

	pass, index int
	// fruitful means that this pass has yielded a record, and announced that a chunk has listed this file.
	fruitful, announced bool
	file                *fileReader
	reader              *decode.Reader
}

func openSequence(ctx context.Context, opts SourceOptions, env connector.Env, at startAt) (connector.Source, error) {
	paths, err := opts.Files(env.FS)
	if err != nil {
		return nil, err
	}
	s := &sequence{control: newControl(ctx), opts: opts, env: env, paths: paths, sizes: map[string]int64{}}
	for _, path := range paths {
		info, err := env.FS.Stat(path)
		if err != nil {
			return nil, err
		}
		s.sizes[path] = info.Size()
		s.total += info.Size()
	}
	s.ledger, err = openLedger(env.Dir, at.mark)
	if err != nil {
		return nil, err
	}
	switch {
	case at.old != nil:
		err = s.migrate(at.old)
	case at.mark != nil:
		err = s.resume(at.mark)
	default:
		err = s.start()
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

// resume goes on in the marked file, and then in all that are not finished, wherever they sort.
func (s *sequence) resume(mark *sourceMark) error {
	if mark.State == nil {
		return fmt.Errorf("cannot resume %s: the checkpoint's position is that of a followed file", s.opts)
	}
	if !slices.Contains(s.paths, string(mark.File)) {
		return fmt.Errorf("cannot resume %s: %s, which was being read, is not there any more", s.opts, mark.File)
	}
	var done, rest []string
	for _, path := range s.paths {
		if s.ledger.all[storedPath(path)] != nil {
			done = append(done, path)
			s.finished += s.sizes[path]
		} else if path != string(mark.File) {
			rest = append(rest, path)
		}
	}
	s.paths = slices.Concat(done, []string{string(mark.File)}, rest)
	s.index = len(done)
	s.pass = mark.Pass
	s.fruitful = true
	if err := s.openFile(s.env.Log); err != nil {
		return err
	}
	if err := s.reader.Resume(*mark.State); err != nil {
		return fmt.Errorf("cannot resume after line %d of %w", mark.State.Lines, err)
	}
	return nil
}

// migrate resumes at a mark of version 1, for which the files that sort earlier are the finished ones.
func (s *sequence) migrate(old *sourceMark1) error {
	mark := &sourceMark{File: storedPath(old.File), Pass: old.Pass, State: &old.State.State}
	for _, path := range s.paths {
		// Compared as runes, since that mark did not keep the bytes of a name that is not UTF-8.
		if !slices.Equal([]rune(path), []rune(old.File)) {
			s.ledger.set(storedPath(path), finishedFile)
			continue
		}
		state, err := migrateState(s.env.FS, old.State, path, s.opts.Options)
		if err != nil {
			return fmt.Errorf("cannot resume after line %d of %s: %w", old.State.Lines, path, err)
		}
		mark = &sourceMark{File: storedPath(path), Pass: old.Pass, State: &state}
		break
	}
	return s.resume(mark)
}

var finishedFile = json.RawMessage("true")

func (s *sequence) openFile(log *slog.Logger) error {
	file, err := s.env.FS.Open(s.paths[s.index])
	if err != nil {
		return err
	}
	env := s.env
	env.Log = log
	if s.pass > 0 {
		env.Log = nil // all was said in the first pass
	}
	s.file = &fileReader{control: s.control, file: file, size: s.sizes[file.Name()]}
	s.reader = s.opts.newReader(env, file.Name(), s.file, false)
	s.announced = false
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
	path, state := s.paths[s.index], s.reader.State()
	s.fruitful = s.fruitful || chunk.Count+chunk.Shed > 0
	chunk.Done = s.done()
	describeFile(chunk, s.env, path)
	if len(s.paths) > 1 {
		chunk.Input = path
		chunk.Inputs = s.announce()
	}
	chunk.Mark, err = s.ledger.complete(sourceMark{File: storedPath(path), Pass: s.pass, State: &state})
	return err
}

// announce lists the file at hand and the next, once for each file.
func (s *sequence) announce() []provenance.Input {
	if s.announced {
		return nil
	}
	s.announced = true
	inputs := []provenance.Input{{Name: s.paths[s.index]}}
	if next := s.index + 1; next < len(s.paths) || s.opts.Repeat.again(s.pass+1) {
		inputs = append(inputs, provenance.Input{Name: s.paths[next%len(s.paths)]})
	}
	return inputs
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
	s.ledger.set(storedPath(s.paths[s.index]), finishedFile)
	s.finished += s.sizes[s.paths[s.index]]
	s.index++
	if s.index == len(s.paths) {
		s.pass++
		if !s.opts.Repeat.again(s.pass) || !s.fruitful {
			return nil
		}
		slices.Sort(s.paths)
		s.ledger.reset()
		s.index = 0
		s.finished = 0
		s.fruitful = false
	}
	return s.openFile(s.env.Log)
}

func (s *sequence) done() float64 {
	if s.opts.Repeat == Forever || s.total == 0 {
		return 0
	}
	inPass := s.finished + min(s.file.consumed(s.reader), s.file.size)
	return (float64(s.pass) + float64(inPass)/float64(s.total)) / float64(max(s.opts.Repeat, 1))
}

func (*sequence) Live() bool { return false }

func (s *sequence) Commit(_ context.Context, mark connector.Mark) error {
	return forgetBefore(s.env.Dir, mark)
}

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
