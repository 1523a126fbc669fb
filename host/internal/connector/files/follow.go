package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
)

// follower reads logs as they grow: one path, or all that a pattern matches. It takes turns
// among them, and reads each one's files oldest first. scan.go finds and recognises the
// files, and logfile.go reads them.
type follower struct {
	*control
	opts SourceOptions
	env  connector.Env
	// pattern is nil if one path is followed.
	pattern *pattern
	ledger  *ledger
	// logs are in order of name, and turn is the index of the next to read.
	logs []*followedLog
	turn int
	// serial numbers the files as they are found, and opened counts those that are open.
	serial, opened int
	// starting means that the rotated files that are found were there before following began.
	starting bool
	// The last scan ended at scanned, having taken lastScan. The next is due at scanAt, and may take scanCost.
	scanned, scanAt    time.Time
	lastScan, scanCost time.Duration
	// crowdedUntil is when to look again for an open file that could make room for another.
	crowdedUntil time.Time

	// What the next chunk must tell, even if it has no records:
	newMark, newInputs bool
	lost               int64

	paused sync.Map
	// unpaused ends a wait.
	unpaused chan struct{}
}

// followedLog is a path, with the files that are or were at it.
type followedLog struct {
	name string
	// files are oldest first.
	files []*logFile
	// listed means that the last scan found a file of it.
	listed   bool
	caughtUp bool
	// wereEmpty has the files that were seen empty at the path. A writer may yet start on one that was rotated.
	wereEmpty []fileID
}

