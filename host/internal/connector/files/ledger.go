package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/statefile"
)

// ledger is what a source has to remember of each of its files. Every chunk
// has a mark, so a mark holds only the latest changes. Earlier ones are
// appended to a journal in the source's folder, and the mark says how much of that counts.
type ledger struct {
	dir string
	all entries
	ledgerMark
	// journaled counts the entries in the journal. It is 0 until this ledger has begun one, as an older one may have later marks.
	journaled int
}

// entries maps a key to JSON. In a set of changes, null deletes.
type entries map[storedPath]json.RawMessage

type ledgerMark struct {
	// Journal numbers the journal, if there is one. Each of its lines is a set of changes.
	Journal int     `json:"journal,omitempty"`
	Size    int64   `json:"size,omitempty"`
	Changes entries `json:"changes,omitempty"`
}

const journalPrefix = "files-"

var deleted = json.RawMessage("null")

func openLedger(dir string, mark *sourceMark) (*ledger, error) {
	l := &ledger{dir: dir}
	l.reset()
	if mark == nil {
		return l, nil
	}
	l.Journal = mark.Ledger.Journal
	l.Size = mark.Ledger.Size
	if l.Journal > 0 {
		if err := l.replay(); err != nil {
			return nil, fmt.Errorf("the list of files that were read is damaged: %w", err)
		}
	}
	maps.Copy(l.Changes, mark.Ledger.Changes)
	l.all.apply(l.Changes)
	return l, nil
}

func (l *ledger) replay() error {
	file, err := os.Open(l.path(l.Journal))
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := json.NewDecoder(io.LimitReader(file, l.Size)); lines.InputOffset()+1 < l.Size; {
		var changes entries
		if err := lines.Decode(&changes); err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		l.all.apply(changes)
	}
	return nil
}

func (e entries) apply(changes entries) {
	for key, value := range changes {
		if string(value) == string(deleted) {
			delete(e, key)
		} else {
			e[key] = value
		}
	}
}

func (l *ledger) path(journal int) string {
	return filepath.Join(l.dir, journalPrefix+strconv.Itoa(journal))
}

func (l *ledger) reset() {
	*l = ledger{dir: l.dir, all: entries{}, ledgerMark: ledgerMark{Changes: entries{}}}
}

func (l *ledger) set(key storedPath, value json.RawMessage) {
	l.all[key] = value
	l.Changes[key] = value
}

func (l *ledger) delete(key storedPath) {
	delete(l.all, key)
	if l.Journal == 0 {
		delete(l.Changes, key)
	} else {
		l.Changes[key] = deleted
	}
}

// complete adds the ledger to a mark.
func (l *ledger) complete(mark sourceMark) (connector.Mark, error) {
	if len(l.Changes) > markedFiles && l.dir != "" {
		if err := l.spill(); err != nil {
			return nil, fmt.Errorf("storing the list of files that were read: %w", err)
		}
	}
	mark.Version = sourceMarkVersion
	mark.Ledger = l.ledgerMark
	return json.Marshal(mark)
}

// spill moves the changes to the journal, or begins a new one if most of that is out of date.
func (l *ledger) spill() error {
	fresh := l.journaled == 0 || l.journaled > journalSlack*(len(l.all)+markedFiles)
	if fresh {
		if err := os.MkdirAll(l.dir, 0o700); err != nil {
			return err
		}
		for _, number := range journals(l.dir) {
			l.Journal = max(l.Journal, number)
		}
		l.ledgerMark = ledgerMark{Journal: l.Journal + 1, Changes: l.all}
		l.journaled = 0
	}
	line, err := json.Marshal(l.Changes)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(l.path(l.Journal), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	n, err := file.Write(append(line, '\n'))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil && fresh {
		err = statefile.SyncDir(l.dir)
	}
	l.Size += int64(n)
	l.journaled += len(l.Changes)
	l.Changes = entries{}
	return err
}

func journals(dir string) (numbers []int) {
	found, _ := os.ReadDir(dir) // then there are none
	for _, entry := range found {
		digits, ok := strings.CutPrefix(entry.Name(), journalPrefix)
		if number, err := strconv.Atoi(digits); ok && err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// forgetBefore deletes the journals in a folder that only marks before this one need.
func forgetBefore(dir string, mark connector.Mark) error {
	at, err := parseSourceMark(mark)
	if err != nil || at.mark == nil || at.mark.Ledger.Journal < 2 {
		return err
	}
	for _, number := range journals(dir) {
		if number < at.mark.Ledger.Journal {
			err = errors.Join(err, os.Remove((&ledger{dir: dir}).path(number)))
		}
	}
	return err
}
