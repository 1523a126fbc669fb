package flow

import (
	"math"
	"testing"
)

// A target shorter than a sample's span, or a thin ration, wants more than there will ever be room for.
func TestASampleWaitsOnlyForRoomThatCanCome(t *testing.T) {
	for _, c := range []struct {
		room         sampleRoom
		wanted, want int
	}{
		{sampleRoom{now: 3, most: 20}, 5, 0},
		{sampleRoom{now: 8, most: 20}, 5, 8},
		{sampleRoom{now: 19, most: 20}, 50, 0},
		{sampleRoom{now: 20, most: 20}, 50, 20},
		{sampleRoom{now: 1, most: 1}, 2, 1},
		{sampleRoom{now: -4, most: 1}, 1, 0},
	} {
		if got := c.room.offer(c.wanted); got != c.want {
			t.Errorf("%+v offers %d of %d, want %d", c.room, got, c.wanted, c.want)
		}
	}
}

func TestASamplesWeightsAddUpToItsArrivals(t *testing.T) {
	for _, halvings := range []int{0, 2} {
		in := openIntake(nil, Input{Live: true}, Input{Live: true})
		for i := range 20 {
			in.admit(zero, Arrived{Input: i % 2, Chunk: lines("in", 0, 50)}, 0)
		}
		shed := 0
		for range halvings {
			shed += in.halve()
		}
		kept, weights := 0, 0.0
		for s := range in.live.strata(in.random, 37, 10, true) {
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
