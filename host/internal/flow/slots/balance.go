package slots

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/keyed"
)

// placement names a host for each slot.
type placement [keyed.Slots]string

// balance rounds a plan's shares to slots, by the records that each has had of late.
type balance struct {
	records  [keyed.Slots]float64
	total    float64
	halvedAt time.Time
	// trust is how much of the slots' differences is more than chance, as of the last review.
	trust float64
	hot   hotKey
	// room is the memory that one host may be given, or 0 for any.
	room int64

	// goal is where the slots should be. unmet says that some were elsewhere at the last review.
	goal  placement
	unmet bool

	// Since the last review there were so many batches, of which some found the holders behind, and they spent CPU.
	shares           []message.Share
	reviewedAt       time.Time
	batches, crowded int
	spent            time.Duration
	// regret is the CPU that a better placement would have taken off the busiest host.
	regret time.Duration
}

// hotKey finds the key that has most of the busiest slot's records, by the majority vote of Boyer and Moore.
type hotKey struct {
	slot uint8
	key  []byte
	// lead is how many more of the seen records have had the key than have not.
	lead, seen float64
}

func (k *hotKey) vote(key []byte) {
	k.seen++
	switch {
	case bytes.Equal(key, k.key):
		k.lead++
	case k.lead >= 1:
		k.lead--
	default:
		k.key = append(k.key[:0], key...)
		k.lead = 1
	}
}

// hotShare is at most the hot key's fraction of all records.
func (b *balance) hotShare() float64 {
	return b.load(b.hot.slot) * b.hot.lead / max(1, b.hot.seen)
}

func (b *balance) note(records *[keyed.Slots]int, crowded bool) {
	for slot, n := range records {
		b.records[slot] += float64(n)
		b.total += float64(n)
	}
	b.batches++
	if crowded {
		b.crowded++
	}
}

// load is a slot's fraction of the records. Taking chance for load would move the slots that were lucky, and so too little.
func (b *balance) load(slot uint8) float64 {
	return b.trust*b.records[slot]/max(1, b.total) + (1-b.trust)/keyed.Slots
}

// weigh compares the variance of the counts with their mean, which is what chance alone would make it.
func (b *balance) weigh() {
	mean, variance := b.total/keyed.Slots, 0.0
	for _, n := range b.records {
		variance += (n - mean) * (n - mean) / keyed.Slots
	}
	b.trust = 0
	if variance > mean {
		b.trust = 1 - mean/variance
	}
}

// worth is the load that moving a slot shifts, for its price.
func (b *balance) worth(slot uint8, sizes *Sizes) float64 {
	return b.load(slot) / float64(movePrice/keyed.Slots+time.Duration(sizes[slot].Bytes)*bytePrice)
}

func (b *balance) due(now time.Time, shares []message.Share) bool {
	return now.Sub(b.reviewedAt) >= reviewEvery || !slices.Equal(shares, b.shares)
}

// review sets a new goal for a clear gain. A new plan has weighed the price of moves already. Under the same plan, with
// holders that keep up and have room, it waits until the imbalance has cost as much as the moves would.
func (b *balance) review(now time.Time, shares []message.Share, owners placement, sizes *Sizes) {
	replanned := !slices.Equal(shares, b.shares)
	b.weigh()
	b.shares = shares
	b.reviewedAt = now
	shares = filled(shares)
	better := b.place(shares, owners, sizes)
	was, would := b.strain(shares, &b.goal), b.strain(shares, &better)
	gain := 1 - would/was
	unplanned := !slices.ContainsFunc(b.shares, func(s message.Share) bool { return s.Fraction > 0 })
	b.regret += time.Duration(gain * float64(b.spent))
	switch {
	case math.IsInf(was, 1) || b.overfull(shares, &b.goal, sizes) && !b.overfull(shares, &better, sizes):
		b.goal = better
		b.regret = 0
	case unplanned || gain < clearGain:
		b.regret = 0
	case replanned || 2*b.crowded > b.batches || b.regret >= price(&owners, &better, sizes):
		b.goal = better
		b.regret = 0
	}
	b.unmet = b.goal != owners
	b.batches = 0
	b.crowded = 0
	b.spent = 0
	b.age(now)
}

