// Package cost is the one model of CPU for stages, sources, sinks and hops: so
// much for a batch, for each of its records and for each of their bytes.
package cost

import (
	"math"
	"time"
)

const (
	// BatchWork fills a batch. That is many hops' worth, yet short enough to balance.
	BatchWork = 5 * time.Millisecond
	// BatchBytes fill one too.
	BatchBytes = 64 << 10
	// LocalBytes fill a batch of a file that stays on one host. It crosses no link, and so holds up nothing there.
	LocalBytes = 448 << 10
	// stepWork for each step raises BatchWork in a long chain, since every step pays a price for each batch.
	stepWork = 500 * time.Microsecond
)

// Work returns the seconds of CPU that fill a batch for so many steps.
func Work(steps int) float64 { return max(BatchWork, stepWork*time.Duration(steps)).Seconds() }

// Fitting returns how many records of a size make a batch of so many bytes. The last may reach beyond them.
func Fitting(batchBytes, size float64) float64 { return math.Ceil(batchBytes / max(1, size)) }

// Model is in seconds.
type Model struct{ PerBatch, PerRecord, PerByte float64 }

// What is taken for the parts that have not been measured. A hop costs this at each end.
var (
	Hop    = Model{PerBatch: 50e-6, PerByte: 3.3e-9}
	Source = Model{PerBatch: 10e-6, PerRecord: 20e-9, PerByte: 0.5e-9}
	Sink   = Model{PerBatch: 10e-6, PerRecord: 10e-9, PerByte: 0.5e-9}
)

// Record returns the cost of a record of so many bytes, in a batch of so many records.
func (m Model) Record(bytes, batch float64) float64 {
	return m.PerBatch/max(1, batch) + m.PerRecord + m.PerByte*bytes
}

// FullBatch returns the records in a full batch, given the CPU and the bytes of each.
func FullBatch(cpu, bytes float64) float64 {
	return max(1, min(BatchWork.Seconds()/cpu, Fitting(BatchBytes, bytes)))
}
