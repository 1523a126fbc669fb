// Spin spends a chosen amount of CPU on each record, for experiments.
package main

import (
	"github.com/weir/weir/operators/internal/busy"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/sdk"
)

// digest takes the result of the work, which the compiler could otherwise leave out.
var digest uint64

func init() { sdk.RegisterStateless(setup) }

func main() {}

func setup(text []byte) (sdk.Operator, error) {
	c := config.Parse(text, "rounds", "keep", "salt")
	rounds, salt, keep := c.Int("rounds", 0, busy.MaxRounds), c.Int("salt", 0, 1<<30), 1.0
	if c.Has("keep") {
		var ok bool
		if keep, ok = c.Value("keep").Float(); !ok || keep < 0 || keep > 1 {
			c.Want("keep", "a fraction from 0 to 1")
		}
	}
	threshold := uint64(keep * (1 << 53))

	spin := func(record []byte, out *sdk.Output) error {
		h := busy.Hash(record, uint64(salt))
		digest = busy.Spin(h, rounds)
		if h>>11 < threshold {
			out.Emit(record)
		}
		return nil
	}
	return sdk.Operator{Record: spin}, c.Err()
}
