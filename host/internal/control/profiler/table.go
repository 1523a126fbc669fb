package profiler

import (
	"errors"
	"io/fs"
	"maps"
	"sync"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/statefile"
)

// tableMemory is the CPU, in seconds, after which a measurement weighs about a third.
const tableMemory = 10

var tableFormat = statefile.Format[map[string]Entry]{Kind: "costs", Version: 1}

// Entry is what one service has cost on one host since its module last changed.
type Entry struct {
	Module   string `json:"module"`
	Stateful bool   `json:"stateful"`
	Records  int64  `json:"records"`
	Recent   Sums   `json:"recent"`
}

// Table is a host's cost table, by service.
type Table struct {
	mu      sync.Mutex
	entries map[string]Entry
	changed bool
}

// Add records a visit to a service.
func (t *Table) Add(service, module string, stateful bool, v message.Visit) {
	if v.In == 0 && v.Out == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[string]Entry{}
	}
	entry := t.entries[service]
	if entry.Module != module {
		entry = Entry{Module: module, Stateful: stateful}
	}
	entry.Records += int64(v.In)
	entry.Recent.Add(max(0.5, 1-v.CPU.Seconds()/tableMemory), Of(v))
	t.entries[service], t.changed = entry, true
}

// Entries returns a copy of the table.
func (t *Table) Entries() map[string]Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.entries)
}

// Load reads a stored table, if there is one.
func (t *Table) Load(path string) error {
	entries, _, err := tableFormat.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = entries
	return err
}

// Save stores the table if it has changed.
func (t *Table) Save(path string) error {
	t.mu.Lock()
	changed := t.changed
	t.changed = false
	t.mu.Unlock()
	if !changed {
		return nil
	}
	return tableFormat.Write(path, t.Entries())
}
