// Stateful emits each record's sensor, and how often that has come. It allocates only for a new one.
package main

import (
	"strconv"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

var (
	reader = field.NewReader(field.Path{"sensor"})
	counts = map[string]*int64{}
	line   []byte
)

func init() {
	sdk.RegisterStateful(func([]byte) (sdk.Operator, error) { return sdk.Operator{Record: count}, nil })
}

func count(record []byte, out *sdk.Output) error {
	if err := reader.Read(record); err != nil {
		return err
	}
	key := reader.Value(0)
	n := counts[string(key)]
	if n == nil {
		n = new(int64)
		counts[string(key)] = n
	}
	*n++
	line = strconv.AppendInt(append(append(line[:0], key...), ' '), *n, 10)
	out.Emit(line)
	return nil
}

func main() {}
