package flow

import (
	"iter"
	"math"
	"math/rand/v2"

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

// strata empties the lane into batches of about size records, which keep keep of
// them in all, as evenly as whole numbers allow. With probe the first has one record.
func (l lane) strata(random *rand.Rand, keep, size int, probe bool) iter.Seq[stratum] {
	return func(yield func(stratum) bool) {
		thinned, recordBytes := l.means()
		if recordBytes > 0 {
			size = min(size, max(1, int(connector.ChunkBytes/recordBytes)))
		}
		for ; !l.empty(); probe = false {
			k := keep / max(1, (keep+size/2)/size)
			if probe {
				k = min(1, keep)
			}
			n := math.MaxInt
			if k < keep {
				n = int(float64(l.count())*float64(k)/float64(keep) + 0.5)
			}
			run := l.takeRun(n)
			s := stratum{weight: thinned * float64(max(1, run.count)) / float64(max(1, k))}
			if run.count > k {
				s.shed = run.sample(random, k)
			}
			s.pieces = run.pieces
			keep -= k
			if !yield(s) {
				return
			}
		}
	}
}

// means returns the arrivals that each queued record stands for, and its size.
func (l lane) means() (weight, bytes float64) {
	var shed int64
	for _, q := range l {
		for _, p := range q.pieces {
			shed += p.counts.Shed
			bytes += float64(len(p.records))
		}
	}
	count := float64(l.count())
	return max(1, (count+float64(shed))/max(1, count)), bytes / max(1, count)
}

// takeRun removes the first n records, or all if there are fewer.
func (l lane) takeRun(n int) (run queue) {
	for q := l.first(); q != nil && run.count < n; q = l.first() {
		run.push(q.pop(n - run.count))
	}
	return run
}

// sample keeps k of the queued records, each set of k being as likely as any other. It returns how many it shed.
func (q *queue) sample(random *rand.Rand, k int) (shed int) {
	left := q.count
	return q.thin(func() bool {
		wanted := random.IntN(left) < k
		left--
		if wanted {
			k--
		}
		return wanted
	})
}
