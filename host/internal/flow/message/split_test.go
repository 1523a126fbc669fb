package message

import (
	"math"
	"reflect"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

func TestASplitThinsAlikeOnEveryAttempt(t *testing.T) {
	const n = 10_000
	b := &Batch{Header: abi.Header{Count: n, Seed: 3, Weight: 2, Sample: n}, Route: []Hop{{Keep: 1}, {Keep: 0.25}}, Trail: TrailOf(Visit{In: 1})}
	for i := range uint32(n) {
		b.Records = b.Records.Append(i, nil)
	}
	forks := b.Fork([]int{0, 1})
	whole, thinned := forks[0], forks[1]
	kept, _ := thinned.Records.Count()
	if !reflect.DeepEqual(whole, b) || !reflect.DeepEqual(forks, b.Fork([]int{0, 1})) {
		t.Error("the whole branch was changed, or the attempts differ")
	}
	if math.Abs(float64(kept)/n-0.25) > 0.02 || thinned.Header.Weight != 8 || !reflect.DeepEqual(thinned.Trail, TrailOf(Visit{Step: 1, Shed: n - kept})) {
		t.Errorf("kept %d, with %+v and %+v", kept, thinned.Header, thinned.Trail)
	}
}
