// Package sizing works out how many equal hosts an application takes.
package sizing

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
	"github.com/weir/weir/tools/internal/scenario"
)

// Ingress is the limit of an application whose source's host is full of reading, writing and hops.
const Ingress = "ingress"

// An application's file cannot give a host these names.
const anyIngress, others = "(ingress)", "(others)"

// sameSize is the fraction by which records may differ from those measured with no warning.
const sameSize = 0.1

// Model is an application with its costs, for hosts of one size.
type Model struct {
	// Warnings name the stages whose costs are a guess.
	Warnings []string

	outline kit.Outline
	cores   float64
	// app has the source as its first stage. Those with no Hosts are yet to be placed.
	app planner.App
	// named are the hosts that the file names.
	named []string
	rows  []scenario.Cost // by step
	hop   cost.Model
}

// New takes the cores that each host lends, and the size of an input record or 0 for that of the sample.
func New(outline kit.Outline, costs []scenario.Cost, cores, bytes float64) (*Model, error) {
	m := &Model{outline: outline, cores: cores, named: []string{outline.Host}}
	rows, err := rowsOf(outline, costs)
	if err != nil {
		return nil, err
	}
	var first scenario.Cost
	if i := slices.IndexFunc(outline.Steps, func(s kit.OutlineStep) bool { return s.Service != "" }); i >= 0 {
		first = rows[i]
	}
	m.rows = rows
	m.hop = cmp.Or(first.Hop, cost.Hop)
	size := cmp.Or(bytes, first.BytesIn)
	stages := []planner.Stage{{Name: Ingress, Parent: planner.Ingress, Selectivity: 1, Bytes: size, Serial: outline.Shards == 1}}
	for i, step := range outline.Steps {
		stage := planner.Stage{Name: Ingress, Selectivity: 1, Serial: outline.Shards == 1}
		if step.Service != "" {
			stage = m.sized(rows[i], bytes > 0, stages[step.Parent+1].Bytes)
			stage.Name = step.Row
		} else if len(step.Hosts) > 0 && step.Hosts[0] != outline.Host {
			stage.Name = "sink on " + step.Hosts[0]
		}
		stage.Parent = step.Parent + 1
		stage.Hosts = step.Hosts
		stages = append(stages, stage)
		m.named = append(m.named, step.Hosts...)
	}
	m.named = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(m.named))), func(name string) bool { return name == "" })
	m.app = planner.App{Name: outline.Name, Rate: 1, HopCPU: m.hop.PerBatch, Stages: stages}
	m.priceConnectors(first)
	return m, nil
}

// rowsOf returns each step's cost: as weir services names the stage, or else as weir profile does.
func rowsOf(outline kit.Outline, costs []scenario.Cost) ([]scenario.Cost, error) {
	names := make([]string, len(costs))
	for i, c := range costs {
		names[i] = c.Name
	}
	rows, number := make([]scenario.Cost, len(outline.Steps)), 0
	for i, step := range outline.Steps {
		if step.Service == "" {
			continue
		}
		number++
		at := -1
		for _, flow := range []string{outline.Name, outline.Name + "#0"} {
			at = max(at, slices.Index(names, fmt.Sprintf("%s/%d:%s", flow, number, step.Service)))
		}
		if at < 0 {
			at = slices.Index(names, step.Row)
		}
		if at < 0 {
			return nil, fmt.Errorf("the table has no cost for stage %q; make one with 'weir profile APP.yaml --json'", step.Row)
		}
		rows[i] = costs[at]
	}
	return rows, nil
}

func (m *Model) sized(row scenario.Cost, resized bool, bytes float64) planner.Stage {
	if !resized {
		return row.Stage(0)
	}
	if row.Rough && math.Abs(bytes-row.BytesIn) > sameSize*row.BytesIn {
		m.Warnings = append(m.Warnings, fmt.Sprintf("%s: the table does not tell what records of %.0f bytes cost; profile some of that size", row.Name, bytes))
	}
	return row.Stage(bytes)
}

