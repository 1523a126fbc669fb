// Filter passes on the records for which a condition holds.
package main

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/sdk"
)

func init() { sdk.RegisterStateless(setup) }

func main() {}

func setup(text []byte) (sdk.Operator, error) {
	c := config.Parse(text, "where")
	c.Require("where", "CO > 1000")
	set := new(fields.Set)
	holds, err := expr.CompileCondition(c.String("where"), set)
	c.Check("where", err)
	set.Start()

	filter := func(record []byte, out *sdk.Output) error {
		if err := set.Read(record); err != nil {
			return err
		}
		if set.Watching {
			set.Watch(record)
		}
		if holds() {
			out.Emit(record)
		}
		return nil
	}
	return sdk.Operator{Record: filter, EndBatch: set.EndBatch, EndInput: set.EndInput}, c.Err()
}
