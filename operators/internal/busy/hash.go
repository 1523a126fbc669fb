// Package busy spends a chosen amount of CPU, for experiments. It is the work of spin, and all of keyed_spin.
package busy

import "github.com/weir/weir/operators/internal/wire"

// MaxRounds bounds the rounds for a record.
const MaxRounds = 1_000_000_000

// Hash returns that of a record.
func Hash(b []byte, salt uint64) uint64 {
	h := mix(salt<<32 | uint64(len(b)))
	for ; len(b) >= 8; b = b[8:] {
		h = mix(h ^ wire.Word(b))
	}
	for _, c := range b {
		h = mix(h ^ uint64(c))
	}
	return h
}

// Spin is a chain in which each step needs the last, so its cost is the same
// for every record and proportional to rounds.
func Spin(h uint64, rounds int) uint64 {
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
