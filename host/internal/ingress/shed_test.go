package ingress

import "testing"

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
