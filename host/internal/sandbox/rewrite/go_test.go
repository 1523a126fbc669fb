package rewrite_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
)

// goWriter makes random functions in the manner of the Go compiler. Locals 2 and 3 are pointers, 4 and 5 numbers, and 6 counts pieces.
type goWriter struct{ *rand.Rand }

const goFrame = 256

var (
	wrap, extend = w.Code{0xa7}, w.Code{0xad}
	add64, eqz64 = w.Code{0x7c}, w.Code{0x50}
	loadSP       = w.Set(1, w.GetGlobal(0))
)

func i64(n int) w.Code { return w.Join(w.Code{0x42}, w.I32(int32(n))[1:]) }

func goGlobals() []w.Code {
	wide := w.Join(w.Code{0x7e, 1}, i64(0), w.End)
	return []w.Code{w.Variable(), wide, wide, wide, wide, wide, wide, w.Variable()}
}

func lowerSP(size int32) w.Code { return w.SetGlobal(0, w.Get(1), w.I32(size), w.Sub, w.Op(0x22, 1)) }

// goCall calls a function that returns 0 or, to unwind the stack to a label, 1.
func goCall(function, unwind int) w.Code {
	return w.Join(lowerSP(8), w.Get(1), i64(1000+unwind), w.Op(0x37, 0, 0), w.Call(function, w.I32(0)), loadSP, w.Op(0x0d, unwind))
}

func (g goWriter) pointer() w.Code {
	switch g.IntN(4) {
	case 0:
		return w.Join(w.Get(1), extend, i64(g.IntN(goFrame/2)), add64)
	case 1:
		return w.Join(w.Get(4+g.IntN(2)), i64(127), w.Code{0x83}, i64(2048), add64)
	default:
		return w.Get(2 + g.IntN(2))
	}
}

func (g goWriter) address() w.Code {
	switch g.IntN(6) {
	case 0, 1:
		return w.Get(1)
	case 2:
		return w.Join(g.pointer(), w.Op(0x22, 2+g.IntN(2)), wrap)
	default:
		return w.Join(g.pointer(), wrap)
	}
}

func (g goWriter) number() w.Code {
	switch g.IntN(8) {
	case 0, 1, 2:
		return w.Join(g.address(), w.Op([]byte{0x29, 0x30, 0x33, 0x34}[g.IntN(4)], 0, g.IntN(100)))
	case 3:
		return w.Join(g.number(), g.number(), w.Code{[]byte{0x7c, 0x7e, 0x85}[g.IntN(3)]})
	case 4:
		return w.Join(g.condition(), extend)
	case 5:
		return w.Join(w.Get(4), g.number(), g.condition(), w.Code{0x1b, 0x7b}) // select and popcnt
	default:
		return w.Get(2 + g.IntN(5))
	}
}

func (g goWriter) condition() w.Code {
	compare := byte(g.IntN(10))
	switch g.IntN(7) {
	case 0:
		return w.Join(g.condition(), w.IsZero)
	case 1:
		return w.Join(g.condition(), extend, []w.Code{eqz64, wrap}[g.IntN(2)])
	case 2:
		return w.Join(w.Get(6), i64(1), w.Code{0x83}, eqz64)
	case 3:
		return w.Join(w.Get(4), wrap, w.Get(4+g.IntN(2)), wrap, w.Code{0x46 + compare})
	default:
		return w.Join(w.Get(5), g.number(), w.Code{0x51 + compare})
	}
}

// statement lies within open of the dispatch's blocks.
func (g goWriter) statement(open, pieces int) w.Code {
	switch g.IntN(13) {
	case 0:
		return w.Set(2+g.IntN(2), g.pointer())
	case 1, 2:
		return w.Set(4+g.IntN(2), g.number())
	case 3:
		return w.Join(g.address(), g.address(), w.I32(g.Int32N(110)), w.Code{0xfc, 10, 0, 0})
	case 4:
		return w.Join(g.address(), w.I32(g.Int32N(2)), w.I32(g.Int32N(110)), w.MemoryFill)
	case 5, 6:
		return w.If(g.condition(), jump(g.IntN(pieces), open+1))
	case 7:
		return w.If(w.Join(w.Get(6), i64(g.IntN(200)), w.Code{0x51}), goCall(2, open+2))
	case 8:
		return w.If(g.condition(), w.Set(2, g.pointer()), w.Code{0x05}, w.Set(4, g.number()))
	default:
		return w.Join(g.address(), g.number(), w.Op([]byte{0x37, 0x3c, 0x3e}[g.IntN(3)], 0, g.IntN(100)))
	}
}

