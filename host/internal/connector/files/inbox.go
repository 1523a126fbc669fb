package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

// inbox follows files that are one record each. It reads a file once it is complete, and again only if its content changes.
type inbox struct {
	*control
	opts   SourceOptions
	env    connector.Env
	ledger *ledger
	// taken is the ledger's entries, and absent says since when some of their files have been missing.
	taken  map[string]takenFile
	absent map[string]time.Time
	// waiting has the files that are yet to be read, and due those of them to try before the next scan.
	waiting map[string]sighting
	due     []string
	scanAt  time.Time
}

// takenFile is a file as it was when it was read.
type takenFile struct {
	stamp
	Sum uint32 `json:"sum"`
	// Unreadable means that it was set aside unread. It is tried again.
	Unreadable bool `json:"unreadable,omitempty"`
}

// sighting says since when a file has been seen with one stamp.
type sighting struct {
	stamp
	since time.Time
}

// writers is what the system says of the programs that have a file open for writing.
type writers int

const (
	unknownWriters writers = iota
	noWriter
	someWriter
)

// unfinishedSuffixes end the names that programs give a file until they have written it.
var unfinishedSuffixes = []string{".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp"}

func openInbox(ctx context.Context, opts SourceOptions, env connector.Env, at startAt) (connector.Source, error) {
	if err := opts.checkFollowable(env); err != nil {
		return nil, err
	}
	ledger, err := openLedger(env.Dir, at.mark)
	if err != nil {
		return nil, err
	}
	in := &inbox{control: newControl(ctx), opts: opts, env: env, ledger: ledger, taken: map[string]takenFile{}, absent: map[string]time.Time{}}
	for path, entry := range ledger.all {
		var file takenFile
		if err := json.Unmarshal(entry, &file); err != nil {
			return nil, fmt.Errorf("the checkpoint's position is damaged: %w", err)
		}
		in.taken[string(path)] = file
	}
	return in, nil
}

func (in *inbox) Read(ctx context.Context, chunk *connector.Chunk, _ int) error {
	in.ctx = ctx
	err := in.read(chunk)
	if errors.Is(err, errStopped) {
		return io.EOF
	}
	if err == nil {
		chunk.Mark, err = in.ledger.complete(sourceMark{})
	}
	return err
}

func (in *inbox) read(chunk *connector.Chunk) error {
	for poll := new(poller); ; {
		err := in.interrupted()
		switch {
		case err != nil:
		case len(in.due) > 0:
			path := in.due[0]
			in.due = in.due[1:]
			if in.take(path, chunk) {
				return nil
			}
		case time.Now().Before(in.scanAt):
			err = poll.wait(in.ctx, in.stopped)
		default:
			err = in.scan()
		}
		if err != nil {
			return err
		}
	}
}

func (in *inbox) list() (paths []string, found map[string]stamp, err error) {
	paths, err = in.opts.Files(in.env.FS)
	if err != nil && !errors.Is(err, errNoMatch) && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	found = map[string]stamp{}
	for _, path := range paths {
		suffix := filepath.Ext(path)
		unfinished := slices.Contains(unfinishedSuffixes, strings.ToLower(suffix)) && !strings.HasSuffix(in.opts.File, suffix)
		if info, err := in.env.FS.Stat(path); err == nil && info.Mode().IsRegular() && !unfinished {
			found[path] = stampOf(info)
		}
	}
	return paths, found, nil
}

