// Package catalog is what a cluster agrees on: its services and applications.
// It is the state machine of the overlay's replicated log.
package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/overlay"
)

// State is one moment of the catalog. It is never changed.
type State struct {
	Version  int                               `json:"version"`
	Index    uint64                            `json:"index"`
	Services map[string]Service                `json:"services"`
	Apps     map[string]*deployment.Deployment `json:"apps"`
	// Revisions has the latest deployments of each application, but for those that the first release stored.
	Revisions map[string][]Revision `json:"revisions,omitempty"`
	Users     map[string]User       `json:"users,omitempty"`
}

// Seat says that a host is the ingress of a shard.
type Seat struct {
	App        string `json:"app"`
	Generation uint64 `json:"generation"`
	Shard      int    `json:"shard"`
	Host       string `json:"host"`
}

// Holds reports whether the host has that seat.
func (s *State) Holds(c Seat) bool {
	d := s.Apps[c.App]
	return d != nil && d.Generation == c.Generation && c.Shard < len(d.Ingresses) && d.Ingresses[c.Shard] == c.Host
}

// Outdated reports whether the host is known not to have that seat. A catalog that lags behind it does not know.
func (s *State) Outdated(c Seat) bool { return s.Index >= c.Generation && !s.Holds(c) }

// Blobs returns the hashes in use: those of modules, and of the parts of stages' files.
func (s *State) Blobs() map[string]bool {
	hashes := map[string]bool{}
	for _, service := range s.Services {
		for _, v := range service.Versions {
			hashes[v.Module] = true
		}
	}
	for _, d := range s.deployments() {
		for _, step := range d.Steps {
			if step.Module != "" {
				hashes[step.Module] = true
			}
			for _, parts := range step.Files {
				for _, hash := range parts {
					hashes[hash] = true
				}
			}
		}
	}
	return hashes
}

// Command has exactly one of its changes set.
type Command struct {
	Version int `json:"version"`
	// By is the user on whose behalf it is, or "". Time is when, by the clock of the host that was asked.
	By   string    `json:"by,omitempty"`
	Time time.Time `json:"time,omitzero"`

	Register   *Registration `json:"register,omitempty"`
	Unregister *Registration `json:"unregister,omitempty"`
	AddUser    *User         `json:"add_user,omitempty"`
	RemoveUser string        `json:"remove_user,omitempty"`
	Pause      *Pause        `json:"pause,omitempty"`
	// Deploy's Revision is the one that it replaces, or 0. A Generation of 0 starts afresh.
	Deploy *deployment.Deployment `json:"deploy,omitempty"`
	// Changes goes with Deploy, and says for people what that changes. Without any it is left out of the history.
	Changes []string `json:"changes,omitempty"`
	Remove  string   `json:"remove,omitempty"`
	// Generation, if it goes with Remove, spares any other application of that name.
	Generation uint64 `json:"generation,omitempty"`
	// Move gives a host a seat, and Confirm fails unless it has it.
	Move    *Seat    `json:"move,omitempty"`
	Confirm *Seat    `json:"confirm,omitempty"`
	Appoint *Appoint `json:"appoint,omitempty"`
	Pass    *Pass    `json:"pass,omitempty"`
	End     *End     `json:"end,omitempty"`
	// Stored goes with Confirm, and says that the host has a checkpoint.
	Stored bool `json:"stored,omitempty"`
	// Secret goes with Deploy and Confirm, for an application that has none: a new one, or one that an earlier release stored.
	Secret string `json:"secret,omitempty"`

	// replace is how version 1 registered services.
	replace map[string]Service
}

type result struct {
	Index   uint64 `json:"index"`
	Refusal string `json:"refusal,omitempty"`
}

// ErrRefused wraps the errors of commands that the log took but the catalog did not.
var ErrRefused = errors.New("refused")

// Propose applies a command throughout the cluster, on behalf of the caller in ctx, and returns its index.
func Propose(ctx context.Context, node *overlay.Node, c Command) (uint64, error) {
	c.Version = version
	c.By = access.From(ctx).Name
	c.Time = time.Now().UTC()
	if c.Deploy != nil || c.Confirm != nil {
		c.Secret = cmp.Or(c.Secret, rand.Text())
	}
	command, err := json.Marshal(c)
	if err != nil {
		return 0, err
	}
	answer, err := node.Propose(ctx, command)
	if err != nil {
		return 0, err
	}
	var r result
	if err := json.Unmarshal(answer, &r); err != nil {
		return 0, err
	}
	if r.Refusal != "" {
		return 0, fmt.Errorf("%w: %s", ErrRefused, r.Refusal)
	}
	return r.Index, nil
}

// Catalog is one host's copy.
type Catalog struct {
	state    atomic.Pointer[State]
	changed  atomic.Pointer[chan struct{}]
	complete func(*deployment.Deployment) error
}

