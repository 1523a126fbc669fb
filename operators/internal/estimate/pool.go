package estimate

import (
	"math"
	"slices"
)

const (
	// A value is large from 2^largeFrom times the usual one of its group. Bins are half a power of two wide.
	largeFrom, bins = 2, 80
	// fewestValues give a group a size to compare the next with.
	fewestValues = 6
	// poolMemory is about how many values a pool remembers.
	poolMemory = 1 << 20
	// rare is the chance of a value so large that a row's margin need not cover it.
	rare = 0.02
	// beyond is how many times the largest value so far a larger one is taken to be.
	beyond = 5
	// tailSpread is the standard deviations of the large values that a margin covers.
	tailSpread = 1.9
)

// size follows the magnitudes of a group's sampled values other than 0, as logarithms to base 2.
type size struct{ values, logs, least, most float64 }

func (s *size) add(value float64) {
	if value == 0 {
		return
	}
	log := math.Log2(math.Abs(value))
	if s.values == 0 {
		*s = size{least: log, most: log}
	}
	s.values++
	s.logs += log
	s.least = min(s.least, log)
	s.most = max(s.most, log)
}

// usual is their geometric mean, without the two extremes if there are others.
func (s size) usual() float64 {
	if s.values <= 2 {
		return math.Exp2(s.logs / s.values)
	}
	return math.Exp2((s.logs - s.least - s.most) / (s.values - 2))
}

// Pool is the shape of a field's sampled values over all rows so far.
//
// Where a few large values make up much of a sum, most samples lack them, and look both low
// and sure. No row can tell that from its own values. The pool tells how often values come that
// are so many times the usual one of their group, and so what a row with none of them has missed.
type Pool struct {
	// nonzero has the magnitudes of the values other than 0. zeros counts the rest.
	nonzero Moments
	zeros   float64
	// compared counts the values that large is out of. That has the large ones, as multiples of the usual.
	compared float64
	large    [bins]bin
}

type bin struct{ values, signs, sum float64 }

func (p *Pool) add(value float64, of size) {
	if p.nonzero.N+p.zeros >= poolMemory {
		p.halve()
	}
	if value == 0 {
		p.zeros++
		return
	}
	p.nonzero.add(Moments{1, math.Abs(value), value * value}, 1)
	if of.values < fewestValues {
		return
	}
	p.compared++
	times := math.Abs(value) / of.usual()
	if times >= 1<<largeFrom {
		b := &p.large[int(min(bins-1, 2*(math.Log2(times)-largeFrom)))]
		b.values++
		b.signs += math.Copysign(1, value)
		b.sum += times
	}
}

func (p *Pool) halve() {
	p.nonzero.add(p.nonzero, -0.5)
	p.zeros /= 2
	p.compared /= 2
	for i, b := range p.large {
		p.large[i] = bin{b.values / 2, b.signs / 2, b.sum / 2}
	}
}

// typical is the root of the mean square of the values other than 0, or NaN before any value.
func (p *Pool) typical() float64 {
	if p.nonzero.N == 0 && p.zeros > 0 {
		return 0
	}
	return math.Sqrt(p.nonzero.Squares / p.nonzero.N)
}

// unevenness is typical as a multiple of the mean magnitude.
func (p *Pool) unevenness() float64 {
	if p.nonzero.N == 0 {
		return 1
	}
	return p.typical() * p.nonzero.N / p.nonzero.Sum
}

// widen adds to the margin of a sum the values beyond its largest that the dropped records are likely to hold.
func (p *Pool) widen(margin float64, t *Total) float64 {
	if p.compared == 0 {
		return margin
	}
	usual := t.size.usual()
	largest := math.Exp2(t.size.most) / usual
	// Each pooled value stands for so many of the row's dropped ones.
	each := t.unseen.n * t.nonzero.shares / t.all.shares / p.compared
	record := largest
	var values, signs, missing, variance float64
	for _, b := range slices.Backward(p.large[:]) {
		if b.values > 0 {
			record = max(record, b.sum/b.values)
		}
		values += each * b.values
		signs += each * b.signs
		if b.values == 0 || values < rare && variance == 0 {
			continue // They count as of the next size down.
		}
		excess := b.sum/b.values - largest
		if excess <= 0 {
			break
		}
		missing += signs * excess
		variance += values * excess * excess
		values = 0
		signs = 0
	}
	missing = math.Abs(missing)
	if each >= rare && record >= 1<<largeFrom {
		// The pool is too small to have met all that matters. One value in as many as it has breaks its record.
		excess := beyond*record - largest
		missing += each * excess
		variance += each * excess * excess
	}
	return usual*missing + math.Hypot(margin, usual*tailSpread*math.Sqrt(variance))
}
