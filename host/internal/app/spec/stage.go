package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/internal/strict"
)

// Stage is one use of a service or module, or else a split.
type Stage struct {
	Service    string            `json:"service,omitempty" doc:"The name of a built-in or registered service. NAME@3 is that version of a registered one."`
	Module     string            `json:"module,omitempty" doc:"A .wasm file, or a folder of source code that is built when it has changed, relative to the application's file."`
	Config     json.RawMessage   `json:"config,omitempty" doc:"Given to the service as JSON."`
	Files      map[string]string `json:"files,omitempty" doc:"Files that are sent along, by name. The module reads each at /NAME."`
	Args       []string          `json:"args,omitempty" doc:"For a module that is a WASI command: its arguments."`
	Per        string            `json:"per,omitempty" enum:"record,batch" doc:"For a WASI command: record runs it for each record, batch gives it many, a line each. Default: record."`
	Output     string            `json:"output,omitempty" enum:"lines,bytes" doc:"For a WASI command: lines makes a record of each line of its stdout, bytes one of all of it. Default: lines."`
	Key        []string          `json:"key,omitempty" strict:"oneOrList" doc:"For a keyed service: the field or fields that say whose state a record gets. Default: all share one key."`
	Time       string            `json:"time,omitempty" doc:"For a keyed service: the field that its timers and ttl follow. Default: the clock."`
	TimeLayout string            `json:"time_layout,omitempty" doc:"How that field is written, as for aggregate."`
	TimeZone   string            `json:"time_zone,omitempty" doc:"The zone of times that name none. Default: UTC."`
	TTL        strict.Duration   `json:"ttl,omitempty" doc:"For a keyed service: a key that has had no record for so long is forgotten. Default: never."`
	Hosts      []string          `json:"hosts,omitempty" strict:"oneOrList" doc:"The hosts on which the stage may run. Default: all that offer the service."`
	Timeout    strict.Duration   `json:"timeout,omitempty" doc:"The CPU time that the module may use on one record or hook."`
	Memory     strict.Size       `json:"memory,omitempty" doc:"The limit on the memory of one instance."`
	Split      []Branch          `json:"split,omitempty" doc:"Branches that each get every record. A split is the last stage, in place of the sink."`
	Line       int               `json:"line,omitempty" strict:"line"`
}

// Validate implements [strict.Validator].
func (s *Stage) Validate() error {
	if count(s.Service != "", s.Module != "", s.Split != nil) != 1 {
		return errors.New("a stage needs exactly one of service, module and split")
	}
	switch {
	case s.Split != nil && len(s.Split) == 0:
		return strict.At("split", errors.New("a split needs at least one branch"))
	case s.Split != nil && (s.Config != nil || s.Hosts != nil || s.Timeout != 0 || s.Memory != 0):
		return errors.New("config, hosts, timeout and memory belong to the stages in a split, not to the split")
	case s.Split != nil && (s.Files != nil || s.Args != nil || s.Per != "" || s.Output != ""):
		return errors.New("files, args, per and output belong to the stages in a split, not to the split")
	case slices.ContainsFunc(s.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }):
		return strict.At("args", errors.New("an argument cannot hold a zero byte"))
	case strings.HasSuffix(s.Service, ".wasm"):
		return strict.At("service", fmt.Errorf("%q is a file: write module in place of service", s.Service))
	case len(s.Config) > maxConfig:
		return strict.At("config", fmt.Errorf("config is larger than the limit of %v", strict.Size(maxConfig)))
	case s.Memory != 0 && (s.Memory < minMemory || s.Memory > maxMemory):
		return strict.At("memory", fmt.Errorf("memory must be from %v to %v, not %v", minMemory, maxMemory, s.Memory))
	case s.Hosts != nil && len(s.Hosts) == 0:
		return strict.At("hosts", errors.New("hosts is empty; leave it out to allow every host"))
	}
	listed := map[string]bool{}
	for i, host := range s.Hosts {
		err := CheckName("host", host)
		if listed[host] {
			err = fmt.Errorf("host %q is listed twice", host)
		}
		listed[host] = true
		if err != nil {
			return strict.At("hosts", strict.AtIndex(i, err))
		}
	}
	return cmp.Or(s.checkService(), s.CheckFiles(), s.checkKeyed())
}

