package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These turn what AssemblyScript would ask of JavaScript into calls to the SDK.
var ascFlags = []string{
	"--exportStart", "_initialize", "--use", "abort=weirAbort", "--use", "trace=weirTrace",
	"--use", "seed=weirSeed", "--use", "console=weirConsole",
}

func compileAssemblyScript(ctx context.Context, j job) error {
	entries := matching(j.dir, j.language.sources...)
	if len(entries) == 0 {
		return errors.New("an AssemblyScript operator starts at index.ts or assembly/index.ts, and there is neither")
	}
	asc, err := j.findAsc(ctx)
	if err != nil {
		return err
	}
	// --debug keeps the names of functions, for stack traces.
	args := []string{entries[0], "--outFile", j.output, "--optimizeLevel", "3", "--shrinkLevel", "0", "--debug"}
	messages, err := j.compile(ctx, asc[0], slices.Concat(asc[1:], args, ascFlags)...)
	if strings.Contains(messages, "'weirAbort' not found") {
		return fmt.Errorf(`%s lacks the line export * from "./weir/exports"`, entries[0])
	}
	return err
}

// findAsc returns the command that runs the compiler: the project's own, else
// one on the PATH, else the one that package.json asks for, once npm has fetched it.
func (j job) findAsc(ctx context.Context) ([]string, error) {
	noNode := &MissingError{"Node.js, which runs the AssemblyScript compiler,",
		forSystem("sudo apt install nodejs npm", "brew install node", "winget install OpenJS.NodeJS.LTS")}
	if !installed("node") {
		return nil, noNode
	}
	if script := localAsc(j.dir); script != "" {
		return []string{"node", script}, nil
	}
	if installed("asc") {
		return []string{"asc"}, nil
	}
	if !installed("npm") {
		noNode.What = "npm, which fetches the AssemblyScript compiler,"
		return nil, noNode
	}
	if dependsOnAsc(j.dir) {
		fmt.Fprintln(j.progress, "Fetching the AssemblyScript compiler with npm install")
		err := run(j.command(ctx, "npm", "install", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"))
		if err != nil {
			fmt.Fprintln(j.progress, err)
		}
	}
	if script := localAsc(j.dir); script != "" {
		return []string{"node", script}, nil
	}
	return nil, &MissingError{"The AssemblyScript compiler", "npm install --global assemblyscript"}
}

// localAsc looks in dir and above, as Node.js does.
func localAsc(dir string) string {
	const script = "node_modules/assemblyscript/bin/asc.js"
	for len(matching(dir, script)) == 0 {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, script)
}

func dependsOnAsc(dir string) bool {
	var manifest struct{ Dependencies, DevDependencies map[string]string }
	data, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil || json.Unmarshal(data, &manifest) != nil {
		return false
	}
	return manifest.Dependencies["assemblyscript"] != "" || manifest.DevDependencies["assemblyscript"] != ""
}
