package flow

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/sdk/abi"
)

// costs are a flow's recent measurements.
type costs struct {
	d      *deployment.Deployment
	source profiler.Sums
	steps  []profiler.Sums
	// components divides each step's sums by host.
	components          [][]hostSums
	readAt, deliveredAt time.Time
	// firstAt is when the first records were delivered. grownUp says that the sums are no longer those of the first, small batches.
	firstAt time.Time
	grownUp bool
	// inflow is the records that reach each step for one input record.
	inflow []float64
	// perRecord is the CPU of all steps for one input record, or 0 before the first is delivered.
	perRecord float64
	// grown is what perRecord would be if batches grew by the factor growth.
	grown float64

	rehearser rehearser
	// rehearsal adds up those of input records that had about rehearsedSize. rehearsals counts all.
	rehearsal     Rehearsed
	rehearsals    int
	rehearsedSize float64
}

// growth bounds how far the line through recent batches is trusted to size the next.
const growth = 4

type hostSums struct {
	host string
	profiler.Sums
}

func newCosts(d *deployment.Deployment) costs {
	n := len(d.Steps)
	return costs{d: d, steps: make([]profiler.Sums, n), components: make([][]hostSums, n), inflow: slices.Repeat([]float64{1}, n)}
}

func (c *costs) read(now time.Time, e Arrived) {
	visit := message.Visit{In: e.Chunk.Count + e.Chunk.Shed, Out: e.Chunk.Count, OutBytes: len(e.Chunk.Records), CPU: e.CPU}
	c.source.Add(profiler.Fade(now.Sub(c.readAt), costHalfLife), profiler.Of(visit))
	c.readAt = now
}

// deliver takes the trail of a batch of so many records.
func (c *costs) deliver(now time.Time, records int, trail []message.Visit) {
	fade := 1.0
	if records > 0 {
		fade = profiler.Fade(now.Sub(c.deliveredAt), costHalfLife)
		c.deliveredAt = now
	}
	for _, visit := range trail {
		if visit.In > 0 || visit.Out > 0 {
			visit.OutBytes += visit.Out * abi.RecordOverhead
			c.add(visit.Step, visit.Host, fade, profiler.Of(visit))
		}
	}
	total, grown := 1e-9, 1e-9
	for i, step := range c.d.Steps {
		if step.Parent != planner.Ingress {
			c.inflow[i] = c.inflow[step.Parent] * c.steps[step.Parent].Cost().Selectivity
		}
		total += c.perInput(i)
		grown += c.inflow[i] * c.steps[i].InBatchesOf(growth*c.steps[i].In/max(1, c.steps[i].Batches))
	}
	if records > 0 {
		c.perRecord = total
		c.grown = grown
	}
}

// youth is the longest that a flow's costs are taken to be those of its start.
const youth = time.Second

// ageCosts notes when the costs can be trusted with a move of state.
func (f *Flow) ageCosts(now time.Time) {
	c := &f.costs
	if c.grownUp || c.perRecord == 0 {
		return
	}
	if c.firstAt.IsZero() {
		c.firstAt = now
	}
	c.grownUp = !c.small(f.fullBatch()) || now.Sub(c.firstAt) >= youth
}

func (c *costs) add(step int, host string, fade float64, sums profiler.Sums) {
	c.steps[step].Add(fade, sums)
	if !slices.ContainsFunc(c.components[step], func(h hostSums) bool { return h.host == host }) {
		c.components[step] = append(c.components[step], hostSums{host: host})
	}
	for i := range c.components[step] {
		if component := &c.components[step][i]; component.host == host {
			component.Add(fade, sums)
		} else {
			component.Add(fade, profiler.Sums{})
		}
	}
}

// perInput returns a step's CPU for one input record.
func (c *costs) perInput(step int) float64 { return c.inflow[step] * c.steps[step].Cost().CPU }
