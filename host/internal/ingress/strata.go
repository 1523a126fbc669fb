package ingress

import (
	"iter"
	"math"

	"github.com/weir/weir/host/internal/connector"
)

// stratum is one batch of a sample: a simple random sample of a run of arrivals,
// which is the design that operators are told of and base their intervals on.
type stratum struct {
	pieces []piece
	// weight is the arrivals that each record stands for, and shed how many were dropped to make the batch.
	weight float64
	shed   int
}

// strata empties the queue into batches of about size records, which keep keep of
// them in all, as evenly as whole numbers allow. With probe the first has one record.
func (q *queue) strata(keep, size int, probe bool) iter.Seq[stratum] {
	return func(yield func(stratum) bool) {
		thinned := q.weight()
		if q.count > 0 {
			size = min(size, max(1, int(float64(connector.ChunkBytes)*float64(q.count)/float64(q.recordBytes()))))
		}
		for ; len(q.pieces) > 0; probe = false {
			k := keep / max(1, (keep+size/2)/size)
			if probe {
				k = min(1, keep)
			}
			run := q.takeRun(int(float64(q.count)*float64(k)/float64(max(1, keep))+0.5), k == keep)
			s := stratum{weight: thinned * float64(max(1, run.count)) / float64(max(1, k))}
			if run.count > k {
				s.shed = run.sample(k)
			}
			if s.pieces, keep = run.pieces, keep-k; !yield(s) {
				return
			}
		}
	}
}

func (q *queue) recordBytes() (bytes int) {
	for _, p := range q.pieces {
		bytes += len(p.records)
	}
	return bytes
}

// takeRun removes the first n records, or all that is queued.
func (q *queue) takeRun(n int, all bool) (run queue) {
	if all {
		n = math.MaxInt
	}
	for run.count < n && len(q.pieces) > 0 {
		for _, p := range q.take(n - run.count) {
			run.push(p)
		}
	}
	return run
}
