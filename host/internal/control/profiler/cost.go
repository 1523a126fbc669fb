// Package profiler turns measurements of batches into costs.
package profiler

import (
	"math"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/cost"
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
	// CPUCPU tells how sure that line is.
	CPUCPU float64 `json:"cpu_cpu"`
	// IdleCPU is the part of CPU spent on batches with nothing in or out.
	IdleCPU float64 `json:"idle_cpu"`
}

// Of returns the sums of one visit.
func Of(v message.Visit) Sums {
	in, cpu := float64(v.In), v.CPU.Seconds()
	s := Sums{Batches: 1, In: in, Out: float64(v.Out), OutBytes: float64(v.OutBytes), CPU: cpu, InIn: in * in, InCPU: in * cpu, CPUCPU: cpu * cpu}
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
		InIn: fade*s.InIn + o.InIn, InCPU: fade*s.InCPU + o.InCPU, CPUCPU: fade*s.CPUCPU + o.CPUCPU, IdleCPU: fade*s.IdleCPU + o.IdleCPU,
	}
}

// Fade returns the weight that measurements keep after age. It stops at a
// half, so that one batch after a long pause does not outweigh all before it.
func Fade(age, halfLife time.Duration) float64 {
	return math.Exp2(-min(1, float64(age)/float64(halfLife)))
}

// Cost returns the means. A stage that has seen nothing passes everything for free.
func (s Sums) Cost() status.Cost {
	means := status.Cost{Selectivity: 1, CPUPerBatch: s.perBatch(), Records: int64(math.Round(s.In))}
	if s.In > 0 {
		means.CPU = max(0, s.CPU-s.IdleCPU) / s.In
		means.Selectivity = s.Out / s.In
	}
	if s.Out > 0 {
		means.Bytes = s.OutBytes / s.Out
	}
	return means
}

// Model divides the CPU between batches and records. The cost of bytes is in that of a record, at the sizes seen.
func (s Sums) Model() cost.Model {
	model := cost.Model{PerBatch: s.perBatch()}
	if s.In > 0 {
		model.PerRecord = max(0, s.CPU-model.PerBatch*s.Batches) / s.In
	}
	return model
}

// InBatchesOf returns the cost of a record had batches so many, or as it was if they had more.
func (s Sums) InBatchesOf(records float64) float64 {
	if s.In == 0 {
		return 0
	}
	return s.Model().Record(0, max(records, s.In/s.Batches))
}

// Slowness returns the CPU of a part of s, such as one host's, over what s would have taken for the same batches.
func (s Sums) Slowness(part Sums) float64 {
	model := s.Model()
	if expected := model.PerBatch*part.Batches + model.PerRecord*part.In; expected > 0 {
		return part.CPU / expected
	}
	return 1
}

// perBatch is the intercept of the least-squares line. It shrinks to 0 as it comes within
// two standard errors of that, so doubt leaves the cost with the records and promises too little.
func (s Sums) perBatch() float64 {
	if s.Batches == 0 {
		return 0
	}
	if s.In == 0 {
		return s.CPU / s.Batches
	}
	spread := s.InIn - s.In*s.In/s.Batches
	if s.Batches <= 2 || spread*s.Batches <= 1e-4*s.In*s.In {
		return 0
	}
	together := s.InCPU - s.In*s.CPU/s.Batches
	slope := max(0, together/spread)
	intercept := (s.CPU - slope*s.In) / s.Batches
	if intercept <= 0 {
		return 0
	}
	residual := max(0, s.CPUCPU-s.CPU*s.CPU/s.Batches-slope*together) / (s.Batches - 2)
	variance := residual * s.InIn / (s.Batches * spread)
	return max(0, intercept-4*variance/intercept)
}
