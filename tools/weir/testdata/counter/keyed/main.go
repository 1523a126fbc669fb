// Keyed emits each record's key, and how often that has come.
package main

import (
	"strconv"

	"github.com/weir/weir/sdk"
)

type tally struct{ N int64 }

var line []byte

func init() {
	sdk.RegisterKeyed(func(_ []byte, state *tally, out *sdk.Output) error {
		state.N++
		line = strconv.AppendInt(append(append(line[:0], out.Key()...), ' '), state.N, 10)
		out.Emit(line)
		return nil
	})
}

func main() {}
