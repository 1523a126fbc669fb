// Stateful is the one module of the built-in stages that hold state, which are all keyed. Its argument names its stage.
package main

import (
	"errors"
	"os"
	"strings"
	_ "time/tzdata" // a module can read no files

	"github.com/weir/weir/operators/internal/aggregate"
	"github.com/weir/weir/operators/internal/busy"
	"github.com/weir/weir/operators/internal/dedupe"
	"github.com/weir/weir/operators/internal/join"
	"github.com/weir/weir/operators/internal/top"
	"github.com/weir/weir/sdk"
)

var stages = map[string]sdk.Setup{
	"aggregate.merge": aggregate.Merge,
	"running":         aggregate.Running,
	"top":             top.Setup,
	"dedupe":          dedupe.Setup,
	"join":            join.Setup,
	"keyed_spin":      busy.Setup,
}

func init() { sdk.RegisterKeyStore(setup) }

func main() {}

func setup(config []byte) (sdk.Operator, error) {
	if stage := stages[strings.Join(os.Args, " ")]; stage != nil {
		operator, err := stage(config)
		return collecting(operator), err
	}
	return sdk.Operator{}, errors.New("this module holds several built-ins; name one as a service")
}
