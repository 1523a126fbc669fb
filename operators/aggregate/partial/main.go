// Partial is the first stage of aggregate. It sums up each batch, on any host.
package main

import (
	_ "time/tzdata" // a module can read no files

	"github.com/weir/weir/operators/internal/aggregate"
	"github.com/weir/weir/sdk"
)

func init() { sdk.RegisterStateless(aggregate.Partial) }

func main() {}
