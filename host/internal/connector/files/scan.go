package files

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector/decode"
)

// This file tells which of a follower's files each file on the disk is. A file that was renamed
// is known by its identity, and one that was copied or compressed by its first bytes. Names and
// times only decide the order in which new files are read.

// serialFormat makes keys that sort in the order in which the files were found.
const serialFormat = "%09d"

// hurryScan asks for a scan as soon as one is affordable.
func (f *follower) hurryScan() {
	if soon := f.scanned.Add(max(minPoll, scanShare*f.scanCost)); soon.Before(f.scanAt) {
		f.scanAt = soon
	}
}

func (f *follower) list() (listing, error) {
	if f.pattern == nil {
		return listLogs(f.env.FS, []string{f.opts.File}, nil, filepath.Dir(f.opts.File), func(string) bool { return false }), nil
	}
	matched, err := f.pattern.expand()
	known := make([]string, len(f.logs))
	for i, log := range f.logs {
		known[i] = log.name
	}
	return listLogs(f.env.FS, matched, known, f.pattern.root, f.pattern.matches), err
}

// scan brings the follower's files up to date with the disk.
func (f *follower) scan() error {
	began := time.Now()
	found, err := f.list()
	if err != nil {
		return err
	}
	unknown, missing := f.recognise(found)
	candidates, moved := map[string][]candidate{}, map[string]bool{}
	for name, files := range unknown {
		candidates[name], err = candidatesOf(f.env.FS, files)
		moved[name] = errors.Is(err, errMoved)
		if err != nil && !moved[name] {
			return err
		}
	}
	// A rotation may have run through the listing, or come before the heads were read. So a change counts only if a second listing agrees.
	again := sync.OnceValue(func() listing {
		second, _ := f.list() // then nothing agrees
		return second
	})
	settled := true
	for _, log := range slices.Clone(f.logs) {
		log.listed = len(found[log.name]) > 0
		switch {
		case len(unknown[log.name])+len(missing[log]) == 0:
		case moved[log.name] || !sameFiles(found[log.name], again()[log.name]):
			settled = false
		default:
			f.update(log, found[log.name], candidates[log.name], missing[log])
		}
		f.forget(log)
	}
	f.starting = f.starting && !settled
	f.scanned = time.Now()
	f.scanCost = min(f.scanned.Sub(began), f.lastScan) // one slow scan may only have met a busy machine
	f.lastScan = f.scanned.Sub(began)
	f.scanAt = f.scanned.Add(max(scanEvery, scanShare*f.scanCost))
	if !settled {
		f.hurryScan()
	}
	return nil
}

// recognise finds the known files by their identities. It returns the listed files
// that are not among them, and the known ones that were not found.
func (f *follower) recognise(found listing) (unknown listing, missing map[*followedLog][]*logFile) {
	byID, seen := map[fileID]*logFile{}, map[*logFile]bool{}
	for _, log := range f.logs {
		for _, file := range log.files {
			byID[file.ID] = file
		}
	}
	unknown = listing{}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		log := f.log(name)
		for _, now := range found[name] {
			file := byID[now.ID]
			if file == nil || !f.isStill(file, now) {
				if now.Size > 0 {
					unknown[name] = append(unknown[name], now)
				} else if now.current && !slices.Contains(log.wereEmpty, now.ID) {
					f.setWereEmpty(log, append(log.wereEmpty, now.ID))
				}
				continue
			}
			seen[file] = true
			f.move(file, log)
		}
	}
	missing = map[*followedLog][]*logFile{}
	for _, log := range f.logs {
		for _, file := range log.files {
			if !seen[file] && !file.Gone {
				missing[log] = append(missing[log], file)
			}
		}
	}
	return unknown, missing
}

// isStill reports whether a file that has a known one's identity also has its content, and if so notes where it is.
func (f *follower) isStill(file *logFile, now listed) bool {
	if file.stamp == now.stamp {
		f.place(file, now, nil)
		return true
	}
	head, err := readHead(f.env.FS, now)
	switch {
	case err != nil:
		file.Unread = true // so that a read reports it, if it lasts
	case file.tail != nil && !file.Head.starts(head):
		file.tail.truncated = true // what it has taken in is read first
	case file.tail == nil && (!file.Head.starts(head) || file.Rotated && now.current && now.path != string(file.Path) && file.Modified != now.Modified):
		return false // it was truncated, or a new file has been given the identity
	default:
		f.place(file, now, head)
	}
	return true
}