// filled returns the shares, or equal ones if there is no plan.
func filled(shares []message.Share) []message.Share {
	if slices.ContainsFunc(shares, func(s message.Share) bool { return s.Fraction > 0 }) {
		return shares
	}
	equal := slices.Clone(shares)
	for i := range equal {
		equal[i].Fraction = 1 / float64(len(equal))
	}
	return equal
}

func (b *balance) age(now time.Time) {
	if busiest := uint8(slices.Index(b.records[:], slices.Max(b.records[:]))); busiest != b.hot.slot {
		b.hot = hotKey{slot: busiest}
	}
	if age := now.Sub(b.halvedAt); age < halfLife || age < longHalfLife && b.total < enoughRecords {
		return
	}
	b.halvedAt = now
	for slot := range b.records {
		b.records[slot] /= 2
	}
	b.total /= 2
	b.hot.lead /= 2
	b.hot.seen /= 2
}

func price(from, to *placement, sizes *Sizes) time.Duration {
	total := movePrice
	for slot := range from {
		if from[slot] != to[slot] {
			total += time.Duration(sizes[slot].Bytes) * bytePrice
		}
	}
	return total
}

func shareOf(shares []message.Share, host string) (index int, listed bool) {
	index = slices.IndexFunc(shares, func(s message.Share) bool { return s.Host == host })
	return index, index >= 0
}

// strain is the greatest load of a host for its share. It is infinite if a host that has slots may have none.
func (b *balance) strain(shares []message.Share, p *placement) (worst float64) {
	loads := make([]float64, len(shares))
	for slot, host := range p {
		i, listed := shareOf(shares, host)
		if !listed {
			return math.Inf(1)
		}
		loads[i] += b.load(uint8(slot))
		worst = max(worst, loads[i]/(shares[i].Fraction+slack))
	}
	return worst
}

// overfull reports whether a host has too much state. All that have any are among the shares.
func (b *balance) overfull(shares []message.Share, p *placement, sizes *Sizes) bool {
	memory := make([]int64, len(shares))
	for slot, host := range p {
		i, _ := shareOf(shares, host)
		memory[i] += sizes[slot].Memory()
	}
	return b.room > 0 && float64(slices.Max(memory)) > overfullShare*float64(b.room)
}

// place leaves as much state where it is as the shares allow. Heavy slots come first, since they decide how even the load can be.
func (b *balance) place(shares []message.Share, owners placement, sizes *Sizes) (p placement) {
	if len(shares) == 1 {
		return placement(slices.Repeat([]string{shares[0].Host}, keyed.Slots))
	}
	loads, memory, ceiling := make([]float64, len(shares)), make([]int64, len(shares)), leeway
	// If all together lack the room, none is spared.
	roomy := b.room > 0 && sizes.total().Memory() <= b.room*int64(len(shares))
	hasRoom := func(i int, slot uint8) bool { return !roomy || memory[i]+sizes[slot].Memory() <= b.room }
	strainWith := func(i int, slot uint8) float64 { return (loads[i] + b.load(slot)) / shares[i].Fraction }
	put := func(i int, slot uint8) {
		loads[i] += b.load(slot)
		memory[i] += sizes[slot].Memory()
		p[slot] = shares[i].Host
	}
	stays := func(slot uint8) bool {
		i, listed := shareOf(shares, owners[slot])
		fits := listed && strainWith(i, slot) <= ceiling && hasRoom(i, slot)
		if fits {
			put(i, slot)
		}
		return fits
	}
	easiest := func(slot uint8) (best int) {
		for i := range shares {
			if room := hasRoom(i, slot); room && !hasRoom(best, slot) || room == hasRoom(best, slot) && strainWith(i, slot) < strainWith(best, slot) {
				best = i
			}
		}
		return best
	}

	byLoad := func(x, y uint8) int { return cmp.Compare(b.load(y), b.load(x)) }
	light := slices.SortedStableFunc(keyed.AllSlots.All(), byLoad)
	for ; len(light) > 0 && b.load(light[0]) > heavy; light = light[1:] {
		best := easiest(light[0])
		ceiling = max(ceiling, leeway*strainWith(best, light[0]))
		if !stays(light[0]) {
			put(best, light[0])
		}
	}
	slices.SortStableFunc(light, func(x, y uint8) int { return cmp.Compare(b.worth(x, sizes), b.worth(y, sizes)) })
	leaving := slices.DeleteFunc(light, stays)
	slices.SortStableFunc(leaving, byLoad)
	for _, slot := range leaving {
		put(easiest(slot), slot)
	}
	return p
}
