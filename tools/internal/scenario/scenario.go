// Package scenario reads a description of hosts, services and applications as a planner.Problem.
package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/planner"
)

// Version is the newest version of the format.
const Version = 1

// PassThrough names the stage that stands for an application or a branch with
// no stages. It costs nothing, and is there so that the output has a stage.
const PassThrough = ""

type file struct {
	Version  int       `json:"version" doc:"The version of the format."`
	Hosts    []host    `json:"hosts" strict:"required" doc:"The cluster."`
	Services []service `json:"services" doc:"What each service costs."`
	Apps     []app     `json:"apps" strict:"required" doc:"The applications."`
}

type host struct {
	Name     string   `json:"name" strict:"required" doc:"A name of its own."`
	CPU      number   `json:"cpu" strict:"required" doc:"Cores."`
	Net      *number  `json:"net" doc:"Bytes a second, each way. Default: unlimited."`
	Services []string `json:"services" doc:"The services it offers. Default: all."`
	Speed    number   `json:"speed" doc:"Divides CPU costs. Default: 1."`
}

type service struct {
	Name        string  `json:"name" strict:"required" doc:"A name of its own."`
	CPU         *number `json:"cpu" doc:"Seconds per input record."`
	Selectivity number  `json:"selectivity" doc:"Output records per input record. Default: 1."`
	Bytes       number  `json:"bytes" doc:"The size of an output record."`
	information
}

// information is what 'weir profile' and 'weir services' print beside the costs.
type information struct {
	CPUPerBatch    json.RawMessage `json:"cpu_per_batch" doc:"Ignored."`
	CPULow         json.RawMessage `json:"cpu_low" doc:"Ignored."`
	CPUHigh        json.RawMessage `json:"cpu_high" doc:"Ignored."`
	Spread         json.RawMessage `json:"spread" doc:"Ignored."`
	BytesIn        json.RawMessage `json:"bytes_in" doc:"Ignored."`
	Memory         json.RawMessage `json:"memory" doc:"Ignored."`
	Startup        json.RawMessage `json:"startup" doc:"Ignored."`
	RecordsPerCore json.RawMessage `json:"records_per_core" doc:"Ignored."`
	Records        json.RawMessage `json:"records" doc:"Ignored."`
	Hash           json.RawMessage `json:"hash" doc:"Ignored."`
	Stateful       json.RawMessage `json:"stateful" doc:"Ignored."`
	Warnings       json.RawMessage `json:"warnings" doc:"Ignored."`
	Hosts          json.RawMessage `json:"hosts" doc:"Ignored."`
}

type app struct {
	Name  string `json:"name" strict:"required" doc:"A name of its own."`
	Rate  number `json:"rate" strict:"required" doc:"Records a second."`
	Host  string `json:"host" doc:"Where records enter. Default: anywhere, for free."`
	Bytes number `json:"bytes" doc:"The size of an arriving record."`
	branch
}

type branch struct {
	Weight number  `json:"weight" doc:"The worth of an output record. Default: 1."`
	Stages []stage `json:"stages" doc:"Service names. The last may be a split."`
}

type stage struct {
	Service string   `json:"service" doc:"A service's name."`
	Split   []branch `json:"split" doc:"Branches that each get every record."`
}

func (h *host) SetDefaults()       { h.Speed = 1 }
func (s *service) SetDefaults()    { s.Selectivity = 1 }
func (b *branch) SetDefaults()     { b.Weight = 1 }
func (stage) ShorthandKey() string { return "service" }

// Load reads the scenario in a file.
func Load(path string) (*planner.Problem, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(path, f)
}

// Read reads a scenario in YAML or JSON. The name is for errors.
func Read(name string, r io.Reader) (*planner.Problem, error) {
	data, err := io.ReadAll(io.LimitReader(r, strict.MaxFile+1))
	if err != nil {
		return nil, err
	}
	var f file
	if err := strict.Decode(name, data, &f); err != nil {
		return nil, err
	}
	p := f.problem()
	if len(p.Hosts) == 0 {
		err = errors.New("there are no hosts")
	} else {
		err = p.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

// offer is a service and the hosts that offer it.
type offer struct {
	*service
	hosts []string
}

func (f *file) offers() map[string]*offer {
	offers := make(map[string]*offer, len(f.Services))
	for i := range f.Services {
		offers[f.Services[i].Name] = &offer{service: &f.Services[i]}
	}
	for _, a := range f.Apps {
		a.eachService(func(name string) {
			if o := offers[name]; o != nil && o.hosts == nil {
				o.hosts = f.offering(name)
			}
		})
	}
	return offers
}

func (f *file) offering(service string) []string {
	hosts := []string{}
	for _, h := range f.Hosts {
		if h.Services == nil || slices.Contains(h.Services, service) {
			hosts = append(hosts, h.Name)
		}
	}
	return hosts
}

func (b *branch) eachService(visit func(string)) {
	for _, s := range b.Stages {
		visit(s.Service)
		for i := range s.Split {
			s.Split[i].eachService(visit)
		}
	}
}

func (f *file) problem() *planner.Problem {
	p, offers := new(planner.Problem), f.offers()
	for _, h := range f.Hosts {
		host := planner.Host{Name: h.Name, CPU: float64(h.CPU), Speed: float64(h.Speed)}
		if h.Net != nil {
			host.Net = float64(*h.Net)
		}
		p.Hosts = append(p.Hosts, host)
	}
	for _, a := range f.Apps {
		p.Apps = append(p.Apps, planner.App{
			Name: a.Name, Rate: float64(a.Rate), Host: a.Host, Bytes: float64(a.Bytes),
			Stages: a.flatten(nil, offers, planner.Ingress, 1),
		})
	}
	return p
}

// flatten appends the branch's stages depth first. Worth is the weighted number
// of records that one input record of the application has become so far.
func (b *branch) flatten(stages []planner.Stage, offers map[string]*offer, parent int, worth float64) []planner.Stage {
	worth *= float64(b.Weight)
	if len(b.Stages) == 0 {
		return append(stages, planner.Stage{Name: PassThrough, Parent: parent, Selectivity: 1, Worth: worth})
	}
	for _, s := range b.Stages {
		if s.Split != nil {
			for i := range s.Split {
				stages = s.Split[i].flatten(stages, offers, parent, worth)
			}
			return stages
		}
		o := offers[s.Service]
		stages = append(stages, planner.Stage{
			Name: o.Name, Parent: parent, Hosts: o.hosts,
			CPU: float64(*o.CPU), Selectivity: float64(o.Selectivity), Bytes: float64(o.Bytes),
		})
		parent, worth = len(stages)-1, worth*float64(o.Selectivity)
	}
	stages[parent].Worth = worth
	return stages
}
