package flow

import (
	"math"
	"testing"
)

func TestASamplesWeightsAddUpToItsArrivals(t *testing.T) {
	for _, halvings := range []int{0, 2} {
		in := openIntake(nil, Input{Live: true}, Input{Live: true})
		for i := range 20 {
			in.admit(zero, Arrived{Input: i % 2, Chunk: lines("in", 0, 50)}, 0)
		}
		shed := 0
		for range halvings {
			shed += in.thinTo(0.5)
		}
		kept, weights := 0, 0.0
		for s := range in.live.samples(in.random, 37, 10, true) {
			shed += s.shed
			for _, p := range s.pieces {
				kept += p.count
				weights += float64(p.count) * s.weight
			}
		}
		if kept != 37 || kept+shed != 1000 || math.Abs(weights-1000) > 1e-6 {
			t.Errorf("after %d halvings %d records stand for %v, and %d were shed", halvings, kept, weights, shed)
		}
	}
}

func TestWhatOneSourceDropsUnreadIsMatchedInTheOthers(t *testing.T) {
	in := openIntake(nil, Input{Live: true}, Input{Live: true})
	thinned := lines("a", 0, 20)
	thinned.Dropping = 0.9
	thinned.Thinned = true
	thinned.Shed = 180
	in.admit(zero, Arrived{Chunk: thinned}, 0)
	in.admit(zero, Arrived{Input: 1, Chunk: lines("b", 0, 200)}, 0)
	in.thinTo(1)
	if a, b := in.inputs[0].count, in.inputs[1].count; a != 20 || b < 8 || b > 35 || in.live.arrivals() != 400 {
		t.Errorf("%d and %d records are left, of %d", a, b, in.live.arrivals())
	}
}
