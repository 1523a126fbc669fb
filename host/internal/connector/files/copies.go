package files

import (
	"bytes"
	"errors"
	"slices"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// This file deals with what identities do not settle: files that were copied, compressed, or are new.

// candidate is a file that is not known by its identity.
type candidate struct {
	listed
	head []byte
}

// update decides what the unknown files of a log are, and what has become of the missing ones.
func (f *follower) update(log *followedLog, all []listed, candidates []candidate, missing []*logFile) {
	if slices.ContainsFunc(log.files, (*logFile).isDraining) {
		return // one of the unknown files may be its copy
	}
	// While the file that is being read is in place no rotation was missed, so a name like a rotated file's is a copy or a stranger.
	inPlace := slices.ContainsFunc(log.files, func(file *logFile) bool { return !file.Rotated && !file.Gone && !slices.Contains(missing, file) })
	for _, file := range missing {
		candidates = f.trace(log, file, candidates)
	}
	for _, c := range candidates {
		ignored := !c.matched && (f.starting || inPlace && !slices.Contains(log.wereEmpty, c.ID))
		if ignored || c.current || !isBeingCopied(f.env.FS, c, all, candidates) {
			f.adopt(log, c, ignored)
		}
	}
}

func candidatesOf(disk allow.FS, unknown []listed) (candidates []candidate, _ error) {
	for _, now := range unknown {
		head, err := readHead(disk, now)
		switch {
		case errors.Is(err, errMoved) || err != nil && now.current:
			return nil, err
		case err != nil || len(head) > 0: // a rotated file that cannot be opened matters only if it is to be read
			candidates = append(candidates, candidate{now, head})
		}
	}
	return candidates, nil
}

// trace finds where a missing file's content has gone. It returns the candidates that are not that.
func (f *follower) trace(log *followedLog, file *logFile, candidates []candidate) []candidate {
	i := slices.IndexFunc(candidates, file.isCopiedTo)
	if unchanged := i >= 0 && candidates[i].Modified == file.Modified; !unchanged && f.isElsewhere(log, file) {
		return candidates
	}
	if i < 0 || candidates[i].current {
		if copied, found := f.takeIgnoredCopy(log, file); found {
			candidates = slices.Insert(candidates, 0, copied)
			i = 0
		}
	}
	if i < 0 {
		f.lose(log, file)
		return candidates
	}
	// An original that was deleted while it was open may have more than the copy, and is read to its end first.
	if file.tail == nil || file.tail.truncated || !file.tail.hasGrown() && file.last != gotRecords {
		f.park(file)
		f.place(file, candidates[i].listed, candidates[i].head)
	}
	return slices.Delete(candidates, i, i+1)
}

// takeIgnoredCopy looks for a copy that was found while the original was still there.
func (f *follower) takeIgnoredCopy(log *followedLog, file *logFile) (candidate, bool) {
	for _, other := range slices.Backward(log.files[slices.Index(log.files, file)+1:]) {
		if !other.Ignored || other.Gone || file.Ignored {
			continue
		}
		c := candidate{listed: listed{path: string(other.Path), stamp: other.stamp}}
		c.head, _ = readHead(f.env.FS, c.listed) // then it is no copy
		if file.isCopiedTo(c) {
			f.lose(log, other)
			return c, true
		}
	}
	return candidate{}, false
}

// isElsewhere reports whether a file that is not listed can be read on, under a name that no rotation gives.
func (f *follower) isElsewhere(log *followedLog, file *logFile) bool {
	if file.ID == (fileID{}) {
		return false
	}
	now := listed{path: string(file.Path), stamp: file.stamp}
	found := false
	if info, err := f.env.FS.Stat(now.path); err == nil && idOf(info) == file.ID {
		now.stamp = stampOf(info)
		found = true
	} else if !file.Rotated && (log.listed || f.pattern == nil) {
		now, found = findRenamed(f.env.FS, now.path, file.ID)
	}
	return found && f.isStill(file, now)
}

// isCopiedTo reports whether a missing file's content is in another.
func (file *logFile) isCopiedTo(c candidate) bool {
	switch {
	case len(c.head) == 0 || c.current && file.Rotated:
		return false
	case file.Ignored:
		return file.Head == fingerprintOf(c.head)
	}
	// A copy is shorter if the writer went on before the truncation.
	return file.Head.starts(c.head) || !c.current && file.ID == fileID{} && bytes.HasPrefix(file.head, c.head)
}

// isBeingCopied reports whether a rotated file may be a copy of one that is still there, which is about to be truncated or deleted.
func isBeingCopied(disk allow.FS, c candidate, all []listed, candidates []candidate) bool {
	for _, other := range all {
		if other.Size == 0 || !other.current && (decode.Uncompressed(c.path) == c.path || decode.Uncompressed(other.path) != other.path) {
			continue
		}
		var head []byte
		var err error
		if i := slices.IndexFunc(candidates, func(c candidate) bool { return c.ID == other.ID }); i >= 0 {
			head = candidates[i].head // by which it will be known, whatever has become of it since
		} else {
			head, err = readHead(disk, other)
		}
		if errors.Is(err, errMoved) || len(c.head) > 0 && bytes.HasPrefix(head, c.head) {
			return true
		}
	}
	return false
}
