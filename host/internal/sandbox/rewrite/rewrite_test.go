package rewrite_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
)

const testStack = 1 << 20

// newRuntime returns a runtime whose guests get their fuel from refuel.
func newRuntime(tb testing.TB, config wazero.RuntimeConfig, refuel func() int32) wazero.Runtime {
	tb.Helper()
	r := wazero.NewRuntimeWithConfig(context.Background(), config)
	tb.Cleanup(func() { _ = r.Close(context.Background()) })
	_, err := r.NewHostModuleBuilder(rewrite.HostModule).NewFunctionBuilder().WithFunc(refuel).Export(rewrite.Refuel).Instantiate(context.Background())
	must(tb, err)
	return r
}

func instantiate(r wazero.Runtime, wasm []byte) (api.Module, error) {
	return r.InstantiateWithConfig(context.Background(), wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions())
}

func call(m api.Module, name string, arguments ...uint64) ([]uint64, error) {
	if stack, ok := m.ExportedGlobal(rewrite.Stack).(api.MutableGlobal); ok {
		stack.Set(testStack)
	}
	return m.ExportedFunction(name).Call(context.Background(), arguments...)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func withBody(body ...w.Code) []byte {
	return w.Module{Pages: 1, Globals: []w.Code{w.Variable()}, Functions: []w.Function{{Name: "run", Type: ":", Body: w.Join(body...)}}}.Bytes()
}

func withSection(id byte, content ...w.Code) []byte {
	return w.Join(w.Code(w.Header), w.Section(id, w.Join(content...)))
}

func TestRefusals(t *testing.T) {
	const huge = 1<<32 - 1
	oneFunction := w.Join(w.Code(w.Header), w.Section(1, w.Code{1, 0x60, 0, 0}), w.Section(3, w.Code{1, 0}))
	for _, c := range []struct {
		want string
		wasm []byte
	}{
		{"not a WebAssembly module", []byte("\x7fELF and more")},
		{"WebAssembly text", []byte("(module)")},
		{"empty or cut short", nil},
		{"a WebAssembly component", []byte("\x00asm\x0d\x00\x01\x00")},
		{"version 2 is unknown", []byte("\x00asm\x02\x00\x00\x00")},

		{"tail calls", withBody(w.Op(0x12, 0))},
		{"exception handling", withBody(w.Op(0x08, 0))},
		{"exception handling", withSection(13, w.Code{0})},
		{"threads", withBody(w.Code{0xfe, 3, 0})},
		{"threads", withSection(5, w.Code{1, 3, 1, 1})},
		{"relaxed SIMD", withBody(w.Op(0xfd, 256))},
		{"garbage-collected types", withSection(1, w.Code{1, 0x5f, 0})},
		{"typed function references", withBody(w.Op(0x14, 0))},
		{"64-bit memory", withSection(5, w.Code{1, 4, 1})},
		{"multiple memories", withSection(5, w.Code{2, 0, 1, 0, 1})},
		{"multiple memories", withBody(w.Code{0x3f, 1})},
		{"extended constant", withSection(6, w.Code{1, 0x7f, 0}, w.I32(1), w.I32(1), w.Add, w.End)},
		{"wide arithmetic", withBody(w.Op(0xfc, 19))},
		{"unexpected instruction 0xff", withBody(w.Code{0xff})},
		{"unexpected instruction 0xfd 154", withBody(w.Op(0xfd, 154))},

		{"4294967295 types are declared in 0 bytes", withSection(1, w.U32(huge))},
		{"bytes are declared but", withSection(11, w.Code{1, 1}, w.U32(huge))},
		{"locals in one function", w.Join(oneFunction, w.Section(10, w.Vector(w.Sized(w.Join(w.Code{1}, w.U32(huge), w.Code{0x7f}, w.End)))))},
		{"loops in one function", withBody(w.Repeat(5000, w.Loop()))},
		{"branch targets", withBody(w.Op(0x0e, huge))},
		{"table entries", withSection(4, w.Code{1, 0x70, 0}, w.U32(huge))},
		{"data segments", withSection(12, w.U32(huge))},
		{"1 functions have 0 bodies", oneFunction},
		{"out of order", w.Join(oneFunction, w.Section(1, w.Code{0}))},
		{"variables times branches", w.Module{Globals: slices.Repeat([]w.Code{w.Variable()}, 5000),
			Functions: []w.Function{{Name: "run", Type: ":", Body: w.Repeat(5000, w.Block())}}}.Bytes()},

		// Each of these would name something that the rewriter adds.
		{"global 1 does not exist", withBody(w.SetGlobal(1, w.I32(0)))},
		{"global 0 does not exist", withSection(7, w.Code{1}, w.Sized("fuel"), w.Code{3, 0})},
		{"local 4 does not exist", withBody(w.Set(4, w.I32(0)))},
		{"function 1 does not exist", withBody(w.Call(1))},
		{"function 1 does not exist", withBody(w.Op(0xd2, 1))},
		{"function 0 does not exist", withSection(9, w.Code{1, 1, 0, 1, 0})},
		{"type 1 does not exist", withBody(w.Op(0x02, 1), w.End)},
		{"label 1 does not exist", withBody(w.Br(1))},
		{"reserved", w.Module{Imports: []w.Import{{Module: rewrite.HostModule, Name: rewrite.Refuel, Type: ":i"}}}.Bytes()},
		{"reserved", w.Module{Functions: []w.Function{{Name: rewrite.Start, Type: ":"}}}.Bytes()},
	} {
		if _, err := rewrite.Rewrite(c.wasm); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("error is %v, want %q", err, c.want)
		}
	}
}

