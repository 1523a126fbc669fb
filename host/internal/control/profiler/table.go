package profiler

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/statefile"
)

// A measurement weighs about a third after tableMemory seconds of CPU.
const tableMemory = 10

var (
	tableFormat = statefile.Format[[]Entry]{Kind: "costs", Version: 2}
	// The first version has an entry for each service's name, whatever its config.
	firstFormat = statefile.Format[map[string]Entry]{Kind: "costs", Version: 1}
)

// Use is one application's use of a module with a config.
type Use struct {
	Service  string `json:"service"`
	Module   string `json:"module"`
	Stateful bool   `json:"stateful"`
	Keyed    bool   `json:"keyed,omitempty"`
	// Config is a digest, which also covers files and arguments.
	Config string `json:"config,omitempty"`
	// Generation is the application's. It is higher for one that started later.
	Generation uint64 `json:"generation,omitempty"`
}

// UseOf returns the use that a stage of d is.
func UseOf(d *deployment.Deployment, stage deployment.Step) Use {
	digest := sha256.Sum256([]byte(stage.Settings()))
	return Use{
		Service: stage.Service, Module: stage.Module, Stateful: stage.Stateful, Keyed: stage.Keyed != nil,
		Config: hex.EncodeToString(digest[:8]), Generation: d.Generation,
	}
}

// Entry is what a use has cost on one host.
type Entry struct {
	Use
	Records int64 `json:"records"`
	Recent  Sums  `json:"recent"`
	Sizes
}

// Add adds o's measurements, first scaling the recent ones by fade.
func (e *Entry) Add(fade float64, o Entry) {
	e.Records += o.Records
	e.Recent.Add(fade, o.Recent)
	e.Sizes.add(fade, o.Sizes)
}

// Table is a host's cost table.
type Table struct {
	mu      sync.Mutex
	entries map[Use]Entry
	changed bool
}

// Add records a visit whose input had so many bytes.
func (t *Table) Add(use Use, v message.Visit, inBytes int) {
	if v.In == 0 && v.Out == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[Use]Entry{}
	}
	entry, known := t.entries[use]
	if !known {
		// An entry of the first version hands on its count, but not costs that may be another config's.
		pooled := Use{Service: use.Service, Module: use.Module, Stateful: use.Stateful}
		entry = Entry{Use: use, Records: t.entries[pooled].Records}
		delete(t.entries, pooled)
	}
	entry.Add(max(0.5, 1-v.CPU.Seconds()/tableMemory), Entry{Records: int64(v.In), Recent: Of(v), Sizes: sizesOf(Of(v), float64(inBytes))})
	t.entries[use] = entry
	t.changed = true
}

// Prune drops what is not in use, but for the latest entry of each service.
func (t *Table) Prune(inUse map[Use]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latest := map[string]Use{}
	for use := range t.entries {
		if other, found := latest[use.Service]; !found || use.Generation > other.Generation || use.Generation == other.Generation && inUse[use] {
			latest[use.Service] = use
		}
	}
	before := len(t.entries)
	maps.DeleteFunc(t.entries, func(use Use, _ Entry) bool { return !inUse[use] && latest[use.Service] != use })
	t.changed = t.changed || len(t.entries) < before
}

// Uses returns those of all the stages of the applications.
func Uses(apps map[string]*deployment.Deployment) map[Use]bool {
	uses := map[Use]bool{}
	for _, d := range apps {
		for _, step := range d.Steps {
			if step.Sink == nil {
				uses[UseOf(d, step)] = true
			}
		}
	}
	return uses
}

// Entries returns a copy of the table, in no order.
func (t *Table) Entries() []Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.entries))
}

// Load reads a stored table, if there is one.
func (t *Table) Load(path string) error {
	entries, _, err := tableFormat.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		byName, _, notFirst := firstFormat.Read(path)
		if notFirst != nil {
			return err
		}
		for name, entry := range byName {
			entry.Service = name
			entries = append(entries, entry)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = map[Use]Entry{}
	for _, entry := range entries {
		t.entries[entry.Use] = entry
	}
	return nil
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
