package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/kit"
)

func init() { register(newCommand) }

func newCommand() *cli.Command {
	languages := strings.Join(kit.Languages(), "|")
	return &cli.Command{
		Name:      "new",
		Usage:     "start an operator",
		UsageText: "weir new DIR [--lang " + languages + "]",
		Description: `Writes an operator that passes every record on, with a sample, a test and its
own copy of the SDK. It never replaces a file.

Example:
  weir new hot --lang rust`,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "lang", Value: "go", Usage: "the operator's `LANGUAGE`: " + languages}},
		Action: newOperator,
	}
}

func newOperator(c *cli.Context) error {
	dir, language := c.Args().First(), strings.ToLower(c.String("lang"))
	if c.NArg() != 1 || dir == "" {
		return usageError("name one folder for the operator")
	}
	if !slices.Contains(kit.Languages(), language) {
		return usageError("--lang is one of %s, not %q", strings.Join(kit.Languages(), ", "), language)
	}
	source, err := kit.New(dir, language)
	if err != nil {
		return err
	}
	in := func(name string) string { return shellWord(filepath.Join(dir, name)) }
	fmt.Fprintf(c.App.ErrWriter, `Wrote an operator in %[1]s. Edit it, then:
  weir build %[2]s -o %[3]s
  weir test %[3]s --input %[4]s
  weir profile %[3]s --input %[4]s
  weir run %[5]s
`, in(source), in("."), in(defaultModule), in("sample.jsonl"), in("app.yaml"))
	return nil
}

// shellWord quotes a path if a shell would split or expand it.
func shellWord(path string) string {
	if !strings.ContainsAny(path, " \t'\"$`&|;<>()[]{}*?!#~") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
