package costs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/sdk/abi"
)

const badFit = "its line of cost against size fits badly"

// FollowsSize reports whether CPUBase and CPUPerByte can be trusted for records of other sizes.
func (s Service) FollowsSize() bool {
	return s.Fit > 0 && !slices.ContainsFunc(s.Warnings, func(w string) bool { return strings.HasPrefix(w, badFit) })
}

// bySize is the mean bytes and CPU of a record in each group, smallest first.
type bySize struct {
	bytes, cpu []float64
	// noise is the standard error of a group's CPU, as a fraction.
	noise float64
}

// sizeBatches divides the sample into equal groups by size, and returns a full batch of each with its mean size.
func (b *bench) sizeBatches() (batches []sandbox.Input, sizes []float64) {
	type record struct {
		origin uint32
		bytes  []byte
	}
	all := make([]record, 0, b.count)
	for origin, bytes := range b.records.All() {
		all = append(all, record{origin, bytes})
	}
	slices.SortStableFunc(all, func(a, b record) int { return cmp.Compare(len(a.bytes), len(b.bytes)) })
	groups := min(sizeGroups, len(all))
	for g := range groups {
		group := all[g*len(all)/groups : (g+1)*len(all)/groups]
		count := int(cost.FullBatch(b.row.CPU, float64(abi.RecordOverhead+len(group[len(group)/2].bytes))))
		var records abi.Records
		for i := range count {
			r := group[(2*i+1)*len(group)/(2*count)]
			records = records.Append(r.origin, r.bytes)
		}
		batches = append(batches, b.batch(records))
		sizes = append(sizes, float64(len(records))/float64(count)-abi.RecordOverhead)
	}
	return batches, sizes
}

// timeSizes returns nothing if the sample's sizes are too alike. Groups take turns, so that a slow moment falls on all.
func (b *bench) timeSizes(ctx context.Context) (bySize, error) {
	if b.row.Stateful && b.stage.Builtin() {
		return bySize{}, nil // What these cost follows their keys, and they take partial results only in order.
	}
	batches, sizes := b.sizeBatches()
	if least, most := sizes[0], sizes[len(sizes)-1]; most < minSizeRatio*least || most < least+minSizeRange {
		return bySize{}, nil
	}
	operator, err := b.start(ctx)
	if err != nil {
		return bySize{}, err
	}
	defer operator.Close()
	times, records := make([][]time.Duration, len(batches)), make([]int, len(batches))
	for end := b.used + b.duration/sizeShare; len(times[0]) < sizeRounds || b.used < end && operator.Memory() < b.memoryLimit()/2; {
		for g, batch := range batches {
			t, err := b.time(ctx, operator, batch)
			if err != nil {
				return bySize{}, err
			}
			times[g] = append(times[g], t.cpu)
			records[g] = t.records
		}
	}
	return summarize(sizes, records, times), nil
}

// summarize judges each time against the others of its round, since a slow spell of the machine falls on all of them.
func summarize(sizes []float64, records []int, times [][]time.Duration) bySize {
	rounds := len(times[0])
	totals := make([]float64, rounds)
	for _, group := range times {
		for r, cpu := range group {
			totals[r] += max(cpu, 1).Seconds()
		}
	}
	timed, typical := bySize{bytes: sizes}, median(totals)
	var deviations []float64
	for g, group := range times {
		shares := make([]float64, rounds)
		for r, cpu := range group {
			shares[r] = max(cpu, 1).Seconds() / totals[r]
		}
		share := median(shares)
		for _, other := range shares {
			deviations = append(deviations, math.Abs(other/share-1))
		}
		timed.cpu = append(timed.cpu, share*typical/float64(max(1, records[g])))
	}
	// A median's standard error is about 1.9 median deviations over the root of the count.
	timed.noise = 1.9 * median(deviations) / math.Sqrt(float64(rounds))
	return timed
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// line returns the least-squares line that has no negative term.
func (s bySize) line() cost.Model {
	base, perByte := stat.LinearRegression(s.bytes, s.cpu, nil, false)
	switch {
	case !(perByte > 0):
		return cost.Model{PerRecord: stat.Mean(s.cpu, nil)}
	case base < 0:
		_, perByte = stat.LinearRegression(s.bytes, s.cpu, nil, true)
		return cost.Model{PerByte: perByte}
	}
	return cost.Model{PerRecord: base, PerByte: perByte}
}

// miss estimates the fraction by which the line is off: among the groups, or at a size beyond
// them, where either chance or a bend would show. R² sees neither: a parabola has over 0.9.
func (s bySize) miss(line cost.Model, far float64) float64 {
	n := float64(len(s.bytes))
	var squares float64
	for g, bytes := range s.bytes {
		squares += math.Pow(s.cpu[g]-line.Record(bytes, 1), 2)
	}
	scatter := math.Sqrt(squares / max(1, n-2))
	mean, variance := stat.PopMeanVariance(s.bytes, nil)
	promised := line.Record(far, 1)
	chance := 2 * scatter * math.Sqrt((1+(far-mean)*(far-mean)/variance)/n)

	// A bend shows in the chord from the middle group to the largest, and is taken to go on as much again.
	// The chord magnifies noise, so only what exceeds that is a bend.
	bend := 0.0
	middle, last := len(s.bytes)/2, len(s.bytes)-1
	for middle > 0 && s.bytes[last] < minSizeRatio*s.bytes[middle] {
		middle--
	}
	if run := s.bytes[last] - s.bytes[middle]; run > 0 {
		lever := (far - s.bytes[last]) / run
		noise := 2 * max(s.noise, leastNoise) * math.Hypot((1+lever)*s.cpu[last], lever*s.cpu[middle])
		bend = 2 * max(0, math.Abs(s.cpu[last]+lever*(s.cpu[last]-s.cpu[middle])-promised)-noise)
	}
	return max(scatter/stat.Mean(s.cpu, nil), chance/promised, bend/promised)
}

// fitLine sets the row's line, scaled so that it gives CPU at the mean size.
func (s *Service) fitLine(timed bySize) {
	s.CPUBase = s.CPU
	if len(timed.bytes) == 0 || slices.Max(timed.cpu) == 0 {
		return
	}
	line := timed.line()
	scale := s.CPU / line.Record(s.BytesIn, 1)
	s.CPUBase = scale * line.PerRecord
	s.CPUPerByte = scale * line.PerByte
	s.Fit = 1 // if every group cost the same
	if r := stat.Correlation(timed.bytes, timed.cpu, nil); !math.IsNaN(r) {
		s.Fit = min(1, r*r)
	}
	if timed.miss(line, farSize*s.BytesIn) > maxMiss {
		s.warn("%s (R² %.2f), so profile records of the size that you plan for", badFit, s.Fit)
	}
}