// priceConnectors sets the size of batches and the costs of the source and the sinks, and frames the records.
func (m *Model) priceConnectors(first scenario.Cost) {
	stages, work := m.app.Stages, 0.0
	for s, records := range m.reaching() {
		work += records * stages[s].CPU
	}
	m.app.Batch = max(1, min(cost.Work(len(m.outline.Steps))/work, cost.Fitting(cost.BatchBytes, stages[0].Bytes+abi.RecordOverhead)))
	stages[0].CPU = cost.Source.Record(stages[0].Bytes, m.app.Batch)
	if first.Read > 0 {
		stages[0].CPU = first.Read * max(1, stages[0].Bytes) / max(1, first.BytesIn)
	}
	for s, records := range m.reaching() {
		if m.isSink(s) {
			stages[s].CPU = m.sinkCost(stages[s].Parent, records)
		}
	}
	for s := range stages {
		stages[s].Bytes += abi.RecordOverhead
	}
}

// sinkCost is that of a record from a stage. The sinks that it feeds share what they were measured to cost together.
func (m *Model) sinkCost(parent int, records float64) float64 {
	bytes, sinks := m.app.Stages[parent].Bytes, 0.0
	if parent == 0 || m.rows[parent-1].Write == 0 {
		return cost.Sink.Record(bytes, records*m.app.Batch)
	}
	for s, stage := range m.app.Stages {
		if stage.Parent == parent && m.isSink(s) {
			sinks++
		}
	}
	row := m.rows[parent-1]
	return row.Write / sinks * max(1, bytes) / max(1, row.Bytes)
}

func (m *Model) isSink(stage int) bool { return stage > 0 && m.outline.Steps[stage-1].Service == "" }

// reaching returns the records that reach each stage for one of the input.
func (m *Model) reaching() []float64 {
	records := []float64{1}
	for _, stage := range m.app.Stages[1:] {
		records = append(records, records[stage.Parent]*m.app.Stages[stage.Parent].Selectivity)
	}
	return records
}

// problem has so many hosts. Those that only stateless stages use are one large host, which plans the same.
func (m *Model) problem(hosts int) *planner.Problem {
	singles, ingress := slices.Clone(m.named), m.outline.Host
	switch {
	case ingress != "":
	case hosts > len(singles):
		ingress = anyIngress
		singles = append(singles, ingress)
	default:
		ingress = singles[0]
	}
	app := m.app
	app.Host = ingress
	app.Stages = slices.Clone(app.Stages)
	for s := range app.Stages {
		switch stage := &app.Stages[s]; {
		case stage.Keyed != nil:
			stage.Keyed = new(*stage.Keyed)
			if len(stage.Hosts) == 0 {
				stage.Keyed.Home = ingress
			}
		case len(stage.Hosts) > 0:
		case s == 0 || m.isSink(s):
			stage.Hosts = []string{ingress}
		case stage.Serial:
			stage.Hosts = singles
		}
	}
	p := &planner.Problem{Apps: []planner.App{app}, HopCPU: m.hop.PerByte}
	spare := hosts - len(singles)
	moreShards := min(spare, m.outline.Shards-1)
	for _, name := range singles {
		p.Hosts = append(p.Hosts, planner.Host{Name: name, CPU: m.cores})
	}
	p.Hosts[slices.Index(singles, ingress)].CPU += float64(moreShards) * m.cores
	if spare > moreShards {
		p.Hosts = append(p.Hosts, planner.Host{Name: others, CPU: float64(spare-moreShards) * m.cores, Count: spare - moreShards})
	}
	scenario.ChooseHomes(p)
	return p.Tidy()
}

// roomShare of an instance's memory may be keyed state, as it is saved. The rest is for its tables and garbage.
const roomShare = 0.25

// HoldState has each keyed stage hold so many bytes. It reports false if there is none.
func (m *Model) HoldState(bytes float64) (some bool) {
	for s, stage := range m.app.Stages {
		if stage.Keyed != nil {
			stage.Keyed.State = bytes
			stage.Keyed.Room = roomShare * float64(m.outline.Steps[s-1].Memory)
			some = true
		}
	}
	return some
}

