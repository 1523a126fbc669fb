package estimate

// Draw says how a value came to be kept. Values of one Series and Number were kept or
// dropped together, as are the outputs of one record and the pairs of one key.
type Draw struct {
	Weight         float64
	Series, Number uint64
	// Size is that of the series, if it is a simple random sample of two or more.
	Size int
	// Ordered says that the series has one draw from each of many stretches, numbered in order.
	// With neither, draws are independent.
	Ordered bool
}

// vector is a number of values and their sum.
type vector struct{ n, sum float64 }

func (v *vector) add(other vector) {
	v.n += other.n
	v.sum += other.sum
}

func (v vector) times(other vector) Moments {
	return Moments{N: v.n * other.n, Sum: (v.n*other.sum + v.sum*other.n) / 2, Squares: v.sum * other.sum}
}

// Link remembers the latest draws of one group in one stratum, since a variance
// depends on pairs of them. To forget it only makes the next draw count as independent.
type Link struct {
	series, number uint64
	// draws counts those of the series. whole says that they are a chain with no gap.
	draws int
	whole bool
	// draw is the one in hand, whose shares are all and nonzero. before is those that it is compared with.
	draw, before vector
	all, nonzero float64
	// opening is the product of a chain's first two draws, and credit what was taken off the variance for its ends.
	opening, credit Moments
}

// add returns what a value, scaled by the root of its share, adds to the variance.
//
// A simple random sample's is by the squares about its mean. One draw from each stretch has no
// unbiased estimate, so neighbours stand in for a second draw: half the square of their difference.
func (l *Link) add(value vector, d Draw) (variance Moments) {
	if l.draws == 0 || d.Series != l.series || d.Number != l.number {
		l.begin(d)
	}
	variance.add(value.times(value), 1)
	variance.add(value.times(l.draw), 2)
	l.draw.add(value)
	if d.Size > 1 {
		variance.add(value.times(l.before), -2/float64(d.Size-1))
		return variance
	}
	variance.add(value.times(l.before), -1)

	// That charges each end of a chain half a square, as if the next stretch might as well have been
	// the group's. A chain with no gap ends where its window does, within a stretch, which costs a sixth.
	variance.add(l.credit, 1)
	l.credit = Moments{}
	if l.whole && l.draws > 1 {
		closing := l.draw.times(l.before)
		if l.draws == 2 {
			l.opening = closing
		}
		l.credit.add(l.opening, 1.0/3)
		l.credit.add(closing, 1.0/3)
		variance.add(l.credit, -1)
	}
	return variance
}

func (l *Link) begin(d Draw) {
	switch {
	case l.draws == 0 || d.Series != l.series:
		*l = Link{series: d.Series, whole: true}
	case d.Size > 1:
		l.before.add(l.draw)
	case d.Ordered && d.Number == l.number+1:
		l.before = l.draw
	default:
		l.before = vector{}
		l.whole = false
	}
	l.number = d.Number
	l.draws++
	l.draw = vector{}
	l.all = 0
	l.nonzero = 0
}
