package message

import (
	"math/rand/v2"

	"github.com/weir/weir/sdk/abi"
)

// Fork returns the batch as each of the children is given it. The trail goes
// with the first alone, so that it reaches the ingress once. Each has its own hold of the buffer.
func (b *Batch) Fork(children []int) []*Batch {
	forks := make([]*Batch, len(children))
	for i, step := range children {
		fork := *b
		fork.Step = step
		if i > 0 {
			fork.Trail = Trail{}
		}
		if keep := b.Route[step].Keep; keep < 1 {
			fork.thin(keep)
		}
		fork.Buffer.Hold()
		forks[i] = &fork
	}
	return forks
}

// thin keeps each record with the given probability, alike on every attempt.
func (b *Batch) thin(keep float64) {
	random := rand.New(rand.NewPCG(b.Header.Seed, uint64(b.Step)))
	var kept abi.Records
	shed := 0
	for origin, record := range b.Records.All() {
		if random.Float64() < keep {
			kept = kept.Append(origin, record)
		} else {
			shed++
		}
	}
	b.Records = kept
	b.Buffer = nil
	b.Header.Count -= uint32(shed)
	b.Header.Flags |= abi.Sampled
	b.Header.Sample = 0
	if keep > 0 {
		b.Header.Weight /= keep
	}
	if shed > 0 {
		b.Trail = b.Trail.With(Visit{Step: b.Step, Shed: shed})
	}
}
