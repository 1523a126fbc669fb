package project

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

func compileGo(ctx context.Context, j job) error {
	if !installed("go") {
		return &MissingError{"Go", forSystem(
			"sudo snap install go --classic   # or get 1.26 or later from go.dev/dl",
			"brew install go", "winget install GoLang.Go")}
	}
	if err := j.buildGo(ctx, "c-shared", goTags+",weirlean"); err != nil {
		return err
	}
	switch wasm, err := os.ReadFile(j.output); {
	case err != nil:
		return err
	case !bytes.Contains(wasm, []byte("weir_process")):
		return j.buildGo(ctx, "exe", goTags) // It is a plain program, whose main is to run.
	case bytes.Contains(wasm, []byte("built with the tag weirlean")):
		return j.buildGo(ctx, "c-shared", goTags) // The linker kept that message, so it stores state by key.
	}
	return nil
}

const goTags = "weirasm,weirrand"

func (j job) buildGo(ctx context.Context, mode, tags string) error {
	command, err := j.goCommand(ctx, tags, "build", "-buildmode="+mode, "-trimpath", "-ldflags=-checklinkname=0", "-o", j.output)
	if err != nil {
		return err
	}
	return run(command)
}

// goCommand prepares a subcommand of go that takes the operator's package.
func (j job) goCommand(ctx context.Context, tags string, args ...string) (*exec.Cmd, error) {
	args = append(args, "-buildvcs=false", "-tags="+tags)
	module, err := j.ask(ctx, "go", "env", "GOMOD")
	if err != nil {
		return nil, err
	}
	if module == os.DevNull {
		overlay, err := j.lendGoModule()
		if err != nil {
			return nil, err
		}
		args = append(args, "-overlay", overlay)
	}
	command := j.command(ctx, "go", append(args, ".")...)
	command.Env = append(command.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if module == filepath.Join(j.dir, "go.mod") && len(matching(j.dir, sdkFolder+"/go.mod")) > 0 {
		// A workspace further up that does not list this module would refuse to build it.
		command.Env = append(command.Env, "GOWORK=off")
	}
	return command, nil
}

// lendGoModule returns an overlay that gives a folder of bare Go files a go.mod and the SDK.
func (j job) lendGoModule() (string, error) {
	sdk, err := j.lendSDK()
	if err != nil {
		return "", err
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{
		map[string]string{filepath.Join(j.dir, "go.mod"): filepath.Join(j.scratch, "lent.mod")},
	})
	if err != nil {
		return "", err
	}
	files := fileSet{
		"overlay.json": string(overlay),
		"lent.mod":     fmt.Sprintf("module operator\n\ngo 1.26.0\n\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %q\n", goModule, sdk),
	}
	return filepath.Join(j.scratch, "overlay.json"), files.write(j.scratch)
}
