package costs

import (
	"io"

	"github.com/google/pprof/profile"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/kit/internal/trial"
)

// SampleFunctions has every later instance of the tree's stages sampled.
func SampleFunctions(tree trial.Tree) {
	for i := range tree {
		tree[i].Options.Sampler = new(sandbox.Sampler)
	}
}

// WriteFunctions writes what was sampled, in pprof's format. Each sample has its stage as a label.
func WriteFunctions(w io.Writer, tree trial.Tree) error {
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	// With a mapping that has its functions, pprof looks for no program in which to find them.
	mapping := &profile.Mapping{ID: 1, HasFunctions: true}
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, cpu},
		PeriodType: cpu, Period: int64(sandbox.SamplePeriod), Mapping: []*profile.Mapping{mapping},
	}
	locations := map[string]*profile.Location{}
	for _, stage := range tree {
		for stack, seen := range stage.Options.Sampler.Stacks() {
			sample := &profile.Sample{Value: []int64{seen.Count, int64(seen.CPU)}, Label: map[string][]string{"stage": {stage.Name}}}
			for _, name := range stack {
				if locations[name] == nil {
					function := &profile.Function{ID: uint64(len(locations) + 1), Name: trial.Printable(name)}
					locations[name] = &profile.Location{ID: function.ID, Mapping: mapping, Line: []profile.Line{{Function: function}}}
					p.Function = append(p.Function, function)
					p.Location = append(p.Location, locations[name])
				}
				sample.Location = append(sample.Location, locations[name])
			}
			p.Sample = append(p.Sample, sample)
		}
	}
	return p.Write(w)
}
