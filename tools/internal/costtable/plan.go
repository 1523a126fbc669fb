package costtable

import (
	"fmt"
	"slices"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/scenario"
)

// Costs returns the services that were measured, for planning. One that has a row for each host gets their mean.
func (t Table) Costs() (costs []scenario.Cost, _ error) {
	rows := map[string]float64{}
	for _, row := range t.Services {
		rows[row.Name]++
	}
	for _, row := range t.Services {
		if err := check(row); err != nil {
			return nil, err
		}
		if row.CPU == 0 && row.CPUPerBatch == 0 {
			continue
		}
		i := slices.IndexFunc(costs, func(c scenario.Cost) bool { return c.Name == row.Name })
		if i < 0 {
			i = len(costs)
			costs = append(costs, scenario.Cost{
				Name: row.Name, Selectivity: row.Selectivity, Bytes: row.Bytes, BytesIn: row.BytesIn, Hosts: map[string]float64{},
				Stateful: row.Stateful, Keyed: keyedOf(row), Write: row.CPUWrite, Local: row.CPULocal, Hop: cost.Model{PerBatch: row.HopCPU, PerByte: row.HopCPUPerByte},
			})
		} else if _, twice := costs[i].Hosts[row.Host]; twice {
			return nil, fmt.Errorf("two services are named %q", label(row))
		}
		c, n := &costs[i], rows[row.Name]
		c.CPU += row.CPU / n
		c.Read += row.CPURead / n
		c.Line = cost.Model{PerRecord: c.Line.PerRecord + row.CPUBase/n, PerByte: c.Line.PerByte + row.CPUPerByte/n}
		c.Rough = c.Rough || !row.FollowsSize()
		c.Hosts[row.Host] = row.CPU
	}
	return costs, nil
}

// keyedOf returns nil unless the service is keyed.
func keyedOf(row kit.Cost) *planner.Keyed {
	if !row.Keyed {
		return nil
	}
	return &planner.Keyed{CPU: row.CPUHome}
}

func check(row kit.Cost) error {
	for _, c := range slices.Concat(columns(&row), laterColumns(&row)) {
		if c.number != nil && !(*c.number >= 0 && *c.number <= planner.MaxValue) {
			return fmt.Errorf("service %q: %s is %v, but must be from 0 to %g", row.Name, c.name, *c.number, planner.MaxValue)
		}
	}
	return nil
}
