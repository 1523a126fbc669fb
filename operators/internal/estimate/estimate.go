// Package estimate scales the totals of sampled records, and gives their 95% intervals.
//
// A group is a domain: a sampled record of another group, or one that a filter
// dropped, counts as a zero. So a group's own values, and how each was drawn, are all that is needed.
package estimate

import "math"

// Moments are the number, sum and sum of squares of some values.
type Moments struct{ N, Sum, Squares float64 }

func (m *Moments) add(other Moments, factor float64) {
	m.N += factor * other.N
	m.Sum += factor * other.Sum
	m.Squares += factor * other.Squares
}

// about returns the squares of the values less a mean.
func (m Moments) about(mean float64) float64 { return m.Squares - 2*mean*m.Sum + mean*mean*m.N }

// Loss describes the records that were dropped, and might have been in a row.
type Loss struct{ records, weights float64 }

// Add notes records that would have had a weight.
func (l *Loss) Add(records, weight float64) {
	l.records += records
	l.weights += records * weight
}

// Join adds another loss.
func (l *Loss) Join(other Loss) {
	l.records += other.records
	l.weights += other.weights
}

// None reports whether nothing was dropped.
func (l Loss) None() bool { return l.records == 0 }

// hidden is how many records go unseen for each that is kept.
func (l Loss) hidden() float64 {
	if l.None() {
		return 0
	}
	return l.weights/l.records - 1
}

// Numbers returns the loss for storing.
func (l *Loss) Numbers() []float64 { return []float64{l.records, l.weights} }

// SetNumbers takes what Numbers returned, and reports whether it can be that.
func (l *Loss) SetNumbers(numbers []float64) bool { return set(numbers, &l.records, &l.weights) }

func set(numbers []float64, fields ...*float64) bool {
	for i := range min(len(numbers), len(fields)) {
		*fields[i] = numbers[i]
	}
	return len(numbers) == len(fields)
}

// Total estimates one field of one group.
type Total struct {
	seen, unseen vector
	// spread has the variance of the count, its covariance with the sum, and the variance of the sum.
	spread Moments
	// all counts the draws, and nonzero those that add to the sum.
	all, nonzero draws
	size         size
}

func (t *Total) fields() []*float64 {
	return []*float64{
		&t.seen.n, &t.seen.sum, &t.unseen.n, &t.unseen.sum, &t.spread.N, &t.spread.Sum, &t.spread.Squares,
		&t.all.shares, &t.all.squares, &t.nonzero.shares, &t.nonzero.squares, &t.size.values, &t.size.logs, &t.size.least, &t.size.most,
	}
}

// Numbers returns the total for storing.
func (t *Total) Numbers() (numbers []float64) {
	for _, f := range t.fields() {
		numbers = append(numbers, *f)
	}
	return numbers
}

// SetNumbers takes what Numbers returned, and reports whether it can be that.
func (t *Total) SetNumbers(numbers []float64) bool { return set(numbers, t.fields()...) }

// draws adds up the shares that independent draws have in a variance.
type draws struct{ shares, squares float64 }

// grow adds to the share of a draw, which was held so far.
func (d *draws) grow(held, share float64) {
	d.shares += share
	d.squares += share * (2*held + share)
}

// effective is the number of equal draws that would say as much.
func (d draws) effective() float64 { return d.shares * d.shares / d.squares }

// AddWhole adds so many values that stand only for themselves.
func (t *Total) AddWhole(n, sum float64) { t.seen.add(vector{n, sum}) }

// Add adds a value that stands for others too. link is that of its group and stratum, and pool that of its field.
func (t *Total) Add(value float64, d Draw, link *Link, pool *Pool) {
	t.seen.add(vector{1, value})
	t.unseen.add(vector{d.Weight - 1, (d.Weight - 1) * value})
	share := d.Weight * (d.Weight - 1)
	t.spread.add(link.add(vector{math.Sqrt(share), math.Sqrt(share) * value}, d), 1)
	t.all.grow(link.all, share)
	link.all += share
	if value != 0 {
		t.nonzero.grow(link.nonzero, share)
		link.nonzero += share
	}
	pool.add(value, t.size)
	t.size.add(value)
}

// Scaled reports whether some of the values stood for others.
func (t *Total) Scaled() bool { return t.unseen.n > 0 }

// Kept is the fraction of the values that were seen. It is 1 only if none can have been dropped.
func (t *Total) Kept(l Loss) float64 {
	switch {
	case t.Scaled():
		return t.seen.n / (t.seen.n + t.unseen.n)
	case l.None():
		return 1
	}
	return t.seen.n / (t.seen.n + l.hidden())
}

// missed is the most picks that a group may expect and still get none, one time in twenty.
const missed = 3

// Count estimates the number of values, and half its 95% interval.
func (t *Total) Count(l Loss) (count, margin float64) {
	count = t.seen.n + t.unseen.n
	if !t.Scaled() {
		return count, missed * l.hidden()
	}
	return count, t.student(t.all) * math.Sqrt(max(0, t.spread.N))
}

// Sum estimates the sum of the values, and half its 95% interval. That is NaN if nothing shows how large a dropped value may be.
func (t *Total) Sum(l Loss, pool *Pool) (sum, margin float64) {
	sum = t.seen.sum + t.unseen.sum
	if t.nonzero.shares == 0 {
		return sum, t.blind(l, pool)
	}
	return sum, pool.widen(t.student(t.nonzero)*math.Sqrt(max(0, t.spread.Squares)), t)
}

// blind is the margin of a sum to which the sample added nothing.
func (t *Total) blind(l Loss, pool *Pool) float64 {
	hidden := l.hidden()
	if t.Scaled() {
		hidden = t.all.shares / t.unseen.n
	}
	switch {
	case hidden == 0:
		return 0
	case t.seen.sum != 0 && !t.Scaled():
		return missed * hidden * math.Abs(t.seen.sum) / t.seen.n * pool.unevenness()
	}
	return missed * hidden * pool.typical()
}

// Mean estimates the mean of the values, and half its 95% interval. That is NaN with fewer than two values, unless they are all.
func (t *Total) Mean(l Loss, pool *Pool) (mean, margin float64) {
	count := t.seen.n + t.unseen.n
	mean = (t.seen.sum + t.unseen.sum) / count
	switch {
	case count == 0, t.seen.n < 2 && (t.Scaled() || !l.None()):
		return mean, math.NaN()
	case t.nonzero.shares == 0:
		return mean, t.blind(l, pool) / (count + missed*l.hidden())
	}
	// The residuals are about the sample's own mean, which makes them too small by the part that one draw has in it.
	own := min(0.5, max(0, t.spread.N)/(count*count))
	// Where most values were seen, few draws are no reason to doubt that mean.
	kept := t.seen.n / count
	freedom := min(t.all.effective(), t.nonzero.effective()+2) - 1 + 2*kept*kept
	return mean, pool.widen(student(freedom)*math.Sqrt(max(0, t.spread.about(mean))/(1-own)), t) / count
}

// student allows for few draws. The part of a variance that comes from their number needs no estimate of its own.
func (t *Total) student(d draws) float64 {
	return student(d.effective() - 1 + 2*min(1, max(0, t.spread.N)/t.all.shares))
}

// student is the 97.5th percentile of Student's t distribution.
func student(freedom float64) float64 {
	if few := [...]float64{12.706, 4.303, 3.182, 2.776}; freedom <= float64(len(few)) {
		return few[max(1, int(math.Round(freedom)))-1]
	}
	return 1.959964 + (2.372272+(2.822499+2.555850/freedom)/freedom)/freedom // its series in 1/freedom
}
