package message

import (
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk/abi"
)

// Fork returns the batch as each of the children is given it. The trail goes
// with the first alone, so that it reaches the ingress once. Each has its own hold of the buffer.
func (b *Batch) Fork(children []int) []*Batch {
	forks, table := make([]*Batch, len(children)), b.tableFor(children)
	for i, step := range children {
		fork := *b
		fork.Step = step
		fork.Table = table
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

// tableFor gives the pairs of a join their weights, and takes the weights off what is already an estimate.
func (b *Batch) tableFor(children []int) []byte {
	table := provenance.Table(b.Table)
	design, found := table.Design()
	switch {
	case !found:
		return table
	case b.Header.Flags&abi.Sampled == 0:
		return table.WithDesign(nil)
	case design.AfterJoin == 0 || !slices.Contains(children, design.AfterJoin):
		return table
	}
	for i := range design.Picks {
		design.Picks[i].Weight = design.Picks[i].Paired
	}
	return table.WithDesign(design)
}

// thin keeps each record with the given probability, alike on every attempt.
// It spares protected records, and keeps or drops all of a join's key.
func (b *Batch) thin(keep float64) {
	random := rand.New(rand.NewPCG(b.Header.Seed, uint64(b.Step)))
	design, designed := provenance.Table(b.Table).Design()
	var kept abi.Records
	shed := 0
	for origin, record := range b.Records.All() {
		var pick sampling.Pick
		if designed {
			pick, _ = design.Find(origin)
		}
		draw := random.Float64()
		if pick.Class&sampling.Joined != 0 {
			draw = pick.Class.Draw(uint64(b.Step))
		}
		if draw < keep || pick.Class&sampling.Protected != 0 {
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
	switch {
	case keep == 0:
	case designed:
		design.Thin(float32(keep), shed)
		b.Table = provenance.Table(b.Table).WithDesign(design)
	default:
		b.Header.Weight /= keep
	}
	if shed > 0 {
		b.Trail = b.Trail.With(Visit{Step: b.Step, Shed: shed})
	}
}
