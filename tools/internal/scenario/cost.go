package scenario

import (
	"slices"

	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/planner"
)

// Cost is what a service was measured to cost, on input records of BytesIn.
type Cost struct {
	Name                             string
	CPU, Selectivity, Bytes, BytesIn float64
	// Line gives CPU at other sizes, if it is not zero.
	Line cost.Model
	// Rough says that Line cannot be trusted far from BytesIn.
	Rough    bool
	Stateful bool
	// Read is the CPU to read a record from the source, or 0 if that was not measured.
	Read float64
	// Hosts gives CPU on each host where it was measured.
	Hosts map[string]float64
}

// Stage returns a use of the service on records of so many bytes, or with 0 on those that were measured.
// Output that was about as large as its input is taken to grow with it, and other output to keep its size.
func (c Cost) Stage(bytes float64) planner.Stage {
	stage := planner.Stage{Name: c.Name, CPU: c.CPU, Selectivity: c.Selectivity, Bytes: c.Bytes, Serial: c.Stateful}
	if bytes == 0 || c.Line == (cost.Model{}) {
		return stage
	}
	stage.CPU = c.Line.Record(bytes, 1)
	if c.BytesIn > 0 && c.Bytes >= c.BytesIn/2 {
		stage.Bytes *= bytes / c.BytesIn
	}
	return stage
}

func (s *service) cost() Cost {
	return Cost{
		Name: s.Name, CPU: float64(*s.CPU), Selectivity: float64(s.Selectivity), Bytes: float64(s.Bytes), BytesIn: float64(s.BytesIn),
		Line: cost.Model{PerRecord: float64(s.CPUBase), PerByte: float64(s.CPUPerByte)}, Stateful: s.Stateful,
	}
}

// takeCosts puts Costs among the services, and gives the hosts that they were measured on their speeds.
func (f *file) takeCosts() {
	usual, there := map[string]float64{}, map[string]float64{}
	for _, c := range f.Costs {
		f.Services = slices.DeleteFunc(f.Services, func(s service) bool { return s.Name == c.Name })
		f.Services = append(f.Services, service{
			Name: c.Name, CPU: new(measured(c.CPU)), Selectivity: measured(c.Selectivity), Bytes: measured(c.Bytes), BytesIn: measured(c.BytesIn),
			CPUBase: measured(c.Line.PerRecord), CPUPerByte: measured(c.Line.PerByte), Stateful: c.Stateful,
		})
		for host, cpu := range c.Hosts {
			usual[host] += c.CPU
			there[host] += cpu
		}
	}
	for i, h := range f.Hosts {
		if h.Speed == 1 && there[h.Name] > 0 {
			f.Hosts[i].Speed = number(usual[h.Name] / there[h.Name])
		}
	}
}