// Each program would run for hours, so it must keep asking for fuel.
func TestRunawaysPayFuel(t *testing.T) {
	tree := w.Module{Functions: []w.Function{{Name: "run", Type: ":", Body: w.Call(1)}}}
	for i := 1; i < 60; i++ {
		tree.Functions = append(tree.Functions, w.Function{Name: "$branch", Type: ":", Body: w.Repeat(2, w.Call(i+1))})
	}
	tree.Functions = append(tree.Functions, w.Function{Name: "$leaf", Type: ":"})
	for name, wasm := range map[string][]byte{
		"loop":           withBody(w.Forever()),
		"br_table":       withBody(w.Loop(w.I32(0), w.Op(0x0e, 0, 0))),
		"tree of calls":  tree.Bytes(),
		"Go's jumps":     withBody(dispatch(w.Set(1, w.I32(0)), jump(0, 0)), w.Unreachable),
		"fills, no loop": withBody(w.Repeat(1000, w.I32(0), w.I32(0), w.I32(1<<16), w.MemoryFill)),
	} {
		result, err := rewrite.Rewrite(wasm)
		must(t, err)
		grants := 0
		m, err := instantiate(newRuntime(t, wazero.NewRuntimeConfig(), func() int32 {
			if grants++; grants == 100 {
				panic("stopped")
			}
			return 1000
		}), result.Wasm)
		must(t, err)
		if _, err := call(m, "run"); err == nil || !strings.Contains(err.Error(), "stopped") {
			t.Errorf("%s ended with %v after %d grants", name, err, grants)
		}
	}
}

// dispatch lays pieces out as the Go compiler does, with local 0 as the selector.
func dispatch(pieces ...w.Code) w.Code {
	labels := []int{len(pieces)}
	for i := range pieces {
		labels = append(labels, i)
	}
	body := w.Join(w.Get(0), w.Op(0x0e, append(labels, len(pieces)-1)...))
	for _, piece := range pieces {
		body = w.Join(w.Block(body), piece)
	}
	return w.Loop(body)
}

