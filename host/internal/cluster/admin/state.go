package admin

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/checkpoint/keylog"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// State returns a page of an application's keyed state.
const State Method[StateRequest, StatePage] = "admin.state/1"

const hostState Method[StateRequest, StatePage] = "host.state/1"

const (
	// stateWait is how long a reader waits for a fresh checkpoint, before it takes the one that there is.
	stateWait = 5 * time.Second
	// A reading holds its checkpoint's chunks until it ends, or has been left alone for readingIdle.
	readingIdle = 10 * time.Minute
	maxReadings = 8
)

// StateRequest starts a reading or, with that of the last page, goes on.
type StateRequest struct {
	App string `json:"app"`
	// Key, if set, is the canonical bytes of the only one that is wanted.
	Key     []byte `json:"key,omitempty"`
	Reading string `json:"reading,omitempty"`
	// Close ends the reading early.
	Close bool `json:"close,omitempty"`
}

// Subject returns the application.
func (r StateRequest) Subject() string { return r.App }

// StatePage has entries of one stage. The last has none, and no Reading.
type StatePage struct {
	Stage   string `json:"stage,omitempty"`
	Entries []byte `json:"entries,omitempty"`
	Reading string `json:"reading,omitempty"`
}

func (s *Server) state(ctx context.Context, r StateRequest) (StatePage, error) {
	d, err := s.app(ctx, r.App)
	if err != nil {
		return StatePage{}, err
	}
	if !slices.ContainsFunc(d.Steps, func(step deployment.Step) bool { return step.Keyed != nil }) {
		return StatePage{}, fmt.Errorf("%s has no keyed stage, and only their state can be shown", d.Name)
	}
	return hostState.Call(ctx, s.Node, d.Ingresses[0], r)
}

func (s *Server) ownState(ctx context.Context, r StateRequest) (StatePage, error) {
	if r.Reading == "" {
		d, err := s.app(ctx, r.App)
		if err != nil {
			return StatePage{}, err
		}
		path, err := s.freshCheckpoint(ctx, r.App, stateWait)
		if err != nil {
			return StatePage{}, err
		}
		next, stop := iter.Pull2(s.pages(d, path, r.Key))
		return s.readings.turn(&reading{app: r.App, next: next, stop: stop})
	}
	held := s.readings.take(r.Reading, r.App)
	if held == nil {
		return StatePage{}, errors.New("the reading of the state was left alone for too long; start it again")
	}
	if r.Close {
		held.stop()
		return StatePage{}, nil
	}
	return s.readings.turn(held)
}

// freshCheckpoint has this host's ingress of an application take a checkpoint, if it can in time, and returns the file of its last.
func (s *Server) freshCheckpoint(ctx context.Context, app string, wait time.Duration) (path string, err error) {
	s.Reconcile()
	flow := s.Flow(app)
	if flow == nil {
		return "", fmt.Errorf("%s does not enter at %s now; try again", app, s.Node.Name())
	}
	flow.Save()
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_ = poll(waiting, func() bool { return !flow.Saving() })
	if flow.Store() == nil {
		return "", fmt.Errorf("the checkpoint of %s cannot be opened; see weir status %s", app, app)
	}
	return flow.Store().Path(), ctx.Err()
}

var errEnough = errors.New("the reading has ended")

func (s *Server) pages(d *deployment.Deployment, path string, key []byte) iter.Seq2[StatePage, error] {
	slots := keyed.AllSlots
	if key != nil {
		slots = keyed.SlotSet{}
		slots.Add(keyed.Slot(key))
	}
	return func(yield func(StatePage, error) bool) {
		alike := map[string]int{}
		for _, step := range d.Steps {
			if step.Keyed == nil {
				continue
			}
			name := step.Service
			if step.Builtin {
				name = step.Offered
			}
			alike[name]++
			if alike[name] > 1 {
				name += "-" + strconv.Itoa(alike[name])
			}
			err := keylog.Read(path, step.ID, s.Scratch, slots, func(entries abi.Records) error {
				if page := (StatePage{Stage: name, Entries: withKey(entries, key)}); len(page.Entries) > 0 && !yield(page, nil) {
					return errEnough
				}
				return nil
			})
			if errors.Is(err, errEnough) || err != nil && !yield(StatePage{}, err) {
				return
			}
		}
	}
}

// withKey copies the entries of a key, or all for nil.
func withKey(entries abi.Records, key []byte) (kept abi.Records) {
	for _, entry := range entries.All() {
		if own, _, _ := bytes.Cut(keyed.Entry(entry).Key(), []byte{0}); key == nil || bytes.Equal(own, key) {
			kept = kept.Append(0, entry)
		}
	}
	return kept
}

// readings are those that wait for their next request.
type readings struct {
	mu   sync.Mutex
	open map[string]*reading
}

type reading struct {
	app    string
	next   func() (StatePage, error, bool)
	stop   func()
	since  time.Time
	expiry *time.Timer
}

// turn returns a reading's next page, and keeps it unless that is the last. The oldest makes room.
func (all *readings) turn(r *reading) (StatePage, error) {
	page, err, more := r.next()
	if err != nil || !more {
		r.stop()
		return StatePage{}, err
	}
	page.Reading = rand.Text()
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.open) >= maxReadings {
		oldest := slices.MinFunc(slices.Collect(maps.Values(all.open)), func(a, b *reading) int { return a.since.Compare(b.since) })
		oldest.expiry.Reset(0)
	}
	r.since = time.Now()
	r.expiry = time.AfterFunc(readingIdle, func() {
		if all.take(page.Reading, r.app) != nil {
			r.stop()
		}
	})
	all.open[page.Reading] = r
	return page, nil
}

func (all *readings) take(id, app string) *reading {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.open[id]
	if r == nil || r.app != app {
		return nil
	}
	r.expiry.Stop()
	delete(all.open, id)
	return r
}
