package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// position is what is stored of a followed file.
type position struct {
	Log  storedPath `json:"log"`
	Path storedPath `json:"path"`
	// stamp is the file's as it was last found. Its ID is zero once the content has left that file.
	stamp
	Head fingerprint `json:"head"`
	// State is nil until a chunk has been read.
	State *decode.State `json:"state,omitempty"`
	// Unread means that it is known to hold more than has been read.
	Unread bool `json:"unread,omitempty"`
	// Rotated means that it is no longer at the log's path.
	Rotated bool `json:"rotated,omitempty"`
	// Ignored means that it was rotated before following began, came from no rotation, or cannot be read.
	Ignored bool `json:"ignored,omitempty"`
	// Gone means that it is no more, and is remembered for the layout that the next file inherits.
	Gone bool `json:"gone,omitempty"`
}

// logFile is a file of a log. One that is quiet may be parked: closed, and watched only by scans.
type logFile struct {
	key storedPath
	position
	// These are set while it is open. The reader is nil if it could not pause.
	tail   *tail
	reader *decode.Reader
	head   []byte
	// active is when it last had something new, and lookAt when it is next read.
	active, lookAt time.Time
	// last is what came of the last look.
	last readOutcome
}

// readOutcome is what came of a look at a file or a log.
type readOutcome uint8

const (
	nothingNew readOutcome = iota
	gotRecords
	// heldUp means that there may be more, but not now.
	heldUp
)

func (file *logFile) hasMore() bool { return file.Unread && !file.Ignored && !file.Gone }

// isDraining reports whether the file was truncated, and its reader has yet to come to that.
func (file *logFile) isDraining() bool {
	return file.tail != nil && file.ID != fileID{} && file.tail.isTruncated()
}

func (file *logFile) isDue(now time.Time) bool {
	return (file.tail != nil || file.hasMore()) && !now.Before(file.lookAt)
}

// save puts a file's position in the ledger.
func (f *follower) save(file *logFile) {
	value, _ := json.Marshal(file.position) // it holds nothing that JSON cannot
	f.ledger.set(file.key, value)
}

// readFile fills the chunk, if the file has something.
func (f *follower) readFile(log *followedLog, file *logFile, chunk *connector.Chunk, limit int, now time.Time) (readOutcome, error) {
	before := file.offset()
	err := f.prepare(log, file)
	if err == nil {
		err = file.reader.Read(chunk, limit)
	}
	if file.offset() != before {
		file.active = now
	}
	switch {
	case err == nil:
		file.State = new(file.reader.State())
		left := file.tail.offset - file.State.Offset // which means nothing if the file is converted, and is then seldom so small
		file.Unread = !file.tail.atEnd || left < 0 || left > int64(len("\n"))
		f.save(file)
		return gotRecords, nil
	case errors.Is(err, decode.ErrReopen):
		file.reader = nil
		return f.rest(log, file, chunk, limit, now)
	case errors.Is(err, decode.ErrIdle):
		return f.rest(log, file, chunk, limit, now)
	case errors.Is(err, io.EOF), errors.Is(err, decode.ErrShorter) && file.Rotated: // as a copy is, if the writer went on
		f.park(file)
		f.setUnread(file, false)
		return nothingNew, nil
	case errors.Is(err, decode.ErrChanged):
		f.env.Log.Warn(fmt.Sprintf("%s has changed before its line %d; reading it from its start", file.Path, file.State.Lines+1))
		f.park(file)
		file.State = nil
		return heldUp, nil
	case errors.Is(err, errMoved), errors.Is(err, errTooManyOpen):
		return heldUp, nil
	case f.interrupted() != nil || f.pattern == nil && !file.Rotated || isPathError(err):
		f.park(file)
		return nothingNew, err
	}
	// One file that is no text must not end the following of the others.
	f.park(file)
	file.Ignored = true
	f.save(file)
	chunk.Place = connector.Place{Name: log.name, Unit: "line", First: 1}
	chunk.Rejected = []connector.Rejected{{Position: 1, Reason: fmt.Sprintf("the rest of %s is not read: %v", file.Path, err)}}
	return gotRecords, nil
}

func isPathError(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}

func (file *logFile) offset() int64 {
	if file.tail == nil {
		return -1
	}
	return file.tail.offset
}

