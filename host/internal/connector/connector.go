// Package connector is what sources and sinks have in common. Each kind is a sub-package.
package connector

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

// Env is what a host gives a connector.
type Env struct {
	// App names the application, for consumer groups and client ids.
	App string
	// Shard is this ingress's index among the application's Shards, which is at least 1.
	Shard, Shards int
	// FS is all that the connector may use of this machine, besides Dir.
	FS allow.FS
	// Dir is a folder of the connector's own that outlives a crash. It may not exist yet.
	Dir string
	// Inputs and Outputs are the embedding program's streams. "-" is stdin and stdout.
	// An output may be shared: each Write to it holds whole lines.
	Inputs  map[string]io.Reader
	Outputs map[string]io.Writer
	// Abandoned passes reads of Inputs from one source to the next. It may be nil.
	Abandoned *Abandoned
	// Patient makes a sink wait for a full disk to clear, where it would otherwise fail.
	Patient bool
	// WantsJSON tells a source that lines of text would all be set aside, so that it may look further for a table.
	WantsJSON bool
	// Metadata asks a source to fill that of its chunks.
	Metadata bool
	// Restart is empty unless the application was started over with --restart. Each restart has a token of its own.
	Restart string
	// Self marks the messages that the application publishes, so that its sources can pass over them.
	// It is empty if it has no source that could meet one.
	Self string
	// Lineage is the same for one sink of one application over the same sources, in every run.
	Lineage string
	// Feed tells a sink what its records come from, and so what it may destroy.
	Feed Feed
	// Recovers tells a sink that it may be opened again at one of its marks.
	Recovers bool
	// Writer is set for a sink that other hosts may take over. One that writes files must claim them.
	Writer claim.Writer
	// KeepOld tells a sink that the file that it would replace cannot be made again.
	KeepOld bool
	// Partial tells a sink with fixed columns that a stop may give it rows with the field "partial".
	Partial bool
	// Reopen is how the host asks sinks to let go of files that were rotated. It may be nil.
	Reopen *Listeners
	// Faults is told what the connector waits out. It may be nil.
	Faults *Faults
	Log    *slog.Logger
}

// PartialField marks the row of a window that a stop closed early.
const PartialField = "partial"

// WithPartial completes a list of columns, if rows may come that need it.
func (e Env) WithPartial(columns []string) []string {
	if !e.Partial || len(columns) == 0 || slices.Contains(columns, PartialField) {
		return columns
	}
	return append(slices.Clip(columns), PartialField)
}

// Feed is what can be said of an application's input as a whole.
type Feed struct {
	// Finite says that it is regular files, read once or a number of times at full speed.
	Finite bool `json:"finite,omitempty"`
	// Lasting says that a source's position outlives the run, as a broker's and
	// an HTTP sender's do. The output so far is then the only copy.
	Lasting bool `json:"lasting,omitempty"`
	// Piped says that records read since the last checkpoint may not come again.
	Piped bool `json:"piped,omitempty"`
}

// Mark is a connector's own versioned record of how far it got. It is stored in checkpoints.
type Mark = json.RawMessage

// Source yields records in order. Read is called from one goroutine; Commit
// and Stop may be called from others at the same time.
type Source interface {
	// Read waits for input and fills the empty chunk with what is at hand: at most
	// limit records and about ChunkBytes. It parses on the calling goroutine, which
	// is how the host measures it. After the last chunk it returns io.EOF and no
	// records. It waits out faults that may pass; any error it returns is final.
	Read(ctx context.Context, chunk *Chunk, limit int) error
	// Live reports whether records arrive whether or not they are read. Only these are shed.
	Live() bool
	// Commit says that everything up to mark is in a stored checkpoint and will not be asked for again.
	// It does not wait out an outage, but returns [ErrPostponed].
	Commit(ctx context.Context, mark Mark) error
	// Stop ends the input early. Read goes on to return whatever was already
	// taken from the outside and would otherwise be lost, then io.EOF.
	Stop()
	Close() error
}

// ErrPostponed says that the broker does not have a position yet, and gets it later if the source stays open.
var ErrPostponed = errors.New("the broker cannot be reached")

