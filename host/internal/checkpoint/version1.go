package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/statefile"
)

// version1 is the first section of a file of version 1. Each further section is a whole snapshot, or a sink's mark.
type version1 struct {
	Generation uint64            `json:"generation"`
	Next       uint64            `json:"next"`
	Clock      int64             `json:"clock"`
	Done       bool              `json:"done"`
	Stopped    bool              `json:"stopped"`
	Positions  []json.RawMessage `json:"positions"`
	Totals     struct {
		saved.Totals
		Steps map[string]saved.StepTotals `json:"steps"`
	} `json:"totals"`
	Rejects saved.Rejects     `json:"rejects"`
	Homes   map[string]string `json:"homes"`
	// Keys names the steps of the further sections.
	Keys []string `json:"keys"`
}

// version1Snapshot starts every snapshot, and no mark.
const version1Snapshot = "WEIRSNAP"

// migrate reads a file of version 1. Its snapshots are cut into chunks as they are, for the sandbox to read.
func migrate(path string) (saved.Checkpoint, map[saved.ChunkID][]byte, error) {
	old, sections, err := statefile.Format[version1]{Kind: "checkpoint", Version: 1}.Read(path)
	if err == nil && len(sections) != len(old.Keys) {
		err = fmt.Errorf("%s: %w", path, errDamaged)
	}
	if err != nil {
		return saved.Checkpoint{}, nil, err
	}
	c := saved.Checkpoint{
		Generation: old.Generation, Next: old.Next, Clock: old.Clock, Done: old.Done, Stopped: old.Stopped,
		Totals: old.Totals.Totals, Rejects: old.Rejects, Steps: map[string]saved.Step{},
	}
	for _, mark := range old.Positions {
		if string(mark) == "null" {
			mark = nil
		}
		c.Positions = append(c.Positions, saved.Position{Mark: mark})
	}
	for key, totals := range old.Totals.Steps {
		c.Steps[key] = saved.Step{Totals: totals}
	}
	chunks := map[saved.ChunkID][]byte{}
	for i, key := range old.Keys {
		step := c.Steps[key]
		step.Home = old.Homes[key]
		if bytes.HasPrefix(sections[i], []byte(version1Snapshot)) {
			for content := range slices.Chunk(sections[i], chunk.Size) {
				name, packed := chunk.Pack(content)
				chunks[name.ID] = packed
				step.Snapshot = append(step.Snapshot, name)
			}
		} else {
			step.Mark = bytes.Clone(sections[i])
		}
		c.Steps[key] = step
	}
	return c, chunks, nil
}
