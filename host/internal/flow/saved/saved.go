// Package saved is what a checkpoint says. Its types are the stored format:
// a field may be added if zero is right for the checkpoints that lack it, and none may change.
package saved

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Checkpoint is everything about a flow after one batch.
type Checkpoint struct {
	Generation uint64 `json:"generation"`
	// Next is the first batch not covered, and Clock the clock of the one before.
	Next  uint64 `json:"next"`
	Clock int64  `json:"clock"`
	Done  bool   `json:"done,omitempty"`
	// Stopped says that the flow is done because it was told to stop.
	Stopped bool `json:"stopped,omitempty"`
	// Positions has an entry for each source, or none before the first batch.
	Positions []Position `json:"positions,omitempty"`
	Totals    Totals     `json:"totals"`
	Rejects   Rejects    `json:"rejects,omitzero"`
	// Steps are filed under the identity that they keep from one revision to the next.
	Steps map[string]Step `json:"steps,omitempty"`
	Stamp Stamp           `json:"stamp,omitzero"`
	// Files are those of the ingress's host that a successor needs.
	Files []File `json:"files,omitempty"`
}

// Stamp orders an application's checkpoints, whichever hosts made them.
type Stamp struct {
	// Term is that of the ingress, and Serial counts its checkpoints from 1.
	Term   uint64 `json:"term"`
	Serial uint64 `json:"serial"`
	// Host is that of the ingress, if another could go on from the checkpoint.
	Host string `json:"host,omitempty"`
}

// File is the start of a file that only grows.
type File struct {
	Name   string  `json:"name"`
	Pieces []Piece `json:"pieces"`
}

// Piece is Length bytes of a file.
type Piece struct {
	Chunk
	Length int64 `json:"length"`
}

// Position is where a source goes on: it opens at Mark, or at its start if there is none, and drops what Skip names.
type Position struct {
	Mark json.RawMessage `json:"mark,omitempty"`
	Skip []Skip          `json:"skip,omitempty"`
	// Inputs names the files or partitions that have not ended, if the source lists them or has ended itself.
	Inputs []string `json:"inputs,omitzero"`
}

// Skip is the first Records records of Place, whose positions there are First to Last.
type Skip struct {
	Place   string `json:"place,omitempty"`
	First   int64  `json:"first"`
	Last    int64  `json:"last"`
	Records int    `json:"records"`
	// Sum is the CRC-32 of the record at First, or 0 if that is not known.
	Sum uint32 `json:"sum,omitempty"`
}

// Totals count a flow's records.
type Totals struct {
	Counts
	Rejected int64 `json:"rejected,omitempty"`
	// Unreadable is the part of Rejected that the sources set aside.
	Unreadable   int64   `json:"unreadable,omitempty"`
	Written      int64   `json:"written,omitempty"`
	ShedAtSplits int64   `json:"shed_at_splits,omitempty"`
	Latency      Latency `json:"latency"`
}

// Counts are what is known of records before any step has them.
type Counts struct {
	Read   int64 `json:"read,omitempty"`
	Shed   int64 `json:"shed,omitempty"`
	Missed int64 `json:"missed,omitempty"`
	Lost   int64 `json:"lost,omitempty"`
}

// Latency counts records by the time that they took.
type Latency struct {
	// Bins maps b to the records that took about 2^(b/32) microseconds.
	Bins    map[int]int64 `json:"bins,omitempty"`
	Seconds float64       `json:"seconds,omitempty"`
}

// Rejects is the file of records set aside, and its length.
type Rejects struct {
	Path string `json:"path,omitempty"`
	Size int64  `json:"size"`
}

// Step is a stage or a sink.
type Step struct {
	// Home is the host that had the mark or the snapshot.
	Home string `json:"home,omitempty"`
	// Mark is how far a sink is.
	Mark []byte `json:"mark,omitempty"`
	// Snapshot is a stateful stage's state, oldest chunk first.
	Snapshot []Chunk `json:"snapshot,omitempty"`
	// Holders is the most hosts that have shared a keyed stage.
	Holders int        `json:"holders,omitempty"`
	Totals  StepTotals `json:"totals"`
}

// StepTotals count what a step did.
type StepTotals struct {
	Work
	Rejected int64 `json:"rejected,omitempty"`
	Faults   int64 `json:"faults,omitempty"`
	Late     int64 `json:"late,omitempty"`
	// Hosts counts the records that each host took.
	Hosts map[string]int64 `json:"hosts,omitempty"`
}

// Work adds up a step's batches. CPU is in seconds.
type Work struct {
	Batches  float64 `json:"batches,omitempty"`
	In       float64 `json:"in,omitempty"`
	Out      float64 `json:"out,omitempty"`
	OutBytes float64 `json:"out_bytes,omitempty"`
	CPU      float64 `json:"cpu,omitempty"`
	// InIn and InCPU are the sums of products that fit a line to CPU against batch size.
	InIn  float64 `json:"in_in,omitempty"`
	InCPU float64 `json:"in_cpu,omitempty"`
	// CPUCPU tells how sure that line is.
	CPUCPU float64 `json:"cpu_cpu,omitempty"`
	// IdleCPU is the part of CPU spent on batches with nothing in or out.
	IdleCPU float64 `json:"idle_cpu,omitempty"`
}

// Chunk names an immutable piece of a snapshot.
type Chunk struct {
	ID   ChunkID `json:"id"`
	Size int     `json:"size"`
}

// ChunkID is the SHA-256 of a chunk's stored bytes.
type ChunkID [32]byte

// MarshalText gives the ID in hex.
func (id ChunkID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads what MarshalText gives.
func (id *ChunkID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("%q is not a chunk's ID", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Add adds o.
func (c *Counts) Add(o Counts) {
	c.Read += o.Read
	c.Shed += o.Shed
	c.Missed += o.Missed
	c.Lost += o.Lost
}
