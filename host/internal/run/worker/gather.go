package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/overlay"
)

const methodList = "flow.snapshot/1"

// Held refers to the snapshot that Host took of Step after a batch.
type Held struct {
	message.ID
	Step int
	Host string
}

// Gather brings the snapshots of one checkpoint from their homes into a store, and
// moves only the chunks that it lacks. It returns the chunks of each, and the CPU that all this took.
func Gather(ctx context.Context, node *overlay.Node, links *link.Links, store *checkpoint.Store, held []Held) (snapshots [][]saved.Chunk, cpu time.Duration, err error) {
	if len(held) == 0 {
		return nil, 0, nil
	}
	for _, h := range held {
		listed, err := overlay.Call[Held, listing](ctx, node, h.Host, methodList, h)
		if err != nil {
			return nil, 0, fmt.Errorf("asking %s for a snapshot: %w", h.Host, err)
		}
		snapshots = append(snapshots, listed.Chunks)
		cpu += listed.CPU
	}
	fetch := func(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
		for i, h := range held {
			var here, elsewhere []saved.Chunk
			for _, name := range missing {
				if slices.Contains(snapshots[i], name) {
					here = append(here, name)
				} else {
					elsewhere = append(elsewhere, name)
				}
			}
			missing = elsewhere
			if len(here) == 0 {
				continue
			}
			if err := links.FetchChunks(ctx, h.Host, h.Flow, here, keep); err != nil {
				return err
			}
		}
		return nil
	}
	cpu += profiler.Process.Measure(func() { err = store.Gather(slices.Concat(snapshots...), fetch) })
	return snapshots, cpu, err
}
