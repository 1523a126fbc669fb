package host

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/overlay"
)

const (
	upkeepInterval = time.Second
	// costsEvery intervals the cost table is stored.
	costsEvery = 5
	// trimEvery intervals the instances that no batch needed are freed.
	trimEvery = 5
	// blobGrace is how long a module or a file that nothing names is kept.
	blobGrace = 24 * time.Hour
)

func (h *Host) followCatalog(ctx context.Context) {
	for {
		changed := h.catalog.Changed()
		h.admin.ExpelRemoved()
		h.supervisor.Reconcile()
		h.worker.Sweep()
		h.supervisor.Tidy()
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// keepHouse does what is slow and can wait.
func (h *Host) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	var copiedFor []string
	for tick, saved := 1, true; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if tick%trimEvery == 0 {
			h.worker.Trim()
		}
		h.admin.EndRuns(ctx)
		if h.node.Leader() == h.Name() {
			h.supervisor.MoveShards(ctx)
			if alive := catalog.Alive(h.node); h.config.DataDir != "" && !slices.Equal(alive, copiedFor) && h.copyBlobs(ctx) {
				copiedFor = alive
			}
		}
		if tick%costsEvery != 0 {
			continue
		}
		if h.node.Leader() != "" {
			h.costs.Prune(profiler.Uses(h.catalog.State().Apps))
		}
		err := h.saveCosts()
		if err == nil && h.node.Leader() != "" {
			_, err = h.node.PruneBlobs(h.catalog.State().Blobs(), blobGrace)
		}
		if err != nil && saved {
			h.config.Log.Warn("cannot keep the data folder up to date", slog.String("error", err.Error()))
		}
		saved = err == nil
	}
}

// copyBlobs brings each module and file back to three copies, after hosts have come or gone.
func (h *Host) copyBlobs(ctx context.Context) (complete bool) {
	complete = true
	for hash := range h.catalog.State().Blobs() {
		content, err := h.node.Blob(ctx, hash)
		if err == nil {
			_, err = overlay.PutBlob(ctx, h.node, content)
		}
		complete = complete && err == nil
	}
	return complete
}

func (h *Host) costsFile() string { return filepath.Join(h.config.DataDir, "costs") }

func (h *Host) loadCosts() {
	if h.config.DataDir == "" {
		return
	}
	if err := h.costs.Load(h.costsFile()); err != nil {
		h.config.Log.Warn("the cost table starts empty", slog.String("error", err.Error()))
	}
}

func (h *Host) saveCosts() error {
	if h.config.DataDir == "" {
		return nil
	}
	return h.costs.Save(h.costsFile())
}
