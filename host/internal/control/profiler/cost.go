// Package profiler turns measurements of batches into costs.
package profiler

import (
	"math"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/status"
)

// Sums adds up batches. It is stored in checkpoints and cost tables.
type Sums struct {
	Batches  float64 `json:"batches"`
	In       float64 `json:"in"`
	Out      float64 `json:"out"`
	OutBytes float64 `json:"out_bytes"`
	CPU      float64 `json:"cpu"`
	// InIn and InCPU are the sums of products that fit a line to CPU against batch size.
	InIn  float64 `json:"in_in"`
	InCPU float64 `json:"in_cpu"`
	// IdleCPU is the part of CPU spent on batches with nothing in or out.
	IdleCPU float64 `json:"idle_cpu"`
}

// Of returns the sums of one visit.
func Of(v message.Visit) Sums {
	in, cpu := float64(v.In), v.CPU.Seconds()
	s := Sums{Batches: 1, In: in, Out: float64(v.Out), OutBytes: float64(v.OutBytes), CPU: cpu, InIn: in * in, InCPU: in * cpu}
	if v.In == 0 && v.Out == 0 {
		s.IdleCPU = cpu
	}
	return s
}

// Add adds o, first scaling what s holds by fade.
func (s *Sums) Add(fade float64, o Sums) {
	*s = Sums{
		Batches: fade*s.Batches + o.Batches, In: fade*s.In + o.In, Out: fade*s.Out + o.Out,
		OutBytes: fade*s.OutBytes + o.OutBytes, CPU: fade*s.CPU + o.CPU,
		InIn: fade*s.InIn + o.InIn, InCPU: fade*s.InCPU + o.InCPU, IdleCPU: fade*s.IdleCPU + o.IdleCPU,
	}
}

// Fade returns the weight that measurements keep after age. It stops at a
// half, so that one batch after a long pause does not outweigh all before it.
func Fade(age, halfLife time.Duration) float64 {
	return math.Exp2(-min(1, float64(age)/float64(halfLife)))
}

// Cost returns the means. A stage that has seen nothing passes everything for free.
func (s Sums) Cost() status.Cost {
	cost := status.Cost{Selectivity: 1, CPUPerBatch: s.perBatch(), Records: int64(math.Round(s.In))}
	if s.In > 0 {
		cost.CPU, cost.Selectivity = max(0, s.CPU-s.IdleCPU)/s.In, s.Out/s.In
	}
	if s.Out > 0 {
		cost.Bytes = s.OutBytes / s.Out
	}
	return cost
}

// perBatch is the intercept of the least-squares line, or 0 if batch sizes hardly differ.
func (s Sums) perBatch() float64 {
	if s.Batches == 0 {
		return 0
	}
	if s.In == 0 {
		return s.CPU / s.Batches
	}
	spread := s.Batches*s.InIn - s.In*s.In
	if spread < 1e-4*s.In*s.In {
		return 0
	}
	slope := max(0, (s.Batches*s.InCPU-s.In*s.CPU)/spread)
	return max(0, (s.CPU-slope*s.In)/s.Batches)
}