// holders is the fewest hosts that have room for the state. full names a stage for which no number has.
func (m *Model) holders() (hosts int, full string) {
	for _, stage := range m.app.Stages {
		if k := stage.Keyed; k != nil && k.State > 0 {
			needed := math.Ceil(k.State / k.Room)
			if needed > float64(cmp.Or(len(stage.Hosts), keyed.Slots)) {
				return 0, stage.Name
			}
			hosts = max(hosts, int(needed))
		}
	}
	return hosts, ""
}

// MaxRate returns the highest rate on so many hosts, which are at least those that the file names.
func (m *Model) MaxRate(hosts int) (float64, error) {
	p := m.problem(hosts)
	rates, err := planner.MaxRates(p)
	if err != nil || !m.outline.Finite {
		return slices.Max(append(rates, 0)), err
	}
	// A file that stays at its ingress has larger batches.
	app := &p.Apps[0]
	for s := range app.Stages {
		stage := &app.Stages[s]
		if stage.Hosts != nil && !slices.Contains(stage.Hosts, app.Host) {
			return rates[0], nil
		}
		stage.Hosts = []string{app.Host}
		if s > 0 && m.rows[s-1].Local > 0 {
			stage.CPU *= m.rows[s-1].Local / m.rows[s-1].CPU
		}
	}
	local, err := planner.MaxRates(p)
	return slices.Max(append(local, rates[0])), err
}

// Answer is what it takes to carry Rate.
type Answer struct {
	Rate    float64 `json:"rate"`
	HostCPU float64 `json:"host_cpu"`
	// HostsNeeded is nil if no number would do. PlannedRate is what that many can carry.
	HostsNeeded *int    `json:"hosts_needed"`
	PlannedRate float64 `json:"planned_rate,omitempty"`
	// MaxRate is the most that any number can carry, and Limit the stage that caps it, or Ingress.
	MaxRate float64 `json:"max_rate"`
	Limit   string  `json:"limit"`
}

// Hosts finds the fewest hosts that carry a rate.
func (m *Model) Hosts(rate float64) (Answer, error) {
	const slack = 1 + 1e-7
	var failure error
	carried := func(hosts int) float64 {
		most, err := m.MaxRate(hosts)
		failure = cmp.Or(failure, err)
		return most
	}
	holders, full := m.holders()
	if full != "" {
		return Answer{Rate: rate, HostCPU: m.cores, Limit: "the memory of " + full}, nil
	}
	least, plenty := max(1, len(m.named), holders), len(m.named)+holders+m.outline.Shards+1
	for plenty < math.MaxInt32/4 && carried(2*plenty) > slack*carried(plenty) {
		plenty *= 2
	}
	answer := Answer{Rate: rate, HostCPU: m.cores, MaxRate: carried(plenty)}
	if rate <= slack*answer.MaxRate {
		answer.HostsNeeded = new(least + sort.Search(plenty-least, func(more int) bool { return slack*carried(least+more) >= rate }))
		answer.PlannedRate = carried(*answer.HostsNeeded)
	}
	limit, err := m.limit(m.problem(2*plenty), answer.MaxRate)
	answer.Limit = limit
	return answer, cmp.Or(failure, err)
}

// limit names the dearest stage that cannot leave the fullest host. At the ingress it must take half of the CPU.
func (m *Model) limit(p *planner.Problem, rate float64) (string, error) {
	full, err := planner.Bottlenecks(p, planner.Relative)
	if err != nil || len(full) == 0 {
		return Ingress, err
	}
	if full[0].Resource != "cpu" {
		return full[0].Host, nil
	}
	app := p.Apps[0]
	name, most := Ingress, 0.0
	if full[0].Host == app.Host {
		most = m.cores / 2
	}
	for s, records := range m.reaching() {
		stage := app.Stages[s]
		if k := stage.Keyed; k != nil && len(stage.Hosts) == 0 {
			stage.CPU = k.CPU
			stage.Hosts = []string{k.Home}
		}
		if cores := rate * records * stage.CPU; cores > most && slices.Contains(stage.Hosts, full[0].Host) {
			name = stage.Name
			most = cores
		}
	}
	return name, nil
}