// jump goes to a piece from inside depth blocks of the loop.
func jump(piece, depth int) w.Code { return w.Join(w.Set(0, w.I32(int32(piece))), w.Br(depth)) }

// randomJumps makes a function that hashes the pieces it visits into local 1,
// and chooses its jumps by that hash. It ends after 200 pieces.
func randomJumps(random *rand.Rand) []byte {
	pieces := make([]w.Code, 1+random.IntN(12))
	for i := range pieces {
		open := len(pieces) - 1 - i
		coin := w.Join(w.Get(1), w.I32(random.Int32()), w.Mul, w.I32(1<<30), w.Less)
		pieces[i] = w.Join(w.Set(1, w.Get(1), w.I32(31), w.Mul, w.I32(int32(i+1)), w.Add),
			w.Set(2, w.Get(2), w.I32(1), w.Add), w.Get(2), w.I32(200), w.Equal, w.Op(0x0d, open+1))
		for range random.IntN(3) {
			to := random.IntN(len(pieces) + 1)
			switch kind := random.IntN(40); {
			case kind < 24:
				pieces[i] = w.Join(pieces[i], w.If(coin, jump(to, open+1)))
			case kind < 30:
				pieces[i] = w.Join(pieces[i], w.If(coin, w.Set(1, w.Get(2)), w.Block(jump(to, open+2))))
			case kind < 37:
				pieces[i] = w.Join(pieces[i], jump(to, open))
			case kind == 37: // the rest are not what Go does, and must not be mistaken for it
				pieces[i] = w.Join(pieces[i], w.Set(1, w.Get(0), w.Get(1), w.Add))
			case kind == 38:
				pieces[i] = w.Join(pieces[i], coin, w.Op(0x0d, random.IntN(open+1)))
			default:
				pieces[i] = w.Join(pieces[i], w.If(coin, w.Set(3, w.I32(int32(to))), w.Br(open+1)))
			}
		}
	}
	body := w.Join(w.Block(dispatch(pieces...), w.Unreachable), w.Get(1))
	return w.Module{Functions: []w.Function{{Name: "run", Type: "ii:i", Body: body}}}.Bytes()
}

func TestStraightenedJumpsGiveEqualResults(t *testing.T) {
	r := newRuntime(t, wazero.NewRuntimeConfig(), func() int32 { return 50 })
	copied := 0
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		wasm := randomJumps(random)
		result, err := rewrite.Rewrite(wasm)
		must(t, err)
		if strings.Contains(string(result.Wasm), "\x20\x00\x45\x04\x40") {
			copied++
		}
		plain, err := instantiate(r, wasm)
		must(t, err)
		rewritten, err := instantiate(r, result.Wasm)
		must(t, err)
		for _, selector := range []uint64{0, 0, 0, 0, 1, 3, 99} {
			hash := uint64(random.Uint32())
			want, wantErr := call(plain, "run", selector, hash)
			got, gotErr := call(rewritten, "run", selector, hash)
			if (gotErr == nil) != (wantErr == nil) || gotErr == nil && uint32(got[0]) != uint32(want[0]) {
				t.Fatalf("seed %d, selector %d: got %v (%v), want %v (%v)", seed, selector, got, gotErr, want, wantErr)
			}
		}
	}
	if copied < 100 {
		t.Errorf("only %d functions were given a structured copy", copied)
	}
}

