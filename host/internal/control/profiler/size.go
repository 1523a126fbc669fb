package profiler

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// A cost for each byte counts if it is sureBy standard errors above 0, and the sizes of batches' records spread by leastSpread.
const sureBy, leastSpread = 3, 0.02

// Sizes are the sums that extend the line of [Sums] to the bytes of each batch's input.
type Sizes struct {
	InBytes    float64 `json:"in_bytes,omitempty"`
	BytesBytes float64 `json:"bytes_bytes,omitempty"`
	BytesIn    float64 `json:"bytes_in,omitempty"`
	BytesCPU   float64 `json:"bytes_cpu,omitempty"`
}

func sizesOf(batch Sums, bytes float64) Sizes {
	return Sizes{InBytes: bytes, BytesBytes: bytes * bytes, BytesIn: bytes * batch.In, BytesCPU: bytes * batch.CPU}
}

func (s *Sizes) add(fade float64, o Sizes) {
	*s = Sizes{fade*s.InBytes + o.InBytes, fade*s.BytesBytes + o.BytesBytes, fade*s.BytesIn + o.BytesIn, fade*s.BytesCPU + o.BytesCPU}
}

// ByBytes returns the share of a record's cost that grows with its size, and the R² of that line.
// Both are 0 if the batches do not tell, as when all records have one size.
func (e Entry) ByBytes() (share, fit float64) {
	s := e.Recent
	if s.Batches < 10 || s.In == 0 || e.InBytes == 0 || s.CPU == 0 {
		return 0, 0
	}
	// In units of the mean batch. One more, empty and free, decides the line where all batches are cut at the same bytes.
	records, bytes, cpu := s.In/s.Batches, e.InBytes/s.Batches, s.CPU/s.Batches
	rr, bb, rb := s.InIn/records/records, e.BytesBytes/bytes/bytes, e.BytesIn/records/bytes
	products := mat.NewSymDense(3, []float64{s.Batches + 1, s.Batches, s.Batches, s.Batches, rr, rb, s.Batches, rb, bb})
	withCPU := mat.NewVecDense(3, []float64{s.Batches, s.InCPU / records / cpu, e.BytesCPU / bytes / cpu})
	var inverse mat.Dense
	if rr-2*rb+bb < leastSpread*leastSpread*s.Batches || inverse.Inverse(products) != nil {
		return 0, 0
	}
	var line mat.VecDense
	line.MulVec(&inverse, withCPU)
	squares := s.CPUCPU / cpu / cpu
	residual := max(0, squares-mat.Dot(&line, withCPU))
	perByte := line.AtVec(2)
	if !(perByte > sureBy*math.Sqrt(residual/(s.Batches-3)*inverse.At(2, 2))) {
		return 0, 0
	}
	return perByte / (perByte + max(0, line.AtVec(1))), max(1e-3, 1-residual/(squares-s.Batches))
}
