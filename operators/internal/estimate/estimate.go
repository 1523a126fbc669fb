// Package estimate scales the totals of sampled batches, and gives their 95% intervals.
//
// Each batch is a stratum, and a group is a domain within it: a sampled record
// of another group, or one that a filter dropped, counts as a zero. So a
// group's own sums and the size of the sample are all that is needed.
package estimate

import "math"

// minSingles is how many batches of one record it takes to trust their spread.
const minSingles = 10

// Design is how a batch was sampled.
type Design struct {
	Weight float64
	// Size is that of a simple random sample, or 0 if records were kept independently.
	Size int
}

// Single reports whether the batch is one record standing for several, which
// by itself shows no spread.
func (d Design) Single() bool { return d.Size == 1 && d.Weight > 1 }

// Singles tallies the single batches of a window, whatever groups they fell in.
type Singles struct {
	count   int
	squares float64 // of their weights
}

// Add notes a single batch.
func (s *Singles) Add(d Design) {
	s.count++
	s.squares += d.Weight * d.Weight
}

// Moments are the number, sum and sum of squares of some values.
type Moments struct{ N, Sum, Squares float64 }

// Add adds factor times other.
func (m *Moments) Add(other Moments, factor float64) {
	m.N += factor * other.N
	m.Sum += factor * other.Sum
	m.Squares += factor * other.Squares
}

// line is the statistic slope × value + offset, which is 0 outside the group.
type line struct{ slope, offset float64 }

func (l line) sum(m Moments) float64 { return l.slope*m.Sum + l.offset*m.N }

func (l line) squares(m Moments) float64 {
	if l.slope == 0 { // whatever Squares is, even infinite
		return l.offset * l.offset * m.N
	}
	return l.slope*l.slope*m.Squares + 2*l.slope*l.offset*m.Sum + l.offset*l.offset*m.N
}

// Total estimates one field of one group.
type Total struct {
	// Batch gathers the batch in hand, until EndBatch.
	Batch Moments

	seen, unseen  Moments
	weightSquares float64
	// spread is such that a line's squares over it are that line's variance.
	spread Moments
	// Single batches are kept apart, weighted by w(w-1) and by w².
	independent, pooled Moments
}

// EndBatch takes in Batch and clears it.
func (t *Total) EndBatch(d Design) {
	b, w, n := t.Batch, d.Weight, float64(d.Size)
	t.Batch = Moments{}
	t.seen.Add(b, 1)
	t.weightSquares += w * w * b.N
	if w <= 1 {
		return
	}
	t.unseen.Add(b, w-1)
	switch {
	case d.Single() && b.N <= 1:
		t.independent.Add(b, w*(w-1))
		t.pooled.Add(b, w*w)
	case b.N > n: // kept independently, or a stage made several records of one
		t.spread.Add(b, w*(w-1))
	case b.N > 0:
		centred := Moments{N: b.N - b.N*b.N/n, Sum: b.Sum - b.Sum*b.N/n, Squares: b.Squares - b.Sum*b.Sum/n}
		t.spread.Add(centred, w*(w-1)*n/(n-1))
	}
}

// Exact reports whether none of the values stood for others.
func (t *Total) Exact() bool { return t.unseen.N == 0 }

// Kept is the fraction of the values that were seen.
func (t *Total) Kept() float64 {
	if t.Exact() {
		return 1
	}
	return t.seen.N / (t.seen.N + t.unseen.N)
}

// Count estimates the number of values, and half its 95% interval.
func (t *Total) Count(s Singles) (count, margin float64) {
	return t.seen.N + t.unseen.N, t.margin(line{offset: 1}, s)
}

// Sum estimates the sum of the values, and half its 95% interval.
func (t *Total) Sum(s Singles) (sum, margin float64) {
	return t.seen.Sum + t.unseen.Sum, t.margin(line{slope: 1}, s)
}

// Mean estimates the mean of the values, and half its 95% interval. One sampled value has a margin of NaN.
func (t *Total) Mean(s Singles) (mean, margin float64) {
	n, count := t.effective(), t.seen.N+t.unseen.N
	mean = (t.seen.Sum + t.unseen.Sum) / count
	if t.seen.N < 2 {
		return mean, math.NaN()
	}
	// The residuals are about the sample's own mean, which makes them too small.
	return mean, t.margin(line{1, -mean}, s) / count * math.Sqrt(n/(n-1))
}

// effective is the number of equally weighted values that would say as much as those seen.
func (t *Total) effective() float64 {
	count := t.seen.N + t.unseen.N
	return count * count / t.weightSquares
}

func (t *Total) margin(l line, s Singles) float64 {
	// Single batches allow no unbiased variance. Treating their records as kept
	// independently errs on the high side; so does treating the batches as alike.
	singles := l.squares(t.independent)
	if m := float64(s.count); s.count >= minSingles {
		sum := l.sum(t.pooled)
		singles = min(singles, (l.squares(t.pooled)-sum*sum/s.squares)*m/(m-1))
	}
	return student(t.effective()-1) * math.Sqrt(max(0, l.squares(t.spread))+max(0, singles))
}

// student is the 97.5th percentile of Student's t distribution.
func student(freedom float64) float64 {
	if few := [...]float64{12.706, 4.303, 3.182, 2.776}; freedom <= float64(len(few)) {
		return few[max(1, int(math.Round(freedom)))-1]
	}
	return 1.959964 + (2.372272+(2.822499+2.555850/freedom)/freedom)/freedom // its series in 1/freedom
}
