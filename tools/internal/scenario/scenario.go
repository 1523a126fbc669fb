// Package scenario reads a description of hosts, services and applications as a planner.Problem.
package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/planner"
)

// Version is the newest version of the format.
const Version = 1

// PassThrough names a stage that is no service: a sink, or what stands for an
// application or a branch with no stages, so that its output has one.
const PassThrough = ""

type file struct {
	Version  int       `json:"version" doc:"The version of the format."`
	Hosts    []host    `json:"hosts" strict:"required" doc:"The cluster."`
	Services []service `json:"services" doc:"What each service costs."`
	Apps     []app     `json:"apps" strict:"required" doc:"The applications."`

	HopCPUPerByte number            `json:"hop_cpu_per_byte" doc:"Seconds that each end of a hop spends on a byte."`
	Machines      map[string]number `json:"machines" doc:"The cores of each machine that hosts share."`

	// Costs replace the services of the same names.
	Costs []Cost `strict:"-"`
}

type host struct {
	Name     string   `json:"name" strict:"required" doc:"A name of its own."`
	CPU      number   `json:"cpu" strict:"required" doc:"Cores."`
	Net      *number  `json:"net" doc:"Bytes a second, each way. Default: unlimited."`
	Services []string `json:"services" doc:"The services it offers. Default: all."`
	Speed    number   `json:"speed" doc:"Divides CPU costs. Default: 1."`
	Machine  string   `json:"machine" doc:"One of the machines."`
}

type service struct {
	Name        string  `json:"name" strict:"required" doc:"A name of its own."`
	CPU         *number `json:"cpu" doc:"Seconds per input record."`
	Selectivity number  `json:"selectivity" doc:"Output records per input record. Default: 1."`
	Bytes       number  `json:"bytes" doc:"The size of an output record."`
	Stateful    bool    `json:"stateful" doc:"Whether it runs on one host, and one core."`
	CPUBase     number  `json:"cpu_base" doc:"Seconds per input record, apart from its bytes."`
	CPUPerByte  number  `json:"cpu_per_byte" doc:"Seconds per byte of input."`
	BytesIn     number  `json:"bytes_in" doc:"The size of the input records that were measured."`
	keys
	information
}

// keys describes a keyed service.
type keys struct {
	Keyed   bool   `json:"keyed" doc:"Whether hosts share it by key, each with one core, round a home."`
	Home    string `json:"home" doc:"Keyed: the host that splits and merges. Default: where a stateful service would be."`
	CPUHome number `json:"cpu_home" doc:"Keyed: the part of cpu that its home spends."`
	State   number `json:"state" doc:"Keyed: the bytes of all keys."`
	Room    number `json:"room" doc:"Keyed: the bytes that one host may hold. Default: no limit."`
	Hot     number `json:"hot" doc:"Keyed: the share of the records that have the hottest key."`
}

// information is what 'weir profile' and 'weir services' print beside the costs.
type information struct {
	CPUPerBatch    json.RawMessage `json:"cpu_per_batch" doc:"Ignored."`
	CPULow         json.RawMessage `json:"cpu_low" doc:"Ignored."`
	CPUHigh        json.RawMessage `json:"cpu_high" doc:"Ignored."`
	Spread         json.RawMessage `json:"spread" doc:"Ignored."`
	CPURead        json.RawMessage `json:"cpu_read" doc:"Ignored."`
	CPUWrite       json.RawMessage `json:"cpu_write" doc:"Ignored."`
	CPULocal       json.RawMessage `json:"cpu_local" doc:"Ignored."`
	HopCPU         json.RawMessage `json:"hop_cpu" doc:"Ignored."`
	HopCPUPerByte  json.RawMessage `json:"hop_cpu_per_byte" doc:"Ignored."`
	Fit            json.RawMessage `json:"fit" doc:"Ignored."`
	Memory         json.RawMessage `json:"memory" doc:"Ignored."`
	Startup        json.RawMessage `json:"startup" doc:"Ignored."`
	RecordsPerCore json.RawMessage `json:"records_per_core" doc:"Ignored."`
	Records        json.RawMessage `json:"records" doc:"Ignored."`
	Hash           json.RawMessage `json:"hash" doc:"Ignored."`
	Apps           json.RawMessage `json:"apps" doc:"Ignored."`
	Host           json.RawMessage `json:"host" doc:"Ignored."`
	Warnings       json.RawMessage `json:"warnings" doc:"Ignored."`
	Hosts          json.RawMessage `json:"hosts" doc:"Ignored."`
}

type app struct {
	Name   string `json:"name" strict:"required" doc:"A name of its own."`
	Rate   number `json:"rate" strict:"required" doc:"Records a second."`
	Host   string `json:"host" doc:"Where records enter. Default: anywhere, for free."`
	Bytes  number `json:"bytes" doc:"The size of an arriving record."`
	CPU    number `json:"cpu" doc:"Seconds that its host spends to read a record."`
	Batch  number `json:"batch" doc:"The records in a full batch. Default: 1."`
	HopCPU number `json:"hop_cpu" doc:"Seconds that each end of a hop spends on a batch."`
	branch
}

