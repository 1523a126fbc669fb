package ingress

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/planner"
)

const (
	// minWeight, in cores, is the least claim of a flow that may shed.
	minWeight = 1e-4
	// trialShare of the ingress's cores is its claim until its cost is known.
	trialShare = 0.1
	// A host is told of a claim that has grown by the factor reweighAt since the last batch.
	reweighAt = 1.5
	// whole is the fraction from which a share counts as everything.
	whole = 0.999
	// wholeBoost multiplies the claim of a flow that is to keep everything. With
	// just its planned CPU, its queue would wander up to its target.
	wholeBoost = 2
	// shareJump is the ratio by which a share must change for the controller to start again from it.
	shareJump = 1.25
	// A flow counts as bound by the network if a record takes netBound as much of the
	// bandwidth lent as of the CPU. It then keeps netFill of its share, so that links stay short of full.
	netBound, netFill = 0.5, 0.95
)

// allotment is what the solver or FIT gives a flow that may shed, in the forms that enforce it.
type allotment struct {
	// keep is each step's Hop.Keep, or nil. kept is the fraction of the input that reaches each.
	keep, kept []float64
	// allowed is the records a second that the plan lets in, or 0 if it carries them all.
	allowed float64
	// short says that the plan sheds some of the flow, and that other routes would not help.
	short bool
	// rationed says that the ingress itself must keep to allowed: links know only whether a flow is rationed, not its weight.
	rationed bool

	// weights are the flow's claims on the hosts, as of weighedAt.
	weights   map[string]float64
	weighedAt time.Time
	// claimed is the weight that each host was last given.
	claimed map[string]float64
	// followed is the rate that the controller last started from. The batches
	// below heldBelow were admitted under a higher one, and keep its weights.
	followed  float64
	heldBelow uint64
}

func (in *Ingress) weightOn(host string) float64 {
	if in.ledger.costs.perRecord == 0 {
		return trialShare * in.Pool.Cores()
	}
	return max(minWeight, in.router.weights[host])
}

// claimOn returns the weight to give a host, and notes that it has it.
func (in *Ingress) claimOn(host string) float64 {
	r := &in.router
	if r.claimed == nil {
		r.claimed = map[string]float64{}
	}
	r.claimed[host] = in.weightOn(host)
	return r.claimed[host]
}

// raiseClaims tells hosts of weights that no batch has carried. A flow whose
// window is full of batches with a small weight would otherwise wait for them.
func (in *Ingress) raiseClaims(now time.Time) {
	if in.shedder == nil || len(in.window.flights) == 0 {
		return
	}
	in.weigh(now)
	for host, was := range in.router.claimed {
		if in.weightOn(host) > reweighAt*was {
			id := message.ID{Flow: in.flow, Epoch: in.number, Seq: in.window.next()}
			in.Links.Tell(host, &message.Notice{ID: id, Topic: message.Reshared, CPUShare: in.claimOn(host)})
		}
	}
}

// carried is the records a second that the plan expects to get through.
func (r *router) carried() float64 {
	if r.kept == nil {
		return min(r.plan.Rate, r.plan.PlannedRate)
	}
	return share(r.plan.Keep) * r.plan.Rate
}

// share is the fraction of the input that the ingress must let in.
func share(keep []float64) float64 {
	if len(keep) == 0 {
		return 1
	}
	return slices.Max(keep)
}

// divideAtSplits turns the plan's fraction for each output into a fraction of each step's parent.
// The ingress's own fraction is left to the latency controller.
func (in *Ingress) divideAtSplits() {
	r := &in.router
	r.keep, r.kept, r.allowed, r.short, r.rationed = nil, nil, 0, false, false
	if in.shedder == nil || len(r.plan.Keep) != len(in.sinks) {
		return
	}
	r.keep, r.kept = make([]float64, len(in.d.Steps)), make([]float64, len(in.d.Steps))
	for i, sink := range in.sinks {
		for _, step := range in.d.Path(sink) {
			r.kept[step] = max(r.kept[step], r.plan.Keep[i])
		}
	}
	admitted := share(r.plan.Keep)
	for i, step := range in.d.Steps {
		above := admitted
		if step.Parent != planner.Ingress {
			above = r.kept[step.Parent]
		}
		if r.keep[i] = 1; r.kept[i] < whole*above {
			r.keep[i] = r.kept[i] / above
		}
	}
	if admitted < whole {
		// FIT sheds as soon as the routes in use are full, when the leader may be about to find better ones.
		r.allowed, r.short = max(planner.MinValue, admitted*r.plan.Rate), r.plan.PlannedRate < r.plan.Rate
		r.rationed = admitted < netFill && in.boundByNet()
	}
}

// boundByNet compares the part of some host's bandwidth that a record takes with the largest part of any host's CPU.
func (in *Ingress) boundByNet() bool {
	c, bytes, cpu := &in.ledger.costs, map[string]float64{}, map[string]float64{}
	inflow := c.inflow(in.d)
	for i, step := range in.d.Steps {
		size := c.source.Cost().Bytes
		if step.Parent != planner.Ingress {
			size = c.steps[step.Parent].Cost().Bytes
		}
		for _, route := range in.router.routes {
			records := route.Share * inflow[i]
			cpu[route.Hosts[i]] += records * c.steps[i].Cost().CPU
			if from, to := in.feeder(route.Hosts, i), route.Hosts[i]; from != to {
				bytes[from], bytes[to] = bytes[from]+records*size, bytes[to]+records*size
			}
		}
	}
	var ofNet, ofCPU float64
	for _, host := range in.Hosts() {
		if ofCPU = max(ofCPU, cpu[host.Name]/host.CPU); host.Net > 0 {
			ofNet = max(ofNet, bytes[host.Name]/host.Net)
		}
	}
	return ofNet > netBound*ofCPU
}

// followShare restarts the controller when a plan gives the flow a clearly different rate.
// Feedback would be too slow: at a hundredth of its share, a full window takes a hundred targets to drain.
func (in *Ingress) followShare() {
	r, s := &in.router, in.shedder
	if s == nil {
		return
	}
	before, after := r.followed, r.carried()
	if after < before*shareJump && before < after*shareJump {
		return
	}
	if r.followed = after; after < before {
		r.heldBelow = in.window.next()
	} else if after > 2*before {
		s.controller.Forget()
	}
	if s.active && (r.short || after > before) {
		in.restartController(after)
	}
}

// weigh sets the claim on each host to the CPU that the plan gives the flow
// there. Hosts serve flows in these proportions, which is what enforces the
// shares: the controller only decides how long the flow's own queue is.
func (in *Ingress) weigh(now time.Time) {
	r := &in.router
	if in.shedder == nil || in.ledger.costs.perRecord == 0 || now.Sub(r.weighedAt) < horizon {
		return
	}
	before := r.weights
	r.weights, r.weighedAt = map[string]float64{}, now
	rate := in.intake.rate.rate(now)
	if r.kept != nil && r.plan.Rate > 0 {
		rate = r.plan.Rate
	}
	if r.allowed == 0 {
		rate *= wholeBoost
	}
	for step, cost := range in.ledger.costs.perInput(in.d) {
		if in.d.Steps[step].Sink != nil {
			continue
		}
		if r.kept != nil {
			cost *= r.kept[step]
		}
		for _, route := range r.routes {
			r.weights[route.Hosts[step]] += rate * route.Share * cost
		}
	}
	if in.window.low < r.heldBelow {
		for host, weight := range before {
			r.weights[host] = max(r.weights[host], weight)
		}
		r.weighedAt = time.Time{}
	}
}
