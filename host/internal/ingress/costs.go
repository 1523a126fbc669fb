package ingress

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/sdk/abi"
)

// costs are a flow's recent measurements.
type costs struct {
	source profiler.Sums
	steps  []profiler.Sums
	// components divides each step's sums by host.
	components          []map[string]*profiler.Sums
	readAt, deliveredAt time.Time
	// perRecord is the CPU of all steps for one input record, or 0 before the first is delivered.
	perRecord float64
}

func newCosts(steps int) costs {
	c := costs{steps: make([]profiler.Sums, steps)}
	for range steps {
		c.components = append(c.components, map[string]*profiler.Sums{})
	}
	return c
}

func (c *costs) read(now time.Time, chunk *connector.Chunk, cpu time.Duration) {
	visit := message.Visit{In: chunk.Count, Out: chunk.Count, OutBytes: len(chunk.Records), CPU: cpu}
	c.source.Add(profiler.Fade(now.Sub(c.readAt), costHalfLife), profiler.Of(visit))
	c.readAt = now
}

func (c *costs) deliver(now time.Time, d *deployment.Deployment, records int, trail []message.Visit) {
	fade := 1.0
	if records > 0 {
		fade, c.deliveredAt = profiler.Fade(now.Sub(c.deliveredAt), costHalfLife), now
	}
	for _, visit := range trail {
		if visit.In == 0 && visit.Out == 0 {
			continue
		}
		visit.OutBytes += visit.Out * abi.RecordOverhead
		c.steps[visit.Step].Add(fade, profiler.Of(visit))
		hosts := c.components[visit.Step]
		if hosts[visit.Host] == nil {
			hosts[visit.Host] = &profiler.Sums{}
		}
		for _, sums := range hosts {
			sums.Add(fade, profiler.Sums{})
		}
		hosts[visit.Host].Add(1, profiler.Of(visit))
	}
	if records > 0 {
		c.perRecord = 1e-9
		for _, cost := range c.perInput(d) {
			c.perRecord += cost
		}
	}
}

// inflow returns the records that reach each step for one input record.
func (c *costs) inflow(d *deployment.Deployment) []float64 {
	inflow := make([]float64, len(d.Steps))
	for i, step := range d.Steps {
		if inflow[i] = 1; step.Parent != planner.Ingress {
			inflow[i] = inflow[step.Parent] * c.steps[step.Parent].Cost().Selectivity
		}
	}
	return inflow
}

// perInput returns each step's CPU for one input record.
func (c *costs) perInput(d *deployment.Deployment) []float64 {
	cpu := c.inflow(d)
	for i := range cpu {
		cpu[i] *= c.steps[i].Cost().CPU
	}
	return cpu
}

// Profile is a flow as the planner sees it.
type Profile struct {
	App        planner.App `json:"app"`
	Components []Component `json:"components"`
}

// Component is the recent work of one stage on one host.
type Component struct {
	Stage   int     `json:"stage"`
	Host    string  `json:"host"`
	Records float64 `json:"records"`
	CPU     float64 `json:"cpu"`
}

// Profile returns the flow's costs and where its steps can run. It reports false until there is something to plan.
func (in *Ingress) Profile() (Profile, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	c, d := &in.ledger.costs, in.d
	if in.exit || c.perRecord == 0 || len(in.router.routes) == 0 {
		return Profile{}, false
	}
	source := c.source.Cost()
	p := Profile{App: planner.App{
		Name: in.flow, Rate: d.Rate / float64(len(d.Ingresses)), Host: in.Links.Self(), Bytes: source.Bytes, CPU: source.CPU,
		HopCPU: profiler.Process.HopCost().PerMessage, Lossless: in.shedder == nil,
		// Under load batches grow to their limits, so those are what a hop's cost is spread over.
		Batch: min(float64(in.batchLimit()), connector.ChunkBytes/max(1, source.Bytes)),
	}}
	if in.sources.live() {
		p.App.Linger = cmp.Or(in.Linger, maxLinger).Seconds()
	}
	if in.shedder != nil {
		p.App.MinShare = d.Shed.MinShare
	}
	inflow := c.inflow(d)
	for i, step := range d.Steps {
		cost := c.steps[i].Cost()
		stage := planner.Stage{Name: step.Service, Parent: step.Parent, CPU: cost.CPU, Selectivity: cost.Selectivity, Bytes: cost.Bytes, Hosts: in.usable[i]}
		if step.Sink != nil {
			// An aggregate is worth the input behind it, however few rows it has.
			if stage.Name, stage.Worth = "sink", step.Worth; !slices.ContainsFunc(d.Path(i), func(s int) bool { return d.Steps[s].Stateful }) {
				stage.Worth *= inflow[i]
			}
		} else {
			for host, sums := range c.components[i] {
				p.Components = append(p.Components, Component{Stage: i, Host: host, Records: sums.In, CPU: sums.CPU})
			}
		}
		p.App.Stages = append(p.App.Stages, stage)
	}
	return p, true
}

// Arrivals returns what was offered since the last call.
func (in *Ingress) Arrivals() planner.Arrivals {
	in.mu.Lock()
	defer in.mu.Unlock()
	s, now := &in.sources, time.Now()
	if !s.started {
		return planner.Arrivals{App: in.flow}
	}
	held := s.heldBack || s.any(func(s *source) bool { return !s.ended && (!s.live || s.blocked && !s.paced) })
	from, until := s.since, now
	switch {
	case held:
	case s.any(func(s *source) bool { return s.blocked }):
		// A paced source that waits for room tells what fell due meanwhile with its next read.
		until = in.ledger.costs.readAt
	default:
		from, until = countedSpan(s.since, in.intake.rate.first, in.ledger.costs.readAt, now)
	}
	if !until.After(from) {
		return planner.Arrivals{App: in.flow}
	}
	arrivals := planner.Arrivals{App: in.flow, Records: max(0, s.offered), Span: until.Sub(from), HeldBack: held}
	s.offered, s.since, s.heldBack = min(0, s.offered), until, false
	return arrivals
}

// countedSpan returns the time that the arrivals since the last report stand for. It leaves out the wait for the
// first read ever, and a short silence after the latest: a reader that was stalled would show a lull and then a burst.
func countedSpan(reported, firstRead, lastRead, now time.Time) (from, until time.Time) {
	if from = reported; firstRead.After(from) {
		from = firstRead
	}
	if now.Sub(lastRead) < lull {
		return from, lastRead
	}
	return from, now
}

// Rate returns the recent arrivals a second.
func (in *Ingress) Rate() float64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.intake.rate.rate(time.Now())
}

// Live reports whether records arrive whether or not they are read.
func (in *Ingress) Live() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.sources.live()
}