func (s *Stage) checkService() error {
	if held, is := HeldAs(s.Module); is && (held.Name == "" || len(held.Parts) != 1) {
		return strict.At("module", errors.New("a module that a cluster holds is written NAME@sha256:HASH"))
	}
	if s.Service == "" {
		return nil
	}
	name, version, err := SplitVersion(s.Service)
	if _, isBuiltin := builtin.Stages(name); isBuiltin && version > 0 {
		err = fmt.Errorf("%s is a built-in service, which has no versions", name)
	}
	return strict.At("service", cmp.Or(err, CheckName("service", name)))
}

// maxFiles bounds a stage's files.
const maxFiles = 100

// CheckFiles checks the names of the stage's files, and that it can take them.
func (s *Stage) CheckFiles() error {
	_, isBuiltin := builtin.Stages(s.Service)
	switch {
	case s.Service == builtin.Lookup && (len(s.Files) != 1 || s.Files[builtin.LookupTable] == ""):
		return errors.New("lookup needs one file, named table, as in files: {table: stations.csv} or --file table=stations.csv")
	case s.Service != builtin.Lookup && isBuiltin && len(s.Files) > 0:
		return strict.At("files", fmt.Errorf("%s reads no files", s.Service))
	case len(s.Files) > maxFiles:
		return strict.At("files", fmt.Errorf("a stage may have %d files, not %d", maxFiles, len(s.Files)))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		err := CheckName("the file's name", name)
		if err == nil && s.Files[name] == "" {
			err = fmt.Errorf("the file %s needs a path", name)
		}
		if err != nil {
			return strict.At("files", strict.At(name, err))
		}
	}
	return nil
}

// Command returns how to run the stage's module, if that is a WASI command.
func (s *Stage) Command() deployment.Command {
	return deployment.Command{Args: append([]string(nil), s.Args...), PerBatch: s.Per == "batch", WholeOutput: s.Output == "bytes"}
}

// Branch is one arm of a split.
type Branch struct {
	Weight float64 `json:"weight" doc:"The worth of an input record that is kept for this branch when records are shed. Default 1."`
	Stages []Stage `json:"stages,omitempty" doc:"The services of this branch, in order."`
	Sink   *Sink   `json:"sink,omitempty" doc:"Where the branch's records go, unless its last stage is a split."`
}

// SetDefaults implements [strict.Defaulter].
func (b *Branch) SetDefaults() { b.Weight = 1 }

// Validate implements [strict.Validator].
func (b *Branch) Validate() error {
	if err := checkWeight(b.Weight); err != nil {
		return err
	}
	return checkEnd("a branch", b.Stages, b.Sink)
}

func checkWeight(weight float64) error {
	if weight < 0 {
		return strict.At("weight", errors.New("weight must not be negative"))
	}
	return nil
}

// checkEnd checks that a run of stages ends in either a split or a sink.
func checkEnd(owner string, stages []Stage, sink *Sink) error {
	switch split := slices.IndexFunc(stages, func(s Stage) bool { return s.Split != nil }); {
	case split < 0 && sink == nil:
		return fmt.Errorf(`%s needs a sink, such as sink: {file: "-"}`, owner)
	case split >= 0 && split < len(stages)-1:
		return strict.At("stages", strict.AtIndex(split+1, errors.New("no stage may follow a split; put it in the branches")))
	case split >= 0 && sink != nil:
		return strict.At("sink", errors.New("a split takes the place of the sink; each branch has its own"))
	}
	return nil
}

// walk visits stages (onStage may be nil) and sinks depth first. It pins the first error to its place.
func (a *App) walk(onStage func(*Stage) error, onSink func(*Sink) error) error {
	return Branch{Stages: a.Stages, Sink: a.Sink}.walk(onStage, onSink)
}

func (b Branch) walk(onStage func(*Stage) error, onSink func(*Sink) error) error {
	for i := range b.Stages {
		var err error
		if onStage != nil {
			err = onStage(&b.Stages[i])
		}
		for j, branch := range b.Stages[i].Split {
			if err == nil {
				err = strict.At("split", strict.AtIndex(j, branch.walk(onStage, onSink)))
			}
		}
		if err != nil {
			return strict.At("stages", strict.AtIndex(i, err))
		}
	}
	if b.Sink == nil {
		return nil
	}
	return strict.At("sink", onSink(b.Sink))
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
