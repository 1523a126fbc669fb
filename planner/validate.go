package planner

import (
	"errors"
	"fmt"
)

const (
	// MaxSize bounds the hosts and applications of a problem together.
	MaxSize = 20_000
	// MaxRows bounds what takes the simplex method, whose memory grows as their square: an exact plan, an index, a boundary
	// and shedding. There is a row for each application, stateful instance, machine and host, and two more for a host with limited Net.
	MaxRows = 4000
	// MaxValue bounds every rate, cost, size and capacity, which keeps their products within floating point.
	MaxValue = 1e15
	// MinValue bounds from below those that are not 0.
	MinValue = 1e-15
)

// Validate reports the first thing that makes the problem meaningless, by name.
// A stage with no host to run on is not such a thing: its application gets no routes.
func (p *Problem) Validate() error {
	if err := errors.Join(p.validateHosts(), inRange(quantity{"hop CPU", p.HopCPU})); err != nil {
		return err
	}
	seen := make(map[string]bool, len(p.Apps))
	for q := range p.Apps {
		app := &p.Apps[q]
		if seen[app.Name] {
			return fmt.Errorf("two applications are named %q", app.Name)
		}
		seen[app.Name] = true
		if err := app.validate(); err != nil {
			return fmt.Errorf("application %q: %w", app.Name, err)
		}
	}
	return nil
}

func (p *Problem) validateHosts() error {
	if size := len(p.Hosts) + len(p.Apps); size > MaxSize {
		return fmt.Errorf("%d hosts and applications are more than the %d that can be planned", size, MaxSize)
	}
	seen := make(map[string]bool, len(p.Hosts))
	for _, h := range p.Hosts {
		if seen[h.Name] {
			return fmt.Errorf("two hosts are named %q", h.Name)
		}
		seen[h.Name] = true
		err := inRange(quantity{"cpu", h.CPU}, quantity{"net", h.Net}, quantity{"speed", h.Speed},
			quantity{"the cpu of its machine", p.Machines[h.Machine]})
		if err != nil {
			return fmt.Errorf("host %q: %w", h.Name, err)
		}
	}
	return nil
}

// validateExact adds to Validate that the problem is small enough for the simplex method.
func (p *Problem) validateExact() error {
	if err := p.Validate(); err != nil {
		return err
	}
	if net, _ := p.compile(); len(p.Apps)+len(net.Resources) > MaxRows {
		return fmt.Errorf("%d applications and host resources are more than the %d that can be planned exactly", len(p.Apps)+len(net.Resources), MaxRows)
	}
	return nil
}

func (a *App) validate() error {
	err := inRange(quantity{"rate", a.Rate}, quantity{"bytes", a.Bytes}, quantity{"cpu", a.CPU}, quantity{"batch CPU", a.BatchCPU},
		quantity{"hop CPU", a.HopCPU}, quantity{"batch", a.Batch}, quantity{"linger", a.Linger}, quantity{"minimum share", a.MinShare})
	if err != nil {
		return err
	}
	records := make([]float64, len(a.Stages)) // that each stage emits, per input record
	for s, stage := range a.Stages {
		if stage.Parent < Ingress || stage.Parent >= s {
			return fmt.Errorf("stage %q: its parent must be the ingress or an earlier stage", stage.Name)
		}
		err := inRange(quantity{"cpu", stage.CPU}, quantity{"batch CPU", stage.BatchCPU},
			quantity{"selectivity", stage.Selectivity}, quantity{"bytes", stage.Bytes})
		if err != nil {
			return fmt.Errorf("stage %q: %w", stage.Name, err)
		}
		if err := stage.Keyed.validate(); err != nil {
			return fmt.Errorf("stage %q: %w", stage.Name, err)
		}
		records[s] = stage.Selectivity
		if stage.Parent != Ingress {
			records[s] *= records[stage.Parent]
		}
		if records[s] > MaxValue {
			return fmt.Errorf("stage %q: one input record becomes more than %g", stage.Name, MaxValue)
		}
	}
	return nil
}

type quantity struct {
	name  string
	value float64
}

func inRange(quantities ...quantity) error {
	for _, q := range quantities {
		if v := q.value; v != 0 && !(v >= MinValue && v <= MaxValue) {
			return fmt.Errorf("%s is %v, but must be 0 or from %g to %g", q.name, v, MinValue, MaxValue)
		}
	}
	return nil
}
