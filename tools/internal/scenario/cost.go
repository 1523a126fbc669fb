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
	// Keyed is nil unless hosts share the service by key.
	Keyed *planner.Keyed
	// Read is the CPU to read a record from the source, and Write that of the sinks for one of its
	// outputs. Local stands for CPU in the batches of a file on one host. Each is 0 unless measured.
	Read, Write, Local float64
	Hop                cost.Model
	// Hosts gives CPU on each host where it was measured.
	Hosts map[string]float64
}

// Stage returns a use of the service on records of so many bytes, or with 0 on those that were measured.
// Output that was about as large as its input is taken to grow with it, and other output to keep its size.
func (c Cost) Stage(bytes float64) planner.Stage {
	stage := planner.Stage{Name: c.Name, CPU: c.CPU, Selectivity: c.Selectivity, Bytes: c.Bytes, Serial: c.Stateful && c.Keyed == nil}
	if bytes > 0 && c.Line != (cost.Model{}) {
		stage.CPU = c.Line.Record(bytes, 1)
		if c.BytesIn > 0 && c.Bytes >= c.BytesIn/2 {
			stage.Bytes *= bytes / c.BytesIn
		}
	}
	if c.Keyed != nil {
		stage.Keyed = new(*c.Keyed)
		stage.CPU = float64(measured(max(0, stage.CPU-c.Keyed.CPU)))
	}
	return stage
}

func (s *service) cost() Cost {
	c := Cost{
		Name: s.Name, CPU: float64(*s.CPU), Selectivity: float64(s.Selectivity), Bytes: float64(s.Bytes), BytesIn: float64(s.BytesIn),
		Line: cost.Model{PerRecord: float64(s.CPUBase), PerByte: float64(s.CPUPerByte)}, Stateful: s.Stateful,
	}
	if s.Keyed {
		c.Keyed = &planner.Keyed{Home: s.Home, CPU: float64(s.CPUHome), State: float64(s.State), Room: float64(s.Room), Hot: float64(s.Hot)}
	}
	return c
}

// takeCosts puts Costs among the services, and gives the hosts that they were measured on their speeds.
func (f *file) takeCosts() {
	usual, there := map[string]float64{}, map[string]float64{}
	for _, c := range f.Costs {
		taken := service{
			Name: c.Name, CPU: new(measured(c.CPU)), Selectivity: measured(c.Selectivity), Bytes: measured(c.Bytes), BytesIn: measured(c.BytesIn),
			CPUBase: measured(c.Line.PerRecord), CPUPerByte: measured(c.Line.PerByte), Stateful: c.Stateful,
		}
		// What no sample shows stays as the scenario has it.
		if i := slices.IndexFunc(f.Services, func(s service) bool { return s.Name == c.Name }); i >= 0 {
			taken.keys = f.Services[i].keys
			f.Services = slices.Delete(f.Services, i, i+1)
		}
		taken.Keyed = c.Keyed != nil
		if taken.Keyed {
			taken.CPUHome = measured(c.Keyed.CPU)
		}
		f.Services = append(f.Services, taken)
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