// scan finds the files that are new or changed, and makes due those that have been quiet.
func (in *inbox) scan() error {
	began := time.Now()
	paths, found, err := in.list()
	if err != nil {
		return err
	}
	now := time.Now()
	missing := in.missing(found, now)
	waiting := map[string]sighting{}
	for _, path := range paths {
		current, listed := found[path]
		if file, known := in.taken[path]; !listed || known && file.stamp == current && !file.Unreadable {
			delete(in.absent, path)
			continue
		}
		if _, wasAbsent := in.absent[path]; wasAbsent {
			in.forget(path) // This is another file, whatever it holds.
		}
		if old, renamed := missing[current]; renamed && in.taken[old].stamp == current {
			file := in.taken[old]
			file.ID = fileID{} // so that its content is compared: a new file may have been given a deleted one's stamp
			in.remember(path, file)
			in.forget(old)
		}
		seen := in.waiting[path]
		if seen.stamp != current {
			seen = sighting{current, now}
		}
		waiting[path] = seen
		if max(now.Sub(seen.since), now.Sub(time.Unix(0, current.Modified))) >= in.settle(defaultSettle) {
			in.due = append(in.due, path)
		}
	}
	in.waiting = waiting
	in.scanAt = time.Now().Add(max(scanEvery, scanShare*time.Since(began)))
	return nil
}

// missing returns the paths of the files that were read and are gone. It forgets those that have been gone for long.
func (in *inbox) missing(found map[string]stamp, now time.Time) map[stamp]string {
	missing := map[stamp]string{}
	for path, file := range in.taken {
		if _, listed := found[path]; listed {
			continue
		}
		in.absent[path] = cmp.Or(in.absent[path], now)
		if now.Sub(in.absent[path]) > forgetAfter {
			in.forget(path)
		} else {
			missing[file.stamp] = path
		}
	}
	return missing
}

func (in *inbox) settle(otherwise time.Duration) time.Duration {
	return cmp.Or(time.Duration(in.opts.Settle), otherwise)
}

// take fills the chunk from a file, unless that is incomplete or holds nothing new.
func (in *inbox) take(path string, chunk *connector.Chunk) bool {
	seen := in.waiting[path]
	read := connector.Chunk{Records: chunk.Records}
	complete, err := in.readComplete(path, seen, &read)
	file := takenFile{stamp: seen.stamp, Sum: crc32.ChecksumIEEE(read.Records)}
	switch {
	case err != nil && !errors.Is(err, errMoved) && time.Since(seen.since) >= in.settle(unsureSettle):
		file.Unreadable = true
		read.Place = connector.WholeFile(path)
		read.Rejected = []connector.Rejected{{Position: read.Place.First, Reason: fmt.Sprintf("%v; it will be read once that is mended", err)}}
	case !complete:
		return false
	}
	before, known := in.taken[path]
	if before != file {
		in.remember(path, file)
	}
	if known && before.Size == file.Size && before.Sum == file.Sum && before.Unreadable == file.Unreadable {
		return false
	}
	*chunk = read
	describeFile(chunk, in.env, path)
	return true
}

// readComplete reports false if the file may have more to come. The chunk is then of no use.
func (in *inbox) readComplete(path string, seen sighting, chunk *connector.Chunk) (bool, error) {
	file, err := openFile(in.env.FS, path, seen.ID)
	if err != nil {
		return false, err
	}
	defer file.Close()
	writers := writersOf(file)
	unsure := writers == unknownWriters || seen.Size == 0 // An empty file often holds the place of a download.
	if writers == someWriter || unsure && time.Since(seen.since) < in.settle(unsureSettle) {
		return false, nil
	}
	if err := in.opts.newReader(in.env, path, file, false).Read(chunk, 1); err != nil {
		return false, err
	}
	info, err := file.Stat()
	return err == nil && stampOf(info) == seen.stamp, err
}

func (in *inbox) remember(path string, file takenFile) {
	entry, _ := json.Marshal(file) // It holds only numbers.
	in.taken[path] = file
	in.ledger.set(storedPath(path), entry)
}

func (in *inbox) forget(path string) {
	delete(in.taken, path)
	delete(in.absent, path)
	in.ledger.delete(storedPath(path))
}

// Live is false, as the files keep what is not read yet.
func (*inbox) Live() bool { return false }

func (in *inbox) Commit(_ context.Context, mark connector.Mark) error {
	return forgetBefore(in.env.Dir, mark)
}

func (*inbox) Close() error { return nil }
