package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/planner"
)

// number takes any text, so that Validate can refuse what is not a number by its owner's name.
type number float64

func (n *number) UnmarshalText(text []byte) error {
	v, err := strconv.ParseFloat(strings.ReplaceAll(string(text), "_", ""), 64)
	*n = measured(v)
	if err != nil {
		*n = number(math.NaN())
	}
	return nil
}

// measured takes what has faded to next to nothing for 0.
func measured(v float64) number {
	if v > 0 && v < planner.MinValue {
		return 0
	}
	return number(v)
}

func (h *host) Validate() error {
	err := cmp.Or(named(h.Name), amount("cpu", h.CPU), positive("speed", h.Speed))
	if h.Net != nil {
		err = cmp.Or(err, positive("net", *h.Net))
	}
	return of("host", h.Name, err)
}

func (s *service) Validate() error {
	err := cmp.Or(named(s.Name), amount("selectivity", s.Selectivity), amount("bytes", s.Bytes),
		amount("cpu_base", s.CPUBase), amount("cpu_per_byte", s.CPUPerByte), amount("bytes_in", s.BytesIn),
		amount("cpu_home", s.CPUHome), amount("state", s.State), amount("room", s.Room), amount("hot", s.Hot))
	if s.Hot > 1 {
		err = cmp.Or(err, strict.At("hot", fmt.Errorf("hot is %v, but is a share, and so at most 1", s.Hot)))
	}
	if s.CPU != nil {
		err = cmp.Or(err, amount("cpu", *s.CPU))
	}
	return of("service", s.Name, err)
}

func (a *app) Validate() error {
	return of("application", a.Name, cmp.Or(named(a.Name), amount("rate", a.Rate), amount("bytes", a.Bytes),
		amount("cpu", a.CPU), amount("batch", a.Batch), amount("hop_cpu", a.HopCPU)))
}

// Validate checks what the parts say of each other.
func (f *file) Validate() error {
	if f.Version < 0 || f.Version > Version {
		return strict.At("version", fmt.Errorf("version %d is not known: this program reads version %d", f.Version, Version))
	}
	if n := len(f.Hosts) + len(f.Apps); n > planner.MaxSize {
		return fmt.Errorf("%d hosts and applications are more than the %d that can be planned", n, planner.MaxSize)
	}
	err := cmp.Or(
		unique("hosts", f.Hosts, func(h host) string { return h.Name }),
		unique("services", f.Services, func(s service) string { return s.Name }),
		unique("apps", f.Apps, func(a app) string { return a.Name }))
	if err != nil {
		return err
	}
	f.takeCosts()
	offers := f.offers()
	var hosts []string
	for i, h := range f.Hosts {
		hosts = append(hosts, h.Name)
		if _, known := f.Machines[h.Machine]; h.Machine != "" && !known {
			return at("hosts", i, of("host", h.Name, strict.At("machine", Unknown("machine", h.Machine, slices.Sorted(maps.Keys(f.Machines))))))
		}
		for j, name := range h.Services {
			if offers[name] == nil {
				return at("hosts", i, of("host", h.Name, at("services", j, unknownService(name, offers))))
			}
		}
	}
	for _, s := range f.Services {
		if s.Home != "" && !slices.Contains(hosts, s.Home) {
			return strict.At("services", of("service", s.Name, Unknown("home", s.Home, hosts)))
		}
	}
	for i, a := range f.Apps {
		err := a.check(offers, hosts)
		if a.Host != "" && !slices.Contains(hosts, a.Host) {
			err = strict.At("host", Unknown("host", a.Host, hosts))
		}
		if err != nil {
			return at("apps", i, of("application", a.Name, err))
		}
	}
	return nil
}

func (b *branch) check(offers map[string]*offer, hosts []string) error {
	for i, s := range b.Stages {
		if err := s.check(offers, hosts, i == len(b.Stages)-1); err != nil {
			return at("stages", i, err)
		}
	}
	if b.Sink != nil {
		if err := b.checkSink(hosts); err != nil {
			return strict.At("sink", err)
		}
	}
	return amount("weight", b.Weight)
}

func (b *branch) checkSink(hosts []string) error {
	if len(b.Stages) > 0 && b.Stages[len(b.Stages)-1].Split != nil {
		return errors.New("after a split, each branch has its own sink")
	}
	if !slices.Contains(hosts, b.Sink.Host) {
		return strict.At("host", Unknown("host", b.Sink.Host, hosts))
	}
	return amount("cpu", b.Sink.CPU)
}

func (s *stage) check(offers map[string]*offer, hosts []string, last bool) error {
	o := offers[s.Service]
	switch {
	case s.Split != nil && s.Service != "":
		return errors.New("a stage is a service or a split, not both")
	case s.Split == nil && s.Service == "":
		return errors.New("a stage needs a service or a split")
	case s.Split != nil && !last:
		return errors.New("a split must be the last stage")
	case s.Split != nil && len(s.Split) == 0:
		return errors.New("a split needs at least one branch")
	case s.Split != nil:
		for i := range s.Split {
			if err := s.Split[i].check(offers, hosts); err != nil {
				return at("split", i, err)
			}
		}
	case o == nil:
		return unknownService(s.Service, offers)
	case o.CPU == nil:
		return fmt.Errorf("service %q has no cpu: measure it with 'weir profile'", s.Service)
	case len(o.hosts) == 0:
		return fmt.Errorf("no host offers service %q", s.Service)
	}
	return nil
}

func unknownService(name string, offers map[string]*offer) error {
	return Unknown("service", name, slices.Sorted(maps.Keys(offers)))
}

// Unknown is the error for a name that the scenario does not list.
func Unknown(kind, name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %q: the scenario lists none", kind, name)
	}
	return fmt.Errorf("unknown %s %q%s", kind, name, spelling.HintOrList(name, kind+"s", known))
}

func unique[T any](key string, list []T, name func(T) string) error {
	seen := make(map[string]bool, len(list))
	for i, item := range list {
		if seen[name(item)] {
			return at(key, i, fmt.Errorf("two %s are named %q", key, name(item)))
		}
		seen[name(item)] = true
	}
	return nil
}

func named(name string) error {
	if name == "" {
		return strict.At("name", errors.New("the name is empty"))
	}
	return nil
}

func amount(key string, v number) error {
	if v == 0 {
		return nil
	}
	if v < 0 {
		return strict.At(key, fmt.Errorf("%s is %v, but cannot be negative", key, v))
	}
	return positive(key, v)
}

func positive(key string, v number) error {
	if v >= planner.MinValue && v <= planner.MaxValue {
		return nil
	}
	if math.IsNaN(float64(v)) {
		return strict.At(key, fmt.Errorf("%s is not a finite number; write one such as 0.002 or 1e7, with no unit", key))
	}
	return strict.At(key, fmt.Errorf("%s is %v, but must be from %g to %g", key, v, planner.MinValue, planner.MaxValue))
}

func at(key string, index int, err error) error { return strict.At(key, strict.AtIndex(index, err)) }

func of(kind, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", kind, name, err)
}
