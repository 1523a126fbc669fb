package project

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// outsiders make a new stateful operator take its word "seen" from a file beside its folder.
var outsiders = map[*Language]struct {
	// edits are pairs of old and new text in the source.
	edits []string
	// file holds the word, and more is whatever else is needed.
	file string
	more fileSet
}{
	Go: {
		[]string{`"fmt"`, `"fmt"; "word"`, "`{\"seen\":%d}`,", "`{\"%s\":%d}`, word.It,"},
		"word/word.go", fileSet{"word/word.go": `package word; const It = "seen"`, "word/go.mod": "module word\n", "my operator/go.mod": "module operator\ngo 1.26.0\n" +
			"require (\nword v0.0.0\n" + goModule + " v0.0.0\n)\nreplace word => ../word\nreplace " + goModule + " => ./weir\n"},
	},
	Rust: {
		[]string{`{{"seen":{}}}"#,`, `{{"{}":{}}}"#, include_str!("../../the word"),`},
		"the word", fileSet{"the word": "seen"},
	},
	C: {
		[]string{`"weir.h"`, "\"weir.h\"\n#include \"../the word.h\"", `\"seen\"`, `\"" WORD "\"`},
		"the word.h", fileSet{"the word.h": `#define WORD "seen"`},
	},
	AssemblyScript: {
		[]string{"export *", "import { word } from \"../word\";\nexport *", `"seen"`, `"${word}"`},
		"word.ts", fileSet{"word.ts": `export const word = "seen";`},
	},
}

func TestAFolderIsBuiltWhenItsSourceHasChanged(t *testing.T) {
	for _, language := range Languages {
		t.Run(language.Name, func(t *testing.T) {
			root, outsider := t.TempDir(), outsiders[language]
			dir := filepath.Join(root, "my operator")
			cache := t.TempDir()
			t.Setenv("WEIR_CACHE", cache)
			check := func(err error) {
				t.Helper()
				if skipIfMissing(t, err); err != nil {
					t.Fatal(err)
				}
			}
			edit := func(path string, edits ...string) {
				text, err := os.ReadFile(path)
				check(err)
				check(os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(string(text))), 0o600))
			}
			check(New(dir, language, Stateful))
			check(outsider.more.write(root))
			edit(filepath.Join(dir, language.Source), outsider.edits...)
			first, err := Module(t.Context(), dir)
			check(err)
			wantCounter(t, first)

			check(fileSet{"result.jsonl": "{}", "weir-state/app/checkpoint": ""}.write(dir))
			path := os.Getenv("PATH")
			t.Setenv("PATH", "")
			if again, err := Module(t.Context(), dir); !bytes.Equal(again, first) {
				t.Fatalf("with only its data changed, it was built again: %v", err)
			}
			t.Setenv("PATH", path)

			edit(filepath.Join(root, outsider.file), "seen", "\xff\"\n\\")
			if _, err := Module(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "word") {
				t.Errorf("with a file that it uses broken, got %v", err)
			}
		})
	}
}

func wantCounter(t *testing.T, wasm []byte) {
	t.Helper()
	module, err := sandbox.Load(t.Context(), wasm)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(module.Close)
	wantRecords(t, feed(t, start(t, module, sandbox.Options{}), abi.Header{}, "a", "b"), `{"seen":1}`, `{"seen":2}`)
	if !module.Stateful() {
		t.Error("it is not stateful")
	}
}
