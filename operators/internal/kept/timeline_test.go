package kept

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
)

func TestATimelineAgainstASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var line Timeline[int]
	var want []moment[int]
	for thing := range 6000 {
		at := random.Int64N(300)
		end := sort.Search(len(want), func(i int) bool { return want[i].time > at })
		if last, found := line.Last(at); found != (end > 0) || found && last != want[end-1].thing {
			t.Fatalf("the last by %d is %d", at, last)
		}
		var near []int
		for _, m := range want[:end] {
			if m.time >= at-5 {
				near = append(near, m.thing)
			}
		}
		if got := line.Between(nil, at-5, at); !slices.Equal(got, near) {
			t.Fatalf("near %d are %v, not %v", at, got, near)
		}
		if len(want) == 0 || random.IntN(4000) > thing-1000 {
			line.Add(at, thing)
			want = slices.Insert(want, end, moment[int]{at, thing})
			continue
		}
		i := random.IntN(len(want)) * random.IntN(2)
		line.Remove(want[i].time, want[i].thing)
		want = slices.Delete(want, i, i+1)
	}
}
