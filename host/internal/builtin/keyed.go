package builtin

import (
	"encoding/json"
	"slices"

	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// shaping are the keys of a config that decide what a keyed built-in's entries stand for.
var shaping = []string{"by", "per", "left", "right", "time", "window", "gap"}

// StateKey describes what a keyed built-in's state is kept by. State outlasts any other change of config that the module can load it under.
func StateKey(config json.RawMessage) (parts []string) {
	for _, name := range shaping {
		if value := field.Get(config, name); value.Kind() != field.Missing {
			parts = append(parts, string(keyed.AppendCanonical([]byte(name+": "), value)))
		}
	}
	return parts
}

// TakesTTL reports whether a built-in service forgets keys by its stage's ttl.
func TakesTTL(service string) bool { return slices.Contains([]string{"running", "dedupe"}, service) }
