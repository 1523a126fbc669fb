package sandbox

import (
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk/abi"
)

// An operator reads one weight for a batch. Where the records have weights of their own, it is given
// each run of equal ones as a batch, and the host keeps track of the weights by the outputs' origins.

// designOf returns the weights of a batch's records, if the operator must be told them one by one.
func (o *Operator) designOf(in Input) (*sampling.Design, bool) {
	if in.Header.Flags&abi.Sampled == 0 || len(in.Records) == 0 || o.options.Weighs {
		return nil, false
	}
	return in.Table.Design()
}

// feedRuns gives the operator a batch, run by run. For a keyed one, whose time moves with the batch, runs are only calls.
func (o *Operator) feedRuns(rest part, design *sampling.Design, in Input) error {
	out, factor := &o.output, 1.0
	for runs := uint64(0); rest.count > 0; runs++ {
		run, weight, origin := cutRun(rest, design)
		rest = part{records: rest.records[len(run.records):], count: rest.count - run.count}
		run.last = rest.count == 0 || !o.module.Keyed()
		out.given = in.Header
		out.given.Weight *= weight
		out.given.Sample = 0
		out.given.Seed += runs * goldenRatio
		if rest.count > 0 {
			out.given.Flags &^= abi.EndOfInput | abi.Stopped
		}
		if !o.estimates && !o.module.Keyed() {
			out.standIn = origin
		}
		out.result.Header.Weight = out.given.Weight
		if err := o.feed(run, in); err != nil {
			return err
		}
		factor = out.result.Header.Weight / out.given.Weight
		o.estimates = out.result.Header.Flags&abi.Sampled == 0
	}
	if !o.estimates {
		out.result.Header.Weight = in.Header.Weight * factor
	}
	return nil
}

// goldenRatio spreads the seeds of a batch's runs.
const goldenRatio = 0x9e3779b97f4a7c15

// cutRun returns the first records that have one weight, and the origin of the last.
func cutRun(p part, design *sampling.Design) (run part, weight float64, last uint32) {
	rest := p.records
	for len(rest) > 0 {
		origin, _, after := rest.Next()
		pick, _ := design.Find(origin)
		if run.count > 0 && float64(pick.Weight) != weight {
			break
		}
		weight = float64(pick.Weight)
		last = origin
		run.count++
		rest = after
	}
	run.records = p.records[:len(p.records)-len(rest)]
	return run, weight, last
}
