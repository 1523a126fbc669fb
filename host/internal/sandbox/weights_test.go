package sandbox

import (
	"slices"
	"testing"

	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk/abi"
)

func weighted(in Input, weights ...float32) Input {
	var design sampling.Design
	for origin := range in.Records.All() {
		design.Picks = append(design.Picks, sampling.Pick{Origin: origin, Weight: weights[len(design.Picks)]})
	}
	in.Header.Flags |= abi.Sampled
	in.Header.Weight = 1
	in.Table = in.Table.WithDesign(&design)
	return in
}

func TestEachRunOfOneWeightIsABatchToAnOperator(t *testing.T) {
	t.Parallel()
	o := start(t, goGuest(t, statefulGo), Options{})
	in := weighted(batch("weight", "weight", "weight", "panic", "weight"), 8, 8, 1, 2.5, 2.5)
	result := process(t, o, in)
	wantTexts(t, result, "8 0", "8 0", "batch of 2", "1 0", "batch of 1", "2.5 0", "batch of 1")

	// What a hook emits has the weight of its run in later stages.
	design, _ := in.Table.Design()
	var weights []float32
	for origin := range result.Records.All() {
		pick, _ := design.Find(origin)
		weights = append(weights, pick.Weight*float32(result.Header.Weight))
	}
	if want := []float32{8, 8, 8, 1, 1, 2.5, 2.5}; !slices.Equal(weights, want) || len(result.Rejected) != 1 {
		t.Errorf("the outputs weigh %v, want %v; set aside: %v", weights, want, result.Rejected)
	}

	draws := texts(process(t, o, weighted(batch("world", "world"), 2, 3)))
	if draws[0] == draws[2] {
		t.Errorf("two runs drew the same: %q", draws)
	}
}

func TestAnOperatorThatWeighsGetsTheBatchWhole(t *testing.T) {
	t.Parallel()
	o := start(t, goGuest(t, statelessGo), Options{Weighs: true})
	wantTexts(t, process(t, o, weighted(batch("a", "b"), 2, 3)), "a", "b", "batch of 2")
}
