// Package builtin provides the Wasm modules of the built-in services.
//
// A release, built with the tag "release" after "go generate", embeds them.
// Any other build compiles each from embedded source when it is first needed,
// and keeps it in the cache folder.
package builtin

import (
	"context"
	"fmt"
	"slices"
)

//go:generate go run ./prebuild

// Lookup is the one built-in that takes a file, which is named LookupTable.
const (
	Lookup      = "lookup"
	LookupTable = "table"
)

// Names lists the built-in services.
func Names() []string {
	return []string{"filter", "select", "regex", "explode", Lookup, "aggregate", "top", "running", "dedupe", "join", "spin", "keyed_spin"}
}

// keyedStages are those that hold state. Each follows a stateless one that gives records their keys.
var keyedStages = []string{"aggregate.merge", "top", "running", "dedupe", "join", "keyed_spin"}

// TakesTTL reports whether a built-in service forgets keys by its stage's ttl.
func TakesTTL(service string) bool { return service == "running" || service == "dedupe" }

// Stages returns the stages that a built-in service stands for, which all take
// the service's config, and whether name is a built-in.
func Stages(name string) ([]string, bool) {
	switch {
	case name == "aggregate":
		return []string{"aggregate.partial", "aggregate.merge"}, true
	case slices.Contains(Names(), name) && slices.Contains(keyedStages, name):
		return []string{name + ".keys", name}, true
	case slices.Contains(Names(), name):
		return []string{name}, true
	default:
		return nil, false
	}
}

// WantsJSON reports whether name is a built-in service that sets aside what is not JSON.
func WantsJSON(name string) bool {
	return name != "regex" && name != "spin" && slices.Contains(Names(), name)
}

// AllStages lists the stages of every built-in service.
func AllStages() []string {
	var all []string
	for _, name := range Names() {
		stages, _ := Stages(name)
		all = append(all, stages...)
	}
	return all
}

// ModuleName names the module that has a stage. Stages share modules, since each
// has to be compiled, twice, and is then held in memory.
func ModuleName(stage string) string {
	switch {
	case stage == "spin":
		return stage
	case slices.Contains(keyedStages, stage):
		return "stateful"
	default:
		return "stateless"
	}
}

// Module returns the module of a stage named by Stages. It is safe to call
// concurrently, in one process or several.
func Module(ctx context.Context, stage string) ([]byte, error) {
	if !slices.Contains(AllStages(), stage) {
		return nil, fmt.Errorf("no built-in stage is named %q", stage)
	}
	wasm, err := load(ctx, ModuleName(stage))
	if err != nil {
		return nil, fmt.Errorf("built-in %s: %w", stage, err)
	}
	return wasm, nil
}
