// Package tap copies records for those who watch an application. It takes only what
// a reader has room for and never waits for one, and with no reader it costs one load.
package tap

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
)

const (
	// MaxRoom bounds the bytes kept for a reader between two calls. recordRoom is what a record takes besides its own.
	MaxRoom, recordRoom = 1 << 20, 32
	// lease is how long a tap outlives its reader's last call.
	lease = 10 * time.Second
	// maxTaps bounds the readers of one application on one host.
	maxTaps = 16
)

// Request opens a reader's tap or keeps it open, and empties it.
type Request struct {
	Reader string `json:"reader"`
	App    string `json:"app"`
	// Steps are the stages whose output is wanted, and the sinks whose input is.
	Steps []int `json:"steps"`
	// Room is the bytes to keep until the next call. Longest cuts each record, unless it is 0.
	Room    int `json:"room"`
	Longest int `json:"longest"`
}

// Place identifies what one step made of one batch, however often that was sent.
type Place struct {
	Generation uint64 `json:"generation"`
	Shard      int    `json:"shard"`
	Seq        uint64 `json:"seq"`
	Step       int    `json:"step"`
}

// Batch is the first records from a place.
type Batch struct {
	Place
	Records []status.Record `json:"records"`
}

// Taken is what passed since the reader's last call.
type Taken struct {
	Batches []Batch `json:"batches"`
	// Skipped counts the records for which there was no room.
	Skipped int64 `json:"skipped"`
}

// Taps are those of one host. The zero value has none.
type Taps struct {
	used atomic.Bool

	mu   sync.Mutex
	open map[string][]*tap // by application
}

type tap struct {
	Request
	Taken
	left   int
	expiry *time.Timer
}

// Wanted reports whether a reader has room for a step's records.
func (t *Taps) Wanted(app string, step int) bool {
	if !t.used.Load() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.open[app], func(p *tap) bool { return p.left > 0 && slices.Contains(p.Steps, step) })
}

// Offer shows the readers so many records, which it does not keep. With no records it counts them as skipped.
func (t *Taps) Offer(app string, place Place, count int, records abi.Records) {
	if !t.used.Load() || count == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.open[app] {
		if slices.Contains(p.Steps, place.Step) {
			p.copy(place, count, records)
		}
	}
}

func (p *tap) copy(place Place, count int, records abi.Records) {
	batch := Batch{Place: place}
	for _, record := range records.All() {
		if p.left <= 0 {
			break
		}
		kept := record
		if p.Longest > 0 {
			kept = record[:min(len(record), p.Longest)]
		}
		batch.Records = append(batch.Records, status.Record{Bytes: bytes.Clone(kept), Size: len(record)})
		p.left -= recordRoom + len(kept)
	}
	p.Skipped += int64(count - len(batch.Records))
	if len(batch.Records) > 0 {
		p.Batches = append(p.Batches, batch)
	}
}

// Take answers a request.
func (t *Taps) Take(r Request) (Taken, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, err := t.find(r)
	if err != nil {
		return Taken{}, err
	}
	taken := p.Taken
	if !slices.Equal(p.Steps, r.Steps) {
		taken = Taken{}
	}
	p.Request = r
	p.Taken = Taken{}
	p.left = min(r.Room, MaxRoom)
	p.expiry.Reset(lease)
	return taken, nil
}

func (t *Taps) find(r Request) (*tap, error) {
	open := t.open[r.App]
	if i := slices.IndexFunc(open, func(p *tap) bool { return p.Reader == r.Reader }); i >= 0 {
		return open[i], nil
	}
	if len(open) == maxTaps {
		return nil, errors.New("too many are watching the application's records; try again in ten seconds")
	}
	if t.open == nil {
		t.open = map[string][]*tap{}
	}
	p := &tap{Request: r}
	p.expiry = time.AfterFunc(lease, func() { t.close(p) })
	t.open[r.App] = append(open, p)
	t.used.Store(true)
	return p, nil
}

func (t *Taps) close(p *tap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[p.App] = slices.DeleteFunc(t.open[p.App], func(other *tap) bool { return other == p })
	if len(t.open[p.App]) == 0 {
		delete(t.open, p.App)
	}
	t.used.Store(len(t.open) > 0)
}
