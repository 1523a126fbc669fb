package sandbox

import (
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/sdk/abi"
)

func compileC(name string, args ...string) ([]byte, error) {
	file := filepath.Join(testDir, name+".wasm")
	clang := exec.Command("clang", append(args, "--target=wasm32-wasi", "-O2", "-mbulk-memory", "-ftls-model=local-exec", "-Wl,--strip-debug", "-o", file)...)
	clang.Stderr = os.Stderr
	if err := clang.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

var commandWasm = sync.OnceValues(func() ([]byte, error) { return compileC("command", "testdata/command/main.c") })

func startCommand(t *testing.T, options Options) *Operator {
	t.Helper()
	wasm, err := commandWasm()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	return start(t, load(t, wasm), options)
}

func origins(result Result) (all []uint32) {
	for origin := range result.Records.All() {
		all = append(all, origin)
	}
	return all
}

func TestACommandRunsAfreshForEachRecord(t *testing.T) {
	t.Parallel()
	o := startCommand(t, Options{Command: Command{Args: []string{"mine", "-x", "a b"}}})
	result := process(t, o, batch("world", "world", "", "two\nlines", "bad", "warn", "quit"))
	const world = "1 1000000000 0 0 mine a b"
	wantTexts(t, result, world, world, "two", "lines", "done", "")
	if got := origins(result); !slices.Equal(got, []uint32{0, 1, 3, 3, 6, 6}) {
		t.Errorf("the origins are %v", got)
	}
	if r := result.Rejected; len(r) != 1 || r[0].Origin != 4 || r[0].Reason != "exited with status 3: cannot take\nbad" || r[0].Fault {
		t.Errorf("rejected %+v", r)
	}
	if want := []Log{{slog.LevelWarn, "take care"}}; !slices.Equal(result.Logs, want) {
		t.Errorf("logged %v", result.Logs)
	}
	if refused := process(t, o, batch(slices.Repeat([]string{"bad"}, maxProvenStrikes+1)...)).Rejected; len(refused) != maxProvenStrikes+1 {
		t.Errorf("%d were set aside", len(refused))
	}
	draws := texts(process(t, o, batch("draw", "draw")))
	if draws[0] == draws[1] {
		t.Error("two runs drew the same number")
	}
	wantTexts(t, process(t, o, batch("draw", "draw")), draws...)
}

func TestAllOfACommandsOutputCanBeOneRecord(t *testing.T) {
	t.Parallel()
	o := startCommand(t, Options{Command: Command{WholeOutput: true}})
	wantTexts(t, process(t, o, batch("a\nb", "", "quit")), "a\nb\n", "", "done\r\n\n")
}

func TestACommandHasAnOperatorsLimits(t *testing.T) {
	t.Parallel()
	for verb, reason := range map[string]string{"trap": "unreachable", "hang": "timed out", "hog": "out of memory", "flood": "over 64 MiB"} {
		for _, perBatch := range []bool{false, true} {
			options := Options{Command: Command{PerBatch: perBatch}, Memory: 8 << 20, Timeout: time.Minute}
			if verb == "hang" {
				options.Timeout = 20 * time.Millisecond
			}
			result := process(t, startCommand(t, options), batch("a", verb, "b"))
			wantTexts(t, result, "a", "b")
			wantFault(t, result, 1, reason)
		}
	}
	_, err := startCommand(t, Options{}).Process(t.Context(), batch(slices.Repeat([]string{"trap"}, maxStrikes)...), nil)
	wantError(t, err, "each of its first")
}

func TestACommandPerBatchDoesNotDependOnTheCuts(t *testing.T) {
	t.Parallel()
	records := strings.Fields("a b bad c warn d e trap f bad bad g h")
	o := startCommand(t, Options{Command: Command{PerBatch: true}})
	for size := 1; size <= len(records); size++ {
		var outputs, rejected []string
		logs := 0
		for part := range slices.Chunk(records, size) {
			result := process(t, o, batch(part...))
			outputs = append(outputs, texts(result)...)
			logs += len(result.Logs)
			for _, r := range result.Rejected {
				rejected = append(rejected, part[r.Origin])
			}
			if slices.ContainsFunc(origins(result), func(origin uint32) bool { return origin != abi.NoOrigin }) {
				t.Errorf("batches of %d: an output has an origin", size)
			}
		}
		if strings.Join(outputs, "") != "abcdefgh" || strings.Join(rejected, " ") != "bad trap bad bad" || logs != 1 {
			t.Errorf("batches of %d gave %q and %d log lines, and set aside %q", size, outputs, logs, rejected)
		}
	}
	if runs := texts(process(t, o, batch("world", "world"))); !strings.HasPrefix(runs[1], "2 ") {
		t.Errorf("two records had two runs: %q", runs)
	}
}

func TestAGuestReadsItsFilesAndNoOthers(t *testing.T) {
	t.Parallel()
	own, err := filepath.Abs("command_test.go")
	must(t, err)
	file := func(text string) *io.SectionReader {
		return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
	}
	o := startCommand(t, Options{Files: Files{"b.txt": file("12345"), "a": file("abcdef")}})
	wantTexts(t, process(t, o, batch("/a", "./b.txt", "list", "change", "/a", own, "./command_test.go", "/../"+own)),
		"6 def 0", "5 345 0", "a", "b.txt", "-1 -1 -1 -1", "6 def 0", "absent", "absent", "absent")
	opened := texts(process(t, o, batch(strings.Repeat("/a\n", 2*maxDescriptors))))
	if last := opened[len(opened)-1]; last != "6 def 0" {
		t.Errorf("closing frees no descriptor: %s", last)
	}
	wantTexts(t, process(t, startCommand(t, Options{}), batch("/a", own, "list")), "refused", "refused")
}

func TestSettingsThatDoNotFitAModuleAreRefused(t *testing.T) {
	t.Parallel()
	command := load(t, w.Module{Functions: []w.Function{{Name: "_start", Type: ":"}}, Pages: 1}.Bytes())
	_, err := command.Start(t.Context(), Options{Config: []byte(`{"a":1}`)})
	wantError(t, err, "takes args")
	_, err = command.Start(t.Context(), Options{Command: Command{PerBatch: true, WholeOutput: true}})
	wantError(t, err, "where batches are cut")
	_, err = load(t, w.Operator{}.Bytes()).Start(t.Context(), Options{Command: Command{Args: []string{"name", "-x"}}})
	wantError(t, err, "this module is an operator")
	_, err = Load(t.Context(), w.Module{Functions: []w.Function{{Name: "_initialize", Type: ":"}}, Pages: 1}.Bytes())
	wantError(t, err, "or _start, as a program does")
}

// BenchmarkCommand runs the same C code as a command and on the SDK.
func BenchmarkCommand(b *testing.B) {
	const source, sdk = "testdata/upper/main.c", "../../../sdk/c"
	command, err := compileC("upper", source)
	must(b, err)
	library, _ := filepath.Glob(sdk + "/*.c")
	operator, err := compileC("upper-sdk", append(library, source, "-I", sdk, "-DON_SDK", "-mexec-model=reactor")...)
	must(b, err)
	in := batch(slices.Repeat([]string{strings.Repeat("reading 17, ", 6) + "end"}, 800)...)
	for _, c := range []struct {
		name    string
		wasm    []byte
		command Command
	}{{"sdk", operator, Command{}}, {"per-batch", command, Command{PerBatch: true}}, {"per-record", command, Command{}}} {
		b.Run(c.name, func(b *testing.B) {
			o := start(b, load(b, c.wasm), Options{Command: c.command})
			var result Result
			var cpu time.Duration
			for b.Loop() {
				result, err = o.Process(b.Context(), in, result.Recycle())
				must(b, err)
				cpu += result.CPU
			}
			b.ReportMetric(float64(cpu)/float64(b.N*result.Count), "cpu-ns/record")
		})
	}
}