func TestJoinedDataGivesEqualMemory(t *testing.T) {
	r := newRuntime(t, wazero.NewRuntimeConfig(), func() int32 { return 0 })
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		segments, address := make([]w.Code, 12), int32(1000)
		for i := range segments {
			address += random.Int32N(110) - 20
			segments[i] = w.DataAt(address, strings.Repeat(string(rune('a'+i)), random.IntN(12)))
		}
		random.Shuffle(len(segments), func(i, j int) { segments[i], segments[j] = segments[j], segments[i] })
		wasm := w.Join(withSection(5, w.Code{1, 0, 1}), w.Section(11, w.Vector(segments...)))
		original := slices.Clone(wasm)
		result, err := rewrite.Rewrite(wasm)
		must(t, err)
		var memories [2][]byte
		for i, wasm := range [][]byte{original, result.Wasm} {
			m, err := instantiate(r, wasm)
			must(t, err)
			memories[i], _ = m.Memory().Read(0, 4096)
		}
		if !slices.Equal(memories[0], memories[1]) || !slices.Equal(wasm, original) {
			t.Fatalf("seed %d: the memory or the input changed", seed)
		}
		if !slices.Equal(append(result.Data, make([]byte, 4096-len(result.Data))...), memories[0]) {
			t.Fatalf("seed %d: the image is not the memory", seed)
		}
	}
}

// Caches trust Version, so the output must not change without it.
func TestVersionFollowsTheOutput(t *testing.T) {
	sum := sha256.New()
	for _, wasm := range samples() {
		result, err := rewrite.Rewrite(wasm)
		must(t, err)
		sum.Write(result.Wasm)
	}
	if got := fmt.Sprintf("%d:%.6x", rewrite.Version, sum.Sum(nil)); got != "3:a3c1614283b2" {
		t.Errorf("the output has changed to %s: raise Version, and record it here", got)
	}
}

func samples() [][]byte {
	rich := w.Operator{OnPoison: w.Join(w.I32(0), w.I32(0), w.Get(w.Index), w.MemoryFill, w.Op(0xfc, 9, 1), w.Op(0xd2, w.Helper), w.Drop)}.Module()
	rich.Tables = []w.Code{{0x70, 0, 2}}
	rich.Elements = []w.Code{w.Join(w.Code{0}, w.I32(0), w.End, w.Vector(w.U32(w.Helper)))}
	rich.Data = []w.Code{w.DataAt(0, "active"), w.Join(w.Code{1}, w.Sized("passive"))}
	rich.Globals = append(rich.Globals, w.Join(w.Code{0x7b, 1, 0xfd, 12}, make(w.Code, 16), w.End))
	rich.Start = w.U32(w.Helper)
	all := [][]byte{rich.Bytes(), withBody(w.Forever(w.Call(0))), withBody(w.Code{0xfd, 12}, make(w.Code, 16), w.Op(0xfd, 160), w.Drop)}
	for seed := range uint64(5) {
		asGo, _ := goWriter{rand.New(rand.NewPCG(seed, 2))}.module()
		all = append(all, randomJumps(rand.New(rand.NewPCG(seed, 0))), asGo)
	}
	return all
}

// FuzzRewrite checks that what the rewriter accepts is safe to compile, that it
// keeps a valid module valid, and that whatever then runs can be stopped.
func FuzzRewrite(f *testing.F) {
	for _, wasm := range samples() {
		f.Add(wasm)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		result, err := rewrite.Rewrite(wasm)
		if err != nil || result.Pages > 16 {
			return
		}
		grants := 0
		r := newRuntime(t, wazero.NewRuntimeConfig().WithMemoryLimitPages(16), func() int32 {
			if grants++; grants > 20 {
				panic("stopped")
			}
			return 100
		})
		compiled, err := r.CompileModule(t.Context(), result.Wasm)
		if err != nil {
			// wazero trusts the counts in a name section, so it is not shown the original's.
			if _, plainErr := r.CompileModule(t.Context(), []byte(strings.ReplaceAll(string(wasm), "\x04name", "\x04nome"))); plainErr == nil {
				t.Fatalf("a valid module became invalid: %v", err)
			}
			return
		}
		m, err := instantiate(r, result.Wasm)
		if err != nil {
			return
		}
		for name, definition := range compiled.ExportedFunctions() {
			_, _ = call(m, name, make([]uint64, len(definition.ParamTypes()))...) // it may trap, but must end
		}
	})
}
