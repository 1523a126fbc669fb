// Stateless is the one module of the built-in stages that keep nothing from one
// batch to the next. Its arguments name its stage. Several names make one
// operator of adjacent stages, whose configs are then an array.
package main

import (
	"errors"
	"os"
	_ "time/tzdata" // a module cannot read the host's files

	"github.com/weir/weir/operators/internal/aggregate"
	"github.com/weir/weir/operators/internal/busy"
	"github.com/weir/weir/operators/internal/dedupe"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/join"
	"github.com/weir/weir/operators/internal/stateless"
	"github.com/weir/weir/operators/internal/top"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

var stages = map[string]expr.Setup{
	"filter":  stateless.Filter,
	"select":  stateless.Select,
	"regex":   stateless.Regex,
	"explode": stateless.Explode,
	"lookup":  stateless.Lookup,

	"aggregate.partial": aggregate.Partial,
	"running.keys":      aggregate.RunningKeys,
	"top.keys":          top.Keys,
	"dedupe.keys":       dedupe.Keys,
	"join.keys":         join.Keys,
	"keyed_spin.keys":   busy.Keys,
}

func init() { sdk.RegisterStateless(setup) }

func main() {}

func setup(config []byte) (sdk.Operator, error) {
	var setups []expr.Setup
	for _, name := range os.Args {
		if stages[name] == nil {
			return sdk.Operator{}, errors.New("no stateless built-in is named " + name)
		}
		setups = append(setups, stages[name])
	}
	if len(setups) == 1 {
		return expr.Operator(setups[0])(config)
	}
	var configs [][]byte
	for element := range field.Parse(config).Elements() {
		configs = append(configs, element)
	}
	if len(setups) == 0 || len(configs) != len(setups) {
		return sdk.Operator{}, errors.New("this module holds several built-ins; name one as a service")
	}
	return expr.Chain(setups, configs)
}
