package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/tools/internal/console"
	"github.com/weir/weir/tools/internal/costtable"
)

// defaultModule is what a new operator's app.yaml and tests expect.
const defaultModule = "operator.wasm"

func init() { register(buildCommand) }

func buildCommand() *cli.Command {
	return &cli.Command{
		Name:      "build",
		Usage:     "compile an operator to Wasm and check it",
		UsageText: "weir build [DIR] [-o FILE.wasm]",
		Description: `Tells the language from the files in DIR, runs its compiler, and checks that a
host would accept the module. If a tool is missing, it says how to install it.

Example:
  weir build hot -o hot.wasm`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the module to `FILE`", DefaultText: "DIR/" + defaultModule},
		},
		Action: buildOperator,
	}
}

func buildOperator(c *cli.Context) error {
	if c.NArg() > 1 {
		return usageError("name one folder, not %d", c.NArg())
	}
	dir := cmp.Or(c.Args().First(), ".")
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return usageError("%s is a file; name the operator's folder, %s", dir, filepath.Dir(dir))
	}
	output := cmp.Or(c.String("output"), filepath.Join(dir, defaultModule))
	if err := checkReplaceable(output); err != nil {
		return err
	}
	module, err := kit.Build(c.Context, dir, c.App.ErrWriter)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(output, module.Wasm, 0o666); err != nil {
		return err
	}
	fmt.Fprintf(c.App.ErrWriter, "Built %s: %s, %s, %s, sha256 %.12s\n", output,
		module.Language, costtable.Kind(module.Stateful, module.Keyed), console.Size(int64(len(module.Wasm))), module.Hash)
	return nil
}

// checkReplaceable keeps a slip such as "-o main.go" from destroying a source file.
func checkReplaceable(output string) error {
	info, err := os.Stat(output)
	switch {
	case output == "-" || err == nil && info.IsDir():
		return usageError("-o needs the name of a file, not %s", output)
	case err == nil && info.Size() > 0 && filepath.Ext(output) != ".wasm":
		if data, _ := os.ReadFile(output); !bytes.HasPrefix(data, []byte("\x00asm")) {
			return fmt.Errorf("%s exists and is not a module, so it was not replaced", output)
		}
	}
	return nil
}
