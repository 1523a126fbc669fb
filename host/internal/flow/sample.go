package flow

import (
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

// This file is how a flow sheds records that are all alike.

// Sources pass on surplus times the records that a sample is likely to keep, and fewSpare more.
const surplus, fewSpare = 1.25, 32

// sample is one batch: a simple random sample of a run of arrivals, which is what operators are told and base their intervals on.
type sample struct {
	pieces []piece
	// weight is the arrivals that each record stands for, and shed how many were dropped to make the batch.
	weight float64
	shed   int
}

// cutRandom empties the live queues into the batches of a sample, if there is room for it.
func (f *Flow) cutRandom(now time.Time) {
	s, live := f.shedder, f.intake.live
	room := s.room(now)
	if room == 0 || !f.mayCut() || !f.windowOpen(now) {
		// Reading may be what holds the stages up.
		f.intake.thinFrom(now, min(1-f.intake.thinning.dropping, s.readChance(now, f.intake.rate.rate(now))))
		// A ration grows with no event to say so.
		s.reached(now, now.Add(s.Timers.Tick))
		return
	}
	s.dropped(now, f.intake.thinTo(1))
	queued, arrivals := live.count(), live.arrivals()
	budget := min(room, queued)
	keep, admitted := budget, s.admit(budget, budget < arrivals)
	chance := s.readChance(now, min(f.intake.rate.rate(now), float64(arrivals)/max(s.sampleSpan(), now.Sub(s.sampledAt)).Seconds()))
	branches, enough := f.allotment.trim(float64(room) / float64(max(1, arrivals)))
	if enough {
		keep = queued
		s.droppedAt = now
	}
	for part := range live.samples(s.random, keep, s.sampleBatch(), s.probing(now)) {
		s.dropped(now, part.shed)
		b := f.cutFor(now, part.pieces, branches)
		b.header.Weight = part.weight
		b.admitted = admitted
		b.admitted.spared = b.count() * (keep - budget) / max(1, keep)
		f.launch(now, b)
	}
	f.intake.thinFrom(now, chance)
	s.sampled(now)
}

// readChance is the part of so many arrivals a second that is worth reading.
func (s *shedder) readChance(now time.Time, rate float64) float64 {
	if s.allotment.spares() {
		return 1
	}
	for _, in := range s.intake.inputs {
		rate += float64(in.backlog) / s.target().Seconds()
	}
	// No more can be kept than this host has time to parse, and to run the stages on if they are here.
	c := s.sizer.costs
	cpu := surplus * c.source.CPU / max(1, c.source.Out)
	if s.sizer.router.hops == 0 {
		full, thinned := s.allotment.work()
		cpu += full + thinned
	}
	wanted := min(max(s.controller.Limit()/s.target().Seconds(), s.window.throughput.rate(now)), s.Cores/cpu)
	return min(1, (surplus*wanted+fewSpare/s.sampleSpan().Seconds())/rate)
}

// samples empties the lane into batches of about size records, which keep keep of
// them in all, as evenly as whole numbers allow. With probe the first has one record.
func (l lane) samples(random *rand.Rand, keep, size int, probe bool) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		count := max(1, l.count())
		thinned := max(1, float64(l.arrivals())/float64(count))
		if l.count() == 0 && l.arrivals() > 0 {
			thinned++ // so that the batch still tells of a drop
		}
		size = min(size, max(1, connector.ChunkBytes*count/max(1, l.recordBytes())))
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
			s := sample{weight: thinned * float64(max(1, run.count)) / float64(max(1, k))}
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

// arrivals counts the queued records, and those that were shed from among them.
func (l lane) arrivals() (records int) {
	for p := range l.pieces() {
		records += p.count + int(p.counts.Shed)
	}
	return records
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
	return q.thin(func(p *piece) int {
		return p.keep(func() bool {
			wanted := random.IntN(left) < k
			left--
			if wanted {
				k--
			}
			return wanted
		})
	})
}

func (l lane) recordBytes() (bytes int) {
	for p := range l.pieces() {
		bytes += len(p.records)
	}
	return bytes
}
