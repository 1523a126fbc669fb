package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
)

// Service is the modules that were registered under a name.
type Service struct {
	Owner string `json:"owner,omitempty"`
	// Versions are oldest first, and there is at least one. Last is the highest number that one has had.
	Versions []Version `json:"versions"`
	Last     int       `json:"last"`
}

// Version is one module of a service. The first release did not note who registered it, or when.
type Version struct {
	Number   int       `json:"number"`
	Module   string    `json:"module"`
	Stateful bool      `json:"stateful"`
	By       string    `json:"by,omitempty"`
	Time     time.Time `json:"time,omitzero"`
}

// Registration adds a Module to a service, or takes away the version with a Number, or all if that is 0.
type Registration struct {
	Name string `json:"name"`
	Version
}

// Newest returns the version that the bare name stands for. It is zero for the zero Service.
func (s Service) Newest() Version { return s.Version(0) }

// Version returns the one with a number, or the newest for 0. It is zero if there is none.
func (s Service) Version(number int) Version {
	return s.last(func(v Version) bool { return number == 0 || v.Number == number })
}

// Running returns the version that a step runs, or zero.
func (s Service) Running(step deployment.Step) Version {
	return s.last(func(v Version) bool { return v.Module == step.Module && !step.Builtin })
}

func (s Service) last(is func(Version) bool) Version {
	for _, v := range slices.Backward(s.Versions) {
		if is(v) {
			return v
		}
	}
	return Version{}
}

// Using returns the applications that run a version of a service, in order.
func (s *State) Using(service string, number int) (apps []string) {
	for name, d := range s.Apps {
		if slices.ContainsFunc(d.Steps, func(step deployment.Step) bool {
			return step.Service == service && s.Services[service].Running(step).Number == number
		}) {
			apps = append(apps, name)
		}
	}
	slices.Sort(apps)
	return apps
}

func (s *State) register(c Command) {
	service, exists := s.Services[c.Register.Name]
	if !exists {
		service.Owner = c.By
	}
	if service.Newest().Module == c.Register.Module {
		return
	}
	service.Last++
	added := Version{Number: service.Last, Module: c.Register.Module, Stateful: c.Register.Stateful, By: c.By, Time: c.Time}
	service.Versions = append(slices.Clip(service.Versions), added)
	s.Services[c.Register.Name] = service
}

func (s *State) unregister(r Registration) error {
	service := s.Services[r.Name]
	var kept []Version
	for _, v := range service.Versions {
		if r.Number != 0 && v.Number != r.Number {
			kept = append(kept, v)
		} else if apps := s.Using(r.Name, v.Number); len(apps) > 0 {
			return fmt.Errorf("%s@%d is in use by %s", r.Name, v.Number, strings.Join(apps, ", "))
		}
	}
	service.Versions = kept
	s.Services[r.Name] = service
	if len(kept) == 0 {
		delete(s.Services, r.Name)
	}
	return nil
}
