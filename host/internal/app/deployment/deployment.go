// Package deployment is an application as a cluster runs it: its stages and
// sinks flattened into steps, with every module pinned by hash.
// Its types are the catalog's stored format, and it knows no connector and no sandbox.
package deployment

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/planner"
)

// Deployment is immutable once it is in the catalog.
type Deployment struct {
	Name string `json:"name"`
	// File is where the application was read from, for messages.
	File string `json:"file"`
	// Number is the revision as people count, from 1. It is 0 if the first release stored it.
	Number int `json:"number,omitempty"`
	// Owner is the user who first deployed it, or "". Confined says that it may use only what each host allows that user.
	Owner    string `json:"owner,omitempty"`
	Confined bool   `json:"confined,omitempty"`
	// Paused changes with no new revision.
	Paused bool `json:"paused,omitempty"`
	// Attached is set if its connectors run on a client of its ingress's host. It ends when that client goes.
	Attached *Attachment `json:"attached,omitempty"`
	// Generation is the catalog index at which the application started from
	// nothing, and Revision that of its latest change.
	Generation uint64   `json:"generation"`
	Revision   uint64   `json:"revision"`
	Rate       float64  `json:"rate,omitempty"`
	Sources    []Source `json:"sources"`
	Shed       *Shed    `json:"shed,omitempty"`
	Rejected   string   `json:"rejected,omitempty"`
	// Order has the keys that an application's file gives to order, if it has that.
	Order json.RawMessage `json:"order,omitempty"`
	// Ingresses has the host of each shard.
	Ingresses []string `json:"ingresses"`
	Custody   Custody  `json:"custody,omitzero"`
	// Stored says that the ingress has written a checkpoint, so that a missing one was lost.
	Stored bool  `json:"stored,omitempty"`
	Start  Start `json:"start,omitzero"`
	// Endings has the shards that are done or have failed.
	Endings []Ending `json:"endings,omitempty"`
	// Steps are listed depth first.
	Steps []Step `json:"steps"`
	// Secret decides the random numbers of its operators. The catalog sets it, unless a run's folder has one, and keeps it until the application is removed.
	Secret string `json:"secret,omitempty"`
	// SinkIDs has the IDs that an earlier release gave to sinks, under those that this one would give.
	SinkIDs map[string]string `json:"sink_ids,omitempty"`
}

// Attachment is what a client has found its input to be.
type Attachment struct {
	Finite bool `json:"finite,omitempty"`
	Piped  bool `json:"piped,omitempty"`
}

// Step is a stage or a sink.
type Step struct {
	// ID identifies the step across revisions. A checkpoint files its snapshot, mark and counts under it.
	ID string `json:"id"`
	// Parent is the step that feeds this one, or planner.Ingress.
	Parent int `json:"parent"`
	// Hosts is where the step may run. If it is empty a stage runs anywhere, and a sink at the ingress.
	Hosts []string `json:"hosts,omitempty"`

	// Service is the stage's name in reports, and Offered the name by which hosts offer it.
	Service string `json:"service,omitempty"`
	Offered string `json:"offered,omitempty"`
	Module  string `json:"module,omitempty"`
	// Version is the one that a request asks for of a registered service, or 0. The catalog has only Module.
	Version  int             `json:"version,omitempty"`
	Builtin  bool            `json:"builtin,omitempty"`
	Stateful bool            `json:"stateful,omitempty"`
	Config   json.RawMessage `json:"config,omitempty"`
	Timeout  time.Duration   `json:"timeout,omitempty"`
	Memory   int64           `json:"memory,omitempty"`
	Line     int             `json:"line,omitempty"`
	Files    Files           `json:"files,omitempty"`
	Command  Command         `json:"command,omitzero"`
	// Keyed is set if the module is keyed, and so also Stateful.
	Keyed *Keyed `json:"keyed,omitempty"`

	// Needs is what the stage reads of where its records came from.
	Needs provenance.Needs `json:"needs,omitzero"`
	// WantsJSON says that the step is known to set aside what is not JSON.
	WantsJSON bool `json:"wants_json,omitempty"`

	Sink *Sink `json:"sink,omitempty"`
	// Worth is that of one input record that is kept for the sink.
	Worth float64 `json:"worth,omitempty"`
}

// Files has, for each of a stage's files, the hashes of the blobs that make it up.
type Files map[string][]string

// Command says how to run a module that is a WASI command.
type Command struct {
	Args        []string `json:"args,omitempty"`
	PerBatch    bool     `json:"per_batch,omitempty"`
	WholeOutput bool     `json:"whole_output,omitempty"`
}

// Settings is the same for stages that give their module the same: config, files and arguments.
func (s Step) Settings() string {
	settings := string(canonical(s.Config))
	if len(s.Files) > 0 {
		settings += " " + string(canonical(s.Files))
	}
	if command := string(canonical(s.Command)); command != "{}" {
		settings += " " + command
	}
	return settings
}

// Ordered reports whether the step has one home and takes batches in number order.
func (s Step) Ordered() bool { return s.Stateful || s.Sink != nil }

// OfferedBy reports whether a host that offers these services may run the stage. No list means all.
func (s Step) OfferedBy(services []string) bool {
	return len(services) == 0 || slices.Contains(services, s.Offered) || slices.Contains(services, s.Service)
}

// ConfinedTo returns the user whose allowance the connectors get, or "" if they may use all of a host.
func (d *Deployment) ConfinedTo() string {
	if d.Confined {
		return d.Owner
	}
	return ""
}

// Children returns the steps that parent feeds.
func (d *Deployment) Children(parent int) []int {
	var children []int
	for i, step := range d.Steps {
		if step.Parent == parent {
			children = append(children, i)
		}
	}
	return children
}

// Sinks returns the steps that are sinks.
func (d *Deployment) Sinks() []int {
	var sinks []int
	for i, step := range d.Steps {
		if step.Sink != nil {
			sinks = append(sinks, i)
		}
	}
	return sinks
}

// Path returns the steps from step back to the ingress.
func (d *Deployment) Path(step int) []int {
	var path []int
	for ; step != planner.Ingress; step = d.Steps[step].Parent {
		path = append(path, step)
	}
	return path
}

// Stateful reports whether any stage is.
func (d *Deployment) Stateful() bool {
	return slices.ContainsFunc(d.Steps, func(s Step) bool { return s.Stateful })
}

// WantsJSON reports whether each step that the source feeds is known to set aside what is not JSON.
func (d *Deployment) WantsJSON() bool {
	return !slices.ContainsFunc(d.Children(planner.Ingress), func(i int) bool { return !d.Steps[i].WantsJSON })
}

// Needs returns what its stages read of where their records came from.
func (d *Deployment) Needs() (needs provenance.Needs) {
	for _, step := range d.Steps {
		needs = needs.And(step.Needs)
	}
	return needs
}

// Describe names a step for people.
func (d *Deployment) Describe(step int) string {
	s := d.Steps[step]
	if s.Sink != nil {
		return "sink " + s.Sink.String()
	}
	return fmt.Sprintf("stage %s (%s:%d)", s.Service, d.File, s.Line)
}

// At pins an error to a stage's line.
func (d *Deployment) At(stage Step, err error) error {
	return fmt.Errorf("%s:%d: %s: %w", d.File, stage.Line, stage.Offered, err)
}

// Flow names one ingress's stream of batches: the application, or one of its shards.
func (d *Deployment) Flow(shard int) string {
	if len(d.Ingresses) == 1 {
		return d.Name
	}
	return fmt.Sprintf("%s#%d", d.Name, shard)
}
