// Spin spends a chosen amount of CPU on each record, for experiments.
package main

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
)

const maxRounds = 1_000_000_000

// digest takes the result of the work, which the compiler could otherwise leave out.
var digest uint64

func init() { sdk.RegisterStateless(setup) }

func main() {}

func setup(text []byte) (sdk.Operator, error) {
	c := config.Parse(text, "rounds", "keep", "salt")
	rounds, salt, keep := c.Int("rounds", 0, maxRounds), c.Int("salt", 0, 1<<30), 1.0
	if c.Has("keep") {
		var ok bool
		if keep, ok = c.Value("keep").Float(); !ok || keep < 0 || keep > 1 {
			c.Want("keep", "a fraction from 0 to 1")
		}
	}
	threshold := uint64(keep * (1 << 53))

	spin := func(record []byte, out *sdk.Output) error {
		h := hash(record, uint64(salt))
		digest = rehash(h, rounds)
		if h>>11 < threshold {
			out.Emit(record)
		}
		return nil
	}
	return sdk.Operator{Record: spin}, c.Err()
}

func hash(b []byte, salt uint64) uint64 {
	h := mix(salt<<32 | uint64(len(b)))
	for ; len(b) >= 8; b = b[8:] {
		h = mix(h ^ wire.Word(b))
	}
	for _, c := range b {
		h = mix(h ^ uint64(c))
	}
	return h
}

// rehash is a chain in which each step needs the last, so its cost is the same
// for every record and proportional to rounds.
func rehash(h uint64, rounds int) uint64 {
	for range rounds {
		h = mix(mix(mix(mix(mix(mix(mix(mix(h))))))))
		h = mix(mix(mix(mix(mix(mix(mix(mix(h))))))))
		h = mix(mix(mix(mix(mix(mix(mix(mix(h))))))))
	}
	return h
}

// mix is a step of SplitMix64.
func mix(h uint64) uint64 {
	h += 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