// module also returns the places at which its function may be resumed.
func (g goWriter) module() (wasm []byte, places []uint64) {
	pieces := make([]w.Code, 2+g.IntN(10))
	pieces[0] = w.If(w.Join(w.Get(6), eqz64), lowerSP(goFrame))
	places = []uint64{0}
	for i := range pieces {
		open := len(pieces) - 1 - i
		pieces[i] = w.Join(pieces[i], w.Set(6, w.Get(6), i64(1), add64), w.Get(6), i64(50), w.Code{0x51}, w.Op(0x0d, open+1))
		for range g.IntN(8) {
			pieces[i] = w.Join(pieces[i], g.statement(open, len(pieces)))
		}
		if open == 0 {
			pieces[i] = w.Join(pieces[i], w.Br(1))
		} else if g.IntN(4) == 0 {
			pieces[i] = w.Join(pieces[i], goCall(1, open+1))
			places = append(places, uint64(i+1))
		}
	}
	body := w.Join(w.SetGlobal(0, w.I32(1024)), w.Call(3, w.Get(0), w.I32(0), i64(2048), i64(2100), w.Get(1), i64(-7), i64(0)))
	return w.Module{Pages: 1, Globals: goGlobals(), Functions: []w.Function{
		{Name: "run", Type: "iI:I", Body: body},
		{Name: "$returns", Type: "i:i", Body: w.Join(w.SetGlobal(0, w.GetGlobal(0), w.I32(8), w.Add), w.I32(0))},
		{Name: "$unwinds", Type: "i:i", Body: w.I32(1)},
		{Name: "$go", Type: "iiIIIII:I", Body: w.Join(loadSP, w.Block(dispatch(pieces...), w.Unreachable), w.Get(4), w.Get(5), add64)},
	}}.Bytes(), places
}

func TestGoFunctionsComputeTheSame(t *testing.T) {
	r := newRuntime(t, wazero.NewRuntimeConfig(), func() int32 { return 50 })
	for seed := range uint64(300) {
		g := goWriter{rand.New(rand.NewPCG(seed, 2))}
		wasm, places := g.module()
		result, err := rewrite.Rewrite(wasm)
		must(t, err)
		if !bytes.Contains(result.Wasm, w.Set(1, w.GetGlobal(0), w.I32(8), w.Sub)) {
			t.Fatalf("seed %d: the function was not taken for Go's", seed)
		}
		plain, err := instantiate(r, wasm)
		must(t, err)
		rewritten, err := instantiate(r, result.Wasm)
		must(t, err)
		wantMemory, _ := plain.Memory().Read(0, 4096)
		gotMemory, _ := rewritten.Memory().Read(0, 4096)
		for _, place := range append(places, 0, 0) {
			for i := range wantMemory {
				wantMemory[i] = byte(g.Uint32())
			}
			copy(gotMemory, wantMemory)
			argument := g.Uint64()
			want, err := call(plain, "run", place, argument)
			must(t, err)
			got, err := call(rewritten, "run", place, argument)
			if err != nil || got[0] != want[0] || !bytes.Equal(gotMemory, wantMemory) {
				t.Fatalf("seed %d, from %d: got %v (%v), want %v, or the memory differs", seed, place, got, err, want)
			}
		}
	}
}

// Any language may copy a global to a local and then switch on an argument. Here the global is the address 0.
func TestAFunctionThatOnlyStartsAsGosDoIsLeftAlone(t *testing.T) {
	body := w.Join(loadSP, w.Block(w.Get(0), w.Op(0x0e, 0, 0)), w.Get(1), w.Op(0x28, 0, 0))
	result, err := rewrite.Rewrite(w.Module{Pages: 1, Globals: []w.Code{w.Variable()}, Functions: []w.Function{{Name: "run", Type: "ii:i", Body: body}}}.Bytes())
	must(t, err)
	instance, err := instantiate(newRuntime(t, wazero.NewRuntimeConfig(), func() int32 { return 50 }), result.Wasm)
	must(t, err)
	instance.Memory().WriteUint32Le(0, 7)
	if got, err := call(instance, "run", 0, 0); err != nil || got[0] != 7 {
		t.Errorf("got %v (%v), want 7", got, err)
	}
}
