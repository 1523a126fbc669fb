// Stateful is the one module of the built-in stages that hold windows. Its argument names its stage.
package main

import (
	"errors"
	"os"
	"strings"
	_ "time/tzdata" // a module can read no files

	"github.com/weir/weir/operators/internal/aggregate"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/top"
	"github.com/weir/weir/sdk"
)

func init() { sdk.RegisterStateful(setup) }

func main() {}

func setup(config []byte) (sdk.Operator, error) {
	switch strings.Join(os.Args, " ") {
	case "aggregate.merge":
		return aggregate.Merge(config)
	case "top":
		return expr.Operator(top.Setup)(config)
	default:
		return sdk.Operator{}, errors.New("this module holds several built-ins; name one as a service")
	}
}