// prepare gives a file a reader at its state.
func (f *follower) prepare(log *followedLog, file *logFile) error {
	switch {
	case file.tail == nil:
		if err := f.unpark(file); err != nil {
			return err
		}
	case file.reader != nil:
		return nil
	case !file.tail.hasGrown() && errors.Is(file.tail.end, decode.ErrIdle):
		return decode.ErrReopen
	}
	file.tail.rewind()
	in := f.opts.input(f.env, log.name, file.tail, true)
	for _, earlier := range log.files[:slices.Index(log.files, file)] {
		in.Before = cmp.Or(earlier.State, in.Before)
	}
	file.reader = decode.NewReader(in, f.opts.Options)
	if file.State == nil {
		return nil
	}
	return file.reader.Resume(*file.State)
}

// rest deals with an open file that has no record at present.
func (f *follower) rest(log *followedLog, file *logFile, chunk *connector.Chunk, limit int, now time.Time) (readOutcome, error) {
	quiet := now.Sub(file.active)
	file.lookAt = now.Add(min(quiet/2, maxPoll))
	if file.tail.offset == file.Size {
		quiet = max(quiet, now.Sub(time.Unix(0, file.Modified)))
	}
	unended := file.reader == nil || file.reader.Buffered() > 0
	switch superseded := file.Rotated && file != log.files[len(log.files)-1]; {
	case file.tail.truncated:
		file.ID = fileID{}
		f.hurryScan()
		return heldUp, nil
	case unended && superseded && quiet < rotatedGrace:
		return heldUp, nil
	case unended && (superseded || file.Rotated && quiet > linger || f.isDelivered(file, quiet)):
		file.tail.end = io.EOF
		return f.readFile(log, file, chunk, limit, now)
	case file.Rotated && quiet > linger:
		f.park(file)
	case !file.Rotated && f.pattern == nil && !isAt(f.env.FS, log.name, file.ID):
		f.hurryScan()
	}
	f.setUnread(file, unended)
	return nothingNew, nil
}

// isDelivered reports whether a pattern's file, whose last line has no end, was put there whole.
// A writer that buffers stops in mid-line only at the end of a block.
func (f *follower) isDelivered(file *logFile, quiet time.Duration) bool {
	return f.pattern != nil && quiet > deliveredAfter && file.tail.offset%writerBlock != 0
}

func isAt(disk allow.FS, path string, id fileID) bool {
	info, err := disk.Stat(path)
	return err == nil && idOf(info) == id
}

func (f *follower) setUnread(file *logFile, unread bool) {
	if file.Unread != unread {
		file.Unread = unread
		f.newMark = f.newMark || !unread
		f.save(file)
	}
}

var errTooManyOpen = errors.New("as many files are being read as may be")

// unpark opens a file, in place of the quietest if too many are open.
func (f *follower) unpark(file *logFile) error {
	if f.opened >= maxOpenFiles && !f.parkQuietest() {
		return errTooManyOpen
	}
	opened, err := openFile(f.env.FS, string(file.Path), file.ID)
	if err != nil {
		f.hurryScan()
		return err
	}
	head, err := readHead(f.env.FS, listed{path: string(file.Path), stamp: file.stamp})
	if err != nil || !file.Head.starts(head) {
		f.hurryScan()
		return errors.Join(cmp.Or(err, errMoved), opened.Close())
	}
	file.tail = newTail(f.control, opened)
	file.head = head
	f.opened++
	return nil
}

func (f *follower) parkQuietest() bool {
	if time.Now().Before(f.crowdedUntil) {
		return false
	}
	var quietest *logFile
	for _, log := range f.logs {
		_, paused := f.paused.Load(log.name)
		for _, file := range log.files {
			if file.tail != nil && (paused || file.last == nothingNew) && (quietest == nil || file.active.Before(quietest.active)) {
				quietest = file
			}
		}
	}
	if quietest == nil {
		f.crowdedUntil = time.Now().Add(maxPoll)
		return false
	}
	if quietest.last == nothingNew {
		quietest.lookAt = time.Now().Add(deliveredAfter) // in case its last line has no end
	}
	f.park(quietest)
	return true
}

// park closes a file, if it is open.
func (f *follower) park(file *logFile) {
	if file.tail == nil {
		return
	}
	_ = file.tail.file.Close() // it was only read
	file.tail = nil
	file.reader = nil
	file.head = nil
	f.opened--
}
