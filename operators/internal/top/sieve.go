package top

import (
	"math"

	"github.com/weir/weir/operators/internal/rank"
)

// exactDigits bounds the decimals of which no two have one float.
const exactDigits = 1e15

// rough is a score as a float, which orders it as far as that can. It is NaN for one that the sieve lets by.
type rough float64

// roughly puts times above exactDigits, as they rank above numbers. Two of those may be equal though the times are not.
func roughly(v *rank.Value) rough {
	switch {
	case v.Form < rank.Form(len(tens)) && -exactDigits < v.Digits && v.Digits < exactDigits:
		return rough(v.Digits) / tens[v.Form]
	case v.Form == rank.Time && v.Digits > exactDigits:
		return rough(v.Digits)
	default:
		return rough(math.NaN())
	}
}

var tens = [...]rough{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// sieve has the best k scores that one ranking has had in a batch, as a heap with the least on top.
type sieve []rough

// beats reports whether k rows are better than a score.
func (s sieve) beats(score rough, k int) bool { return len(s) == k && score < s[0] }

// add reports false if the row has lost to those before it.
func (s *sieve) add(score rough, size size) bool {
	heap, at := *s, 0
	switch {
	case math.IsNaN(float64(score)):
		return true
	case len(heap) < size.k:
		at = len(heap)
		heap = append(heap, score)
		*s = heap
		for ; at > 0 && heap[(at-1)/2] > score; at = (at - 1) / 2 {
			heap[at] = heap[(at-1)/2]
		}
	case score <= heap[0]:
		return score == heap[0] && (size.ties || score >= exactDigits)
	default:
		for child := 1; child < len(heap); child = 2*at + 1 {
			if child+1 < len(heap) && heap[child+1] < heap[child] {
				child++
			}
			if score <= heap[child] {
				break
			}
			heap[at] = heap[child]
			at = child
		}
	}
	heap[at] = score
	return true
}