// Pauser is a source of several inputs that can leave one unread for a while.
type Pauser interface {
	// Pause may be called during a Read.
	Pause(input string, paused bool)
}

// Suspender is a source that has a better way to stop when it is going to be opened again at its mark.
type Suspender interface{ Suspend() }

// Suspend stops a source that is going to be opened again at its mark.
func Suspend(s Source) {
	if suspender, ok := s.(Suspender); ok {
		suspender.Suspend()
	} else {
		s.Stop()
	}
}

// ChunkBytes is the size that a chunk aims for.
const ChunkBytes = 64 << 10

// Chunk is records from one place. The caller owns it once Read returns.
type Chunk struct {
	// Records is appended to. A record's origin is its position less Place.First.
	Records abi.Records
	Count   int
	// Dropping is the chance with which the caller would have each record dropped, if they come before Lapses.
	// A source that does so sets Thinned, and counts those in Shed. They count towards the limit of the read.
	Dropping float64
	Lapses   time.Time
	Thinned  bool
	Shed     int
	// Room is set by a caller that would take more than ChunkBytes. A source may ignore it.
	Room  int
	Place Place
	// Reading says which input the records are from, and more. A chunk with no records may carry just that.
	provenance.Reading
	// Rejected holds what could not be read as a record.
	Rejected []Rejected
	// Lost counts the records before these that were deleted upstream before they could be read.
	Lost int64
	// Mark reopens the source just after this chunk. It is nil if the source cannot be replayed.
	Mark Mark
	// Arrived is when the records were due, if that was before they were read.
	Arrived time.Time
	// Piped says that the system buffers what comes next, and that one read takes it all.
	Piped bool
	// Backlog counts the records known to be waiting behind these.
	Backlog int64
	// Done is the fraction of a finite input read so far, or 0 if unknown.
	Done float64
}

// Place says where records came from, such as "readings.csv", "line", 2001.
type Place struct {
	Name  string
	Unit  string
	First int64
	// Unordered says that a source reopened at a mark may give other records, or give them in
	// another order. So a count of those that followed the mark does not say which to skip.
	Unordered bool
	// Merged is set on records that came from many places. It has the spot of each position.
	Merged *[]Spot
}

// FileUnit is the unit of a place that is one record. Its position says nothing.
const FileUnit = "file"

// WholeFile is the place of a record that is all of a file.
func WholeFile(name string) Place { return Place{Name: name, Unit: FileUnit, First: 1} }

// Spot is a position in a place.
type Spot struct {
	Place    *Place
	Position int64
}

// At returns where the record at one of its positions was read.
func (p Place) At(position int64) (Place, int64) {
	for p.Merged != nil && position < int64(len(*p.Merged)) {
		spot := (*p.Merged)[position]
		p = *spot.Place
		position = spot.Position
	}
	return p, position
}

// Rejected is input set aside at the source.
type Rejected struct {
	// Position is counted in the Unit of the chunk's Place.
	Position int64
	// Bytes is the input, or only its start when it is longer than abi.MaxRecord.
	Bytes  []byte
	Reason string
}

// Sink takes records in order, from one goroutine. Like a source it waits out
// faults that may pass, until ctx ends; any error it returns is final.
type Sink interface {
	// Write takes records without keeping the slice. It need not wait for the other
	// side. It returns those it can never take, such as one too large for a broker.
	Write(ctx context.Context, records abi.Records) ([]Refused, error)
	// Flush returns once all that was written is delivered. Many writes may share one flush.
	Flush(ctx context.Context) error
	// Sync makes all that was flushed durable. A sink reopened at the mark
	// forgets what came later, if it can.
	Sync(ctx context.Context) (Mark, error)
	Close() error
}

// Tracer is a sink that reads where records came from. Trace precedes the writes of each batch.
type Tracer interface{ Trace(provenance.Table) }

// Progresser is a sink that can tell, during a long Write or Flush, how many records it has delivered in all.
type Progresser interface{ Progress() int64 }

// Ender is a sink that has work to do after the last record of the input, before the last Sync.
// stopped says that a stop cut the input short.
type Ender interface {
	End(ctx context.Context, stopped bool) error
}

// Refused is a record that a sink set aside.
type Refused struct {
	Origin uint32
	Bytes  []byte // a copy
	Reason string
}
