// Merge is the second stage of aggregate. It holds the open windows and emits their rows.
package main

import (
	"github.com/weir/weir/operators/internal/aggregate"
	"github.com/weir/weir/sdk"
)

func init() { sdk.RegisterStateful(aggregate.Merge) }

func main() {}
