package flow

import "time"

// thinning drops live records as they arrive, all with one chance, so that they take neither parsing nor memory.
// A sample of what is left is still a simple random sample of all.
type thinning struct {
	// dropping is the chance of a drop. It lapses with a pause in the arrivals, since they may then be few.
	dropping float64
	since    time.Time
}

// thinningLapses is that pause.
const thinningLapses = 100 * time.Millisecond

func (t *intake) thinFrom(now time.Time, chance float64) { t.thinning = thinning{1 - chance, now} }

// dropChance is that of the records that arrive now.
func (t *intake) dropChance(now time.Time) float64 {
	if t.live.empty() && now.Sub(t.thinning.since) > thinningLapses {
		return 0
	}
	return t.thinning.dropping
}

// thinTo leaves every queued live record with the same chance of having come so far: a
// factor times the least that any had. Later arrivals get that too. It returns how many it shed.
func (t *intake) thinTo(factor float64) (shed int) {
	chance := 1.0
	for p := range t.live.pieces() {
		chance = min(chance, 1-p.dropping)
	}
	t.thinning.dropping = 1 - factor*chance
	for _, q := range t.live {
		shed += q.thin(func(p *piece) int { return t.thin(p, t.thinning.dropping) })
	}
	return shed
}

// thin raises the chance of a drop that a piece's records have run.
func (t *intake) thin(p *piece, dropping float64) (shed int) {
	if dropping <= p.dropping {
		return 0
	}
	chance := (1 - dropping) / (1 - p.dropping)
	p.dropping = dropping
	return p.keep(func() bool { return t.random.Float64() < chance })
}