// place notes where a file is and, if it may have changed, its head.
func (f *follower) place(file *logFile, now listed, head []byte) {
	before := file.position
	file.Path = storedPath(now.path)
	file.Rotated = !now.current
	if head != nil {
		file.Unread = file.Unread || file.tail == nil || now.Size > file.tail.offset
		file.stamp = now.stamp
		file.Head = fingerprintOf(head)
		file.lookAt = time.Time{}
	}
	if head != nil && file.tail != nil {
		file.head = head
	}
	if file.position != before {
		f.save(file)
	}
}

// move puts a file in the log that it was found in, as when a pattern matches both its old and its new name.
func (f *follower) move(file *logFile, to *followedLog) {
	if string(file.Log) == to.name {
		return
	}
	from := f.log(string(file.Log))
	from.files = slices.DeleteFunc(from.files, func(other *logFile) bool { return other == file })
	to.files = append(to.files, file)
	file.Log = storedPath(to.name)
	f.save(file)
}

// adopt adds a file to a log, to be read from its start once the earlier ones have been looked at again.
func (f *follower) adopt(log *followedLog, c candidate, ignored bool) *logFile {
	for _, earlier := range log.files {
		earlier.lookAt = time.Time{}
	}
	if i := slices.Index(log.wereEmpty, c.ID); i >= 0 {
		f.setWereEmpty(log, slices.Delete(log.wereEmpty, i, i+1))
	}
	f.serial++
	file := &logFile{key: storedPath(fmt.Sprintf(serialFormat, f.serial))}
	file.position = position{
		Log: storedPath(log.name), Path: storedPath(c.path), stamp: c.stamp,
		Head: fingerprintOf(c.head), Unread: true, Rotated: !c.current, Ignored: ignored,
	}
	log.files = append(log.files, file)
	f.newMark = true
	f.save(file)
	return file
}

// lose deals with a file whose content is nowhere to be found.
func (f *follower) lose(log *followedLog, file *logFile) {
	var lines int64
	if file.State != nil {
		lines = file.State.Lines
	}
	switch {
	case file.tail != nil && file.ID != fileID{}: // it was deleted, and is read until it is parked
		file.Rotated = true
		return
	case file.tail != nil:
		f.env.Log.Warn(fmt.Sprintf("%s was truncated, and no copy is beside it; reading it from its start", log.name))
		file.tail.end = decode.ErrCut
		file.lookAt = time.Time{}
		if file.reader == nil {
			f.park(file)
		}
	case file.Ignored:
	case file.Unread || !file.Rotated && log.listed:
		f.env.Log.Warn(fmt.Sprintf("%s was deleted or replaced while it was not being read, and no copy is beside it; "+
			"whatever came after its line %d is lost", file.Path, lines))
		f.lost++ // The result is not known to be whole.
	}
	file.ID = fileID{}
	file.Gone = true
	f.newMark = true
	f.save(file)
}

// forget drops the files that are gone, but for the last with a layout, and a pattern's log that has nothing left.
func (f *follower) forget(log *followedLog) {
	layoutKept := !log.listed && f.pattern != nil
	for i, file := range slices.Backward(log.files) {
		if file.Gone && file.tail == nil && (layoutKept || file.State == nil) {
			f.ledger.delete(file.key)
			log.files = slices.Delete(log.files, i, i+1)
		}
		layoutKept = layoutKept || file.State != nil
	}
	if len(log.files) == 0 && !log.listed {
		f.setWereEmpty(log, nil)
		f.logs = slices.DeleteFunc(f.logs, func(other *followedLog) bool { return other == log })
		f.newInputs = true
	}
}

// migrate finds the file that a mark of version 1 is of, by its content. The rotated files before that one were read.
func (f *follower) migrate(old decode.State1) error {
	found, err := f.list()
	if err != nil {
		return err
	}
	f.starting = false
	log, all := f.log(f.opts.File), found[f.opts.File]
	for i, now := range slices.Backward(all) {
		state, err := migrateState(f.env.FS, old, now.path, f.opts.Options)
		if errors.Is(err, decode.ErrChanged) {
			continue
		} else if err != nil {
			return err
		}
		for j, earlier := range all[:i+1] {
			head, _ := readHead(f.env.FS, earlier) // the next scan tells
			if file := f.adopt(log, candidate{earlier, head}, j < i); j == i {
				file.State = &state
				f.save(file)
			}
		}
		return nil
	}
	f.env.Log.Warn(fmt.Sprintf("%s was deleted or replaced while it was not being read, and no copy is beside it; "+
		"whatever came after its line %d is lost, and all its files are read from their start", f.opts, old.Lines))
	return nil
}