var _ overlay.Checker = (*Catalog)(nil)

// New returns an empty catalog. complete is given each deployment that is read, to
// fill in what follows from its connectors' options. It fails if it cannot read them.
func New(complete func(*deployment.Deployment) error) *Catalog {
	c := &Catalog{complete: complete}
	c.changed.Store(new(make(chan struct{})))
	c.state.Store(emptyState())
	return c
}

func emptyState() *State {
	return &State{
		Version: version, Services: map[string]Service{}, Apps: map[string]*deployment.Deployment{},
		Revisions: map[string][]Revision{}, Users: map[string]User{},
	}
}

// State returns the current state.
func (c *Catalog) State() *State { return c.state.Load() }

// Changed returns a channel that the next change closes. Take it before looking at the state.
func (c *Catalog) Changed() <-chan struct{} { return *c.changed.Load() }

func (c *Catalog) set(s *State) {
	c.state.Store(s)
	close(*c.changed.Swap(new(make(chan struct{}))))
}

// Check implements overlay.Checker. A host that took an unreadable command for a
// refused one would lack an application that the others have, and delete its folder.
func (c *Catalog) Check(data []byte) error {
	_, err := c.readCommand(data)
	return err
}

// Apply implements overlay.StateMachine.
func (c *Catalog) Apply(index uint64, data []byte) []byte {
	command, _ := c.readCommand(data) // Check has read it.
	old := c.State()
	next := &State{
		Version: version, Index: index, Services: maps.Clone(old.Services), Apps: maps.Clone(old.Apps),
		Revisions: maps.Clone(old.Revisions), Users: maps.Clone(old.Users),
	}
	r := result{Index: index}
	if err := next.apply(command); err != nil {
		r.Refusal = err.Error()
	}
	c.set(next)
	answer, _ := json.Marshal(r) // A number and a string always encode.
	return answer
}

func (s *State) apply(c Command) error {
	if err := s.permits(c); err != nil {
		return err
	}
	switch {
	case c.Deploy != nil:
		c.Deploy.Secret = c.Secret
		return s.revise(c)
	case c.Appoint != nil:
		return s.appoint(c.Appoint)
	case c.Pass != nil:
		return s.pass(c.Pass)
	case c.End != nil:
		s.end(*c.End)
	case c.Generation != 0 && (s.Apps[c.Remove] == nil || s.Apps[c.Remove].Generation != c.Generation):
		return nil
	case c.Pause != nil:
		return s.pause(*c.Pause)
	case c.Register != nil:
		s.register(c)
	case c.Unregister != nil:
		return s.unregister(*c.Unregister)
	case c.AddUser != nil:
		return s.addUser(*c.AddUser)
	case c.Move != nil:
		if d := s.Apps[c.Move.App]; d != nil && d.Generation == c.Move.Generation && c.Move.Shard < len(d.Ingresses) {
			moved := *d
			moved.Ingresses = slices.Clone(d.Ingresses)
			moved.Ingresses[c.Move.Shard] = c.Move.Host
			s.Apps[d.Name] = &moved
		}
	case c.Confirm != nil && !s.Holds(*c.Confirm):
		return errors.New("the application was removed or moved")
	case c.Confirm != nil:
		confirmed := *s.Apps[c.Confirm.App]
		confirmed.Endings = withoutEnding(confirmed.Endings, c.Confirm.Shard)
		confirmed.Stored = confirmed.Stored || c.Stored
		confirmed.Secret = cmp.Or(confirmed.Secret, c.Secret)
		confirmed.Begin(s.Index)
		s.Apps[confirmed.Name] = &confirmed
	}
	maps.Copy(s.Services, c.replace)
	delete(s.Apps, c.Remove)
	delete(s.Revisions, c.Remove)
	delete(s.Users, c.RemoveUser)
	return nil
}

func (s *State) deploy(d *deployment.Deployment) error {
	var current uint64
	if old := s.Apps[d.Name]; old != nil {
		current = old.Revision
		d.Paused = old.Paused
		d.Secret = cmp.Or(old.Secret, d.Secret)
		d.Stored = old.Stored && d.Generation == old.Generation
	}
	if d.Revision != current {
		return fmt.Errorf("someone else changed %s at the same time; deploy it again", d.Name)
	}
	d.KeepCustody(s.Apps[d.Name])
	d.Revision = s.Index
	if d.Generation == 0 {
		d.Generation = s.Index
	}
	s.Apps[d.Name] = d
	return nil
}

// Snapshot implements overlay.StateMachine.
func (c *Catalog) Snapshot() ([]byte, error) { return json.Marshal(c.State()) }

// Restore implements overlay.StateMachine.
func (c *Catalog) Restore(snapshot []byte) error {
	s, err := c.readState(snapshot)
	if err != nil {
		return err
	}
	c.set(s)
	return nil
}