type branch struct {
	Weight number  `json:"weight" doc:"The worth of an output record. Default: 1."`
	Stages []stage `json:"stages" doc:"Service names. The last may be a split."`
	Sink   *sink   `json:"sink" doc:"Where the output is written. Default: it leaves for free."`
}

type sink struct {
	Host string `json:"host" strict:"required" doc:"The host that writes."`
	CPU  number `json:"cpu" doc:"Seconds per record."`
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
func Load(path string, costs ...Cost) (*planner.Problem, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(path, f, costs...)
}

// Read reads a scenario in YAML or JSON. The name is for errors. The costs replace its services of the same names.
func Read(name string, r io.Reader, costs ...Cost) (*planner.Problem, error) {
	data, err := io.ReadAll(io.LimitReader(r, strict.MaxFile+1))
	if err != nil {
		return nil, err
	}
	f := file{Costs: costs}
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

// IsApplication reports whether a file is an application's rather than a scenario.
func IsApplication(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > strict.MaxFile {
		return false // A pipe can be read only once.
	}
	var keys map[string]json.RawMessage
	data, err := os.ReadFile(path)
	// A large scenario is not worth parsing twice.
	return err == nil && bytes.Contains(text.Decode(data), []byte("source")) && strict.Decode(path, data, &keys) == nil && keys["source"] != nil
}

// offer is a service and the hosts that offer it.
type offer struct {
	*service
	hosts []string
	// opened is how many of the hosts that offer everything it has so far.
	opened int
}

// offers gives the services that every host offers one list to share.
func (f *file) offers() map[string]*offer {
	offers := make(map[string]*offer, len(f.Services))
	for i := range f.Services {
		offers[f.Services[i].Name] = &offer{service: &f.Services[i]}
	}
	var open []string
	for _, h := range f.Hosts {
		if h.Services == nil {
			open = append(open, h.Name)
		}
		for _, name := range h.Services {
			if o := offers[name]; o != nil && (len(o.hosts) == 0 || o.hosts[len(o.hosts)-1] != h.Name) {
				o.hosts = append(append(o.hosts, open[o.opened:]...), h.Name)
				o.opened = len(open)
			}
		}
	}
	for _, o := range offers {
		if o.hosts == nil {
			o.hosts = open
		} else {
			o.hosts = append(o.hosts, open[o.opened:]...)
		}
	}
	return offers
}

func (f *file) problem() *planner.Problem {
	p, offers := &planner.Problem{HopCPU: float64(f.HopCPUPerByte), Machines: map[string]float64{}}, f.offers()
	for name, cores := range f.Machines {
		p.Machines[name] = float64(cores)
	}
	for _, h := range f.Hosts {
		host := planner.Host{Name: h.Name, CPU: float64(h.CPU), Speed: float64(h.Speed), Machine: h.Machine}
		if h.Net != nil {
			host.Net = float64(*h.Net)
		}
		p.Hosts = append(p.Hosts, host)
	}
	for _, a := range f.Apps {
		p.Apps = append(p.Apps, planner.App{
			Name: a.Name, Rate: float64(a.Rate), Host: a.Host, Bytes: float64(a.Bytes),
			CPU: float64(a.CPU), Batch: float64(a.Batch), HopCPU: float64(a.HopCPU),
			Stages: a.flatten(nil, offers, feed{parent: planner.Ingress, worth: 1, bytes: float64(a.Bytes)}),
		})
	}
	ChooseHomes(p)
	return p
}

// feed is what reaches a stage.
type feed struct {
	parent int
	// worth is the weighted number of records that one input record of the application has become.
	worth float64
	// bytes is the size of a record, or 0 if the application does not give that of its own.
	bytes float64
}

// flatten appends the branch's stages depth first.
func (b *branch) flatten(stages []planner.Stage, offers map[string]*offer, in feed) []planner.Stage {
	in.worth *= float64(b.Weight)
	for _, s := range b.Stages {
		if s.Split != nil {
			for i := range s.Split {
				stages = s.Split[i].flatten(stages, offers, in)
			}
			return stages
		}
		stage := offers[s.Service].cost().Stage(in.bytes)
		stage.Parent = in.parent
		stage.Hosts = offers[s.Service].hosts
		stages = append(stages, stage)
		in.parent = len(stages) - 1
		in.worth *= stage.Selectivity
		if in.bytes > 0 {
			in.bytes = stage.Bytes
		}
	}
	end := planner.Stage{Name: PassThrough, Parent: in.parent, Selectivity: 1}
	if b.Sink != nil {
		end.CPU = float64(b.Sink.CPU)
		end.Hosts = []string{b.Sink.Host}
	}
	if b.Sink != nil || len(b.Stages) == 0 {
		stages = append(stages, end)
	}
	stages[len(stages)-1].Worth = in.worth
	return stages
}
