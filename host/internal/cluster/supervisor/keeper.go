package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/ingress"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/overlay"
)

// This file keeps copies of the checkpoints of other hosts' ingresses. A copy lies where this host's own would.

const (
	// methodCopy takes an offer, and answers whether its ingress is deposed.
	methodCopy = "flow.copy/1"
	// methodHasCopy takes an application's name.
	methodHasCopy = "flow.copied/1"
)

const (
	// A copy may take copyPatience, and a second more for each slowestCopy bytes of its chunks.
	copyPatience, slowestCopy = 10 * time.Second, 256 << 10
	// staleAfter is how long a host that is no standby keeps a copy, since it may be about to become one.
	staleAfter = time.Minute
)

type offer struct {
	App        string           `json:"app"`
	Checkpoint saved.Checkpoint `json:"checkpoint"`
}

// vault is this host's copy of one application's checkpoint.
type vault struct {
	// mu is held while the file is used.
	mu sync.Mutex
	// store is nil until the file is read. held is the stamp of its checkpoint, which is zero if it has none.
	store  *checkpoint.Store
	held   saved.Stamp
	usedAt time.Time
}

func (s *Supervisor) vault(d *deployment.Deployment) *vault {
	s.custody.Lock()
	defer s.custody.Unlock()
	if s.vaults[d.Generation] == nil {
		s.vaults[d.Generation] = &vault{usedAt: time.Now()}
	}
	return s.vaults[d.Generation]
}

// open takes a file that cannot be read for none: the ingress has what it should hold.
func (v *vault) open(path string) {
	if v.store != nil {
		return
	}
	store, c, _, err := checkpoint.Open(path)
	if err != nil {
		store = checkpoint.Over(path)
	}
	v.store = store
	v.held = c.Stamp
}

// vacate leaves the file to an ingress of this host, once no copy is being written.
func (v *vault) vacate() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.store = nil
}

func (s *Supervisor) hasCopy(d *deployment.Deployment) bool {
	v := s.vault(d)
	v.mu.Lock()
	defer v.mu.Unlock()
	// An ingress vacates before it is listed, and a store opened in between would not know what that writes.
	if now := s.Catalog.State().Apps[d.Name]; now == nil || now.Ingresses[0] == s.Node.Name() || s.Flow(d.Name) != nil {
		return false
	}
	v.open(s.checkpointFile(d, 0))
	return v.held.Host != ""
}

func (s *Supervisor) ownCopy(_ context.Context, app string) (bool, error) {
	d := s.Catalog.State().Apps[app]
	return d != nil && s.hasCopy(d), nil
}

// Copy implements [ingress.Custodian].
func (c custodian) Copy(ctx context.Context, host string, offered saved.Checkpoint) error {
	ctx, cancel := context.WithTimeout(ctx, copyPatience+time.Duration(checkpoint.Size(offered)/slowestCopy)*time.Second)
	defer cancel()
	deposed, err := overlay.Call[offer, bool](ctx, c.Node, host, methodCopy, offer{App: c.seat.App, Checkpoint: offered})
	if deposed {
		return deployment.ErrDeposed
	}
	return err
}

func (s *Supervisor) takeCopy(ctx context.Context, o offer) (deposed bool, err error) {
	if !s.Durable {
		return false, errors.New("it has no data folder")
	}
	if err := s.awaitIndex(ctx, o.Checkpoint.Stamp.Term); err != nil {
		return false, err
	}
	if s.Flow(o.App) != nil {
		s.Reconcile() // This host had the seat until a moment ago.
	}
	err = s.keep(ctx, o)
	if errors.Is(err, deployment.ErrDeposed) {
		return true, nil
	}
	return false, err
}

func (s *Supervisor) awaitIndex(ctx context.Context, index uint64) error {
	for pause := time.Millisecond; s.Catalog.State().Index < index; pause = min(2*pause, tendInterval) {
		if err := sleep.For(ctx, pause); err != nil {
			return fmt.Errorf("its catalog is behind: %w", err)
		}
	}
	return nil
}

func (s *Supervisor) keep(ctx context.Context, o offer) error {
	d := s.Catalog.State().Apps[o.App]
	if d == nil || d.Generation != o.Checkpoint.Generation {
		return deployment.ErrDeposed
	}
	v := s.vault(d)
	v.mu.Lock()
	defer v.mu.Unlock()
	// An ingress starts here only once the catalog says so, and then vacates. So look again, now that it cannot.
	d = s.Catalog.State().Apps[o.App]
	if d == nil || d.Generation != o.Checkpoint.Generation || d.Ingresses[0] == s.Node.Name() {
		return deployment.ErrDeposed
	}
	if s.Flow(o.App) != nil {
		return errors.New("its own ingress is still closing")
	}
	v.open(s.checkpointFile(d, 0))
	if err := flow.Accepts(d, s.Node.Name(), v.held, o.Checkpoint.Stamp); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := v.store.Copy(o.Checkpoint, func(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
		go s.cancelAfterTerm(ctx, cancel, d)
		return s.Links.FetchChunks(ctx, d.Ingresses[0], d.Name, missing, keep)
	})
	v.usedAt = time.Now()
	if err == nil {
		v.held = o.Checkpoint.Stamp
	}
	return err
}

// cancelAfterTerm keeps a fetch from a lost ingress from holding up its successor.
func (s *Supervisor) cancelAfterTerm(ctx context.Context, cancel func(), d *deployment.Deployment) {
	defer cancel()
	for sleep.For(ctx, tendInterval) == nil {
		now := s.Catalog.State().Apps[d.Name]
		if now == nil || now.Custody.Term != d.Custody.Term || s.succeeds(now) {
			return
		}
	}
}

// dropStaleCopies frees the room of the copies that the catalog does not name.
func (s *Supervisor) dropStaleCopies(ctx context.Context) {
	for _, d := range s.Catalog.State().Apps {
		if _, err := os.Stat(s.checkpointFile(d, 0)); err == nil && s.unnamed(d) {
			s.dropCopy(ctx, d)
		}
	}
	s.custody.Lock()
	defer s.custody.Unlock()
	live := map[uint64]bool{}
	for _, d := range s.Catalog.State().Apps {
		live[d.Generation] = true
	}
	maps.DeleteFunc(s.vaults, func(generation uint64, _ *vault) bool { return !live[generation] })
}

func (s *Supervisor) unnamed(d *deployment.Deployment) bool {
	return len(d.Ingresses) == 1 && d.Start.Folder == "" && d.Ingresses[0] != s.Node.Name() && !slices.Contains(d.Custody.Standbys, s.Node.Name())
}

func (s *Supervisor) dropCopy(ctx context.Context, d *deployment.Deployment) {
	// A catalog that lags might not know that the copy counts.
	if s.propose(ctx, catalog.Command{}) != nil {
		return
	}
	v := s.vault(d)
	v.mu.Lock()
	defer v.mu.Unlock()
	if now := s.Catalog.State().Apps[d.Name]; now == nil || !s.unnamed(now) || s.Flow(d.Name) != nil || time.Since(v.usedAt) < staleAfter {
		return
	}
	v.store = nil
	path := s.checkpointFile(d, 0)
	if err := errors.Join(checkpoint.Remove(path), ingress.ClearSources(filepath.Dir(path))); err != nil {
		s.Log.Warn("cannot delete a copy of a checkpoint that is out of date", slog.String("error", err.Error()))
	}
}