func openFollower(ctx context.Context, opts SourceOptions, env connector.Env, at startAt) (connector.Source, error) {
	opts.File = filepath.Clean(opts.File)
	f := &follower{control: newControl(ctx), opts: opts, env: env, unpaused: make(chan struct{}, 1)}
	f.starting = at.mark == nil
	f.newMark = f.starting
	f.newInputs = true
	if _, err := env.FS.Stat(opts.File); err != nil && isPattern(env.FS, opts.File) {
		f.pattern = new(splitPattern(env.FS, opts.File))
	}
	err := opts.checkFollowable(env)
	if err != nil {
		return nil, err
	}
	f.ledger, err = openLedger(env.Dir, at.mark)
	if err != nil {
		return nil, err
	}
	if at.old != nil {
		err = f.migrate(at.old.State)
	} else {
		err = f.restore()
	}
	if err == nil {
		err = f.scan()
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// checkFollowable reports what is wrong with the source's path, unless that is only that its files are yet to come.
func (o SourceOptions) checkFollowable(env connector.Env) error {
	_, err := o.Files(env.FS)
	_, noFolder := env.FS.Stat(filepath.Dir(o.File))
	if errors.Is(err, errNoMatch) || errors.Is(err, fs.ErrNotExist) && noFolder == nil {
		env.Log.Warn(fmt.Sprintf("%s does not exist; waiting for it", o))
		return nil
	}
	return err
}

// restore takes the files from the ledger.
func (f *follower) restore() error {
	for _, key := range slices.Sorted(maps.Keys(f.ledger.all)) {
		if name, found := strings.CutPrefix(string(key), wereEmptyPrefix); found {
			if err := json.Unmarshal(f.ledger.all[key], &f.log(name).wereEmpty); err != nil {
				return fmt.Errorf("the checkpoint's position is damaged: %w", err)
			}
			continue
		}
		file := &logFile{key: key}
		if err := json.Unmarshal(f.ledger.all[key], &file.position); err != nil {
			return fmt.Errorf("the checkpoint's position is damaged: %w", err)
		}
		if _, err := fmt.Sscanf(string(key), serialFormat, &f.serial); err != nil {
			return fmt.Errorf("the checkpoint's position is not that of a followed file: %w", err)
		}
		log := f.log(string(file.Log))
		log.files = append(log.files, file)
	}
	return nil
}

const (
	// wereEmptyPrefix and a log's name are the ledger's key for its wereEmpty, of which it keeps the last maxWereEmpty.
	wereEmptyPrefix = "empty "
	maxWereEmpty    = 16
)

func (f *follower) setWereEmpty(log *followedLog, ids []fileID) {
	if len(ids)+len(log.wereEmpty) == 0 {
		return
	}
	log.wereEmpty = ids[max(0, len(ids)-maxWereEmpty):]
	f.newMark = true
	if key := storedPath(wereEmptyPrefix + log.name); len(ids) == 0 {
		f.ledger.delete(key)
	} else {
		value, _ := json.Marshal(log.wereEmpty) // They are numbers.
		f.ledger.set(key, value)
	}
}

// log returns the log of a name, which it adds if it is new.
func (f *follower) log(name string) *followedLog {
	i, found := slices.BinarySearchFunc(f.logs, name, func(log *followedLog, name string) int { return strings.Compare(log.name, name) })
	if !found {
		f.logs = slices.Insert(f.logs, i, &followedLog{name: name})
		f.newInputs = true
	}
	return f.logs[i]
}

func (f *follower) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	f.ctx = ctx
	err := f.read(chunk, limit)
	if errors.Is(err, errStopped) {
		return io.EOF
	}
	if err != nil {
		return err
	}
	if f.newInputs && f.pattern != nil {
		chunk.Inputs = make([]provenance.Input, len(f.logs))
		for i, log := range f.logs {
			chunk.Inputs[i] = provenance.Input{Name: log.name, CaughtUp: log.caughtUp}
		}
	}
	chunk.Lost = f.lost
	f.lost = 0
	f.newMark = false
	f.newInputs = false
	chunk.Mark, err = f.ledger.complete(sourceMark{})
	return err
}

func (f *follower) read(chunk *connector.Chunk, limit int) error {
	for poll := (poller{woken: f.unpaused}); ; {
		if err := f.interrupted(); err != nil {
			return err
		}
		if !time.Now().Before(f.scanAt) {
			if err := f.scan(); err != nil {
				return err
			}
		}
		if filled, err := f.readNext(chunk, limit); filled || err != nil {
			return err
		}
		if f.newMark || f.newInputs && f.pattern != nil {
			return nil
		}
		if err := poll.wait(f.ctx, f.stopped); err != nil {
			return err
		}
	}
}

// readNext fills the chunk from the next log that has something.
func (f *follower) readNext(chunk *connector.Chunk, limit int) (filled bool, err error) {
	now := time.Now()
	for range f.logs {
		log := f.logs[f.turn%len(f.logs)]
		f.turn = f.turn%len(f.logs) + 1
		result, err := f.readLog(log, chunk, limit, now)
		if err != nil {
			return false, err
		}
		caughtUp := result == nothingNew || result == gotRecords && !slices.ContainsFunc(log.files, (*logFile).hasMore)
		f.newInputs = f.newInputs || caughtUp != log.caughtUp
		log.caughtUp = caughtUp
		if result == gotRecords {
			if f.pattern != nil {
				chunk.Input = log.name
			}
			describeFile(chunk, f.env, log.name)
			return true, nil
		}
	}
	return false, nil
}

// readLog reads from the oldest file that has something.
func (f *follower) readLog(log *followedLog, chunk *connector.Chunk, limit int, now time.Time) (readOutcome, error) {
	for _, file := range log.files {
		if !file.isDue(now) {
			if file.last == heldUp && file.tail != nil {
				return heldUp, nil
			}
			continue
		}
		if _, paused := f.paused.Load(log.name); paused {
			if file.hasMore() || file.tail.hasGrown() {
				return heldUp, nil
			}
			continue
		}
		result, err := f.readFile(log, file, chunk, limit, now)
		file.last = result
		if result != nothingNew || err != nil {
			return result, err
		}
	}
	return nothingNew, nil
}

// Pause holds back one of a pattern's logs, or lets it go on. It may be called during a Read.
func (f *follower) Pause(input string, paused bool) {
	if paused {
		f.paused.Store(input, true)
		return
	}
	f.paused.Delete(input)
	select {
	case f.unpaused <- struct{}{}:
	default:
	}
}

// Live is false, as the files keep what is not read yet.
func (*follower) Live() bool { return false }

func (f *follower) Commit(_ context.Context, mark connector.Mark) error {
	return forgetBefore(f.env.Dir, mark)
}

func (f *follower) Close() error {
	for _, log := range f.logs {
		for _, file := range log.files {
			f.park(file)
		}
	}
	return nil
}
