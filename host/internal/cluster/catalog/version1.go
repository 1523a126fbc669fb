package catalog

import (
	"encoding/json"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
)

// The types of version 1 name only the fields in which it differs. Those hide the embedded type's.

type command1 struct {
	Command
	Deploy   *deployment1 `json:"deploy"`
	Register services1    `json:"register"`
}

type state1 struct {
	State
	Apps     map[string]deployment1 `json:"apps"`
	Services services1              `json:"services"`
}

type services1 map[string]struct {
	Module   string `json:"module"`
	Stateful bool   `json:"stateful"`
}

// migrate leaves each service one version. A snapshot has no earlier ones, and hosts must agree however much of the log they replay.
func (old services1) migrate() map[string]Service {
	services := map[string]Service{}
	for name, was := range old {
		services[name] = Service{Last: 1, Versions: []Version{{Number: 1, Module: was.Module, Stateful: was.Stateful}}}
	}
	return services
}

type deployment1 struct {
	deployment.Deployment
	Sources []json.RawMessage `json:"sources"`
	Steps   []step1           `json:"steps"`
	Shed    *struct {
		Latency  string  `json:"latency"`
		MinShare float64 `json:"min_share"`
		// Weight is already a factor of each sink's.
		Weight float64 `json:"weight"`
	} `json:"shed"`
}

type step1 struct {
	deployment.Step
	Key    string          `json:"key"`
	Sink   json.RawMessage `json:"sink"`
	Weight float64         `json:"weight"`
}

func readCommand1(data []byte) (_ Command, err error) {
	var old command1
	if err := decode(data, &old); err != nil {
		return Command{}, err
	}
	old.replace = old.Register.migrate()
	if old.Deploy != nil {
		old.Command.Deploy, err = old.Deploy.migrate()
	}
	return old.Command, err
}

func readState1(data []byte) (_ *State, err error) {
	old := state1{State: *emptyState()}
	if err := decode(data, &old); err != nil {
		return nil, err
	}
	s := &old.State
	s.Version = version
	s.Services = old.Services.migrate()
	for name, d := range old.Apps {
		s.Apps[name], err = d.migrate()
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (old deployment1) migrate() (*deployment.Deployment, error) {
	d := &old.Deployment
	for _, options := range old.Sources {
		d.Sources = append(d.Sources, deployment.Source{Options: options})
	}
	for _, was := range old.Steps {
		step := was.Step
		step.ID = was.Key
		step.Worth = was.Weight
		if was.Sink != nil {
			step.Sink = &deployment.Sink{Options: was.Sink}
		}
		d.Steps = append(d.Steps, step)
	}
	if old.Shed != nil {
		latency, err := time.ParseDuration(old.Shed.Latency)
		if err != nil {
			return nil, err
		}
		d.Shed = &deployment.Shed{Latency: latency, MinShare: old.Shed.MinShare}
	}
	return d, nil
}
