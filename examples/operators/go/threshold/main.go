// Threshold keeps the records in which a field is above a limit. It is stateless.
//
//	config: {field: celsius, above: 30}
package main

import (
	"errors"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

func init() { sdk.RegisterStateless(setup) }

func setup(config []byte) (sdk.Operator, error) {
	name, named := field.Get(config, "field").Text()
	limit, limited := field.Get(config, "above").Float()
	if !named || !limited {
		return sdk.Operator{}, errors.New("the config needs field, a name, and above, a number")
	}
	reader := field.NewReader(field.Path{string(name)})
	return sdk.Operator{Record: func(record []byte, out *sdk.Output) error {
		if err := reader.Read(record); err != nil {
			return err
		}
		if value, ok := reader.Float(0); ok && value > limit {
			out.Emit(record)
		}
		return nil
	}}, nil
}

func main() {}
