//go:build weirrand

package sdk

import (
	randv1 "math/rand"
	"math/rand/v2"
	"sync/atomic"
	_ "unsafe" // for go:linkname
)

// Go seeds the functions of math/rand and math/rand/v2 once, as it starts, so every
// instance of a module would draw the same numbers. It has no call to seed them
// again. Their generators are therefore replaced, by one that each batch restarts.
// The linker allows that with -checklinkname=0, which "weir build" gives with the tag.

//go:linkname generatorV1 math/rand.globalRandGenerator
var generatorV1 atomic.Pointer[randv1.Rand]

//go:linkname generatorV2 math/rand/v2.globalRand
var generatorV2 *rand.Rand

//go:wasmimport wasi_snapshot_preview1 random_get
func randomGet(buffer *[32]byte, size uint32) uint32

// batchSource takes a seed from the host when a batch first draws from it.
type batchSource struct {
	chacha rand.ChaCha8
	seed   [32]byte
	seeded bool
}

func (s *batchSource) Uint64() uint64 {
	if !s.seeded {
		randomGet(&s.seed, uint32(len(s.seed)))
		s.chacha.Seed(s.seed)
		s.seeded = true
	}
	return s.chacha.Uint64()
}

func (s *batchSource) Int63() int64 { return int64(s.Uint64() >> 1) }

// Seed makes the next draw take a new seed from the host.
func (s *batchSource) Seed(int64) { s.seeded = false }

var batchRand *randv1.Rand

// reseed is called before the first record of each batch.
func reseed() {
	if batchRand == nil {
		source := new(batchSource)
		batchRand = randv1.New(source)
		generatorV1.Store(batchRand)
		generatorV2 = rand.New(source)
	}
	batchRand.Seed(0) // which also drops the bytes that Read had left over
}
