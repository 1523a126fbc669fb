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
		UsageText: "weir new DIR [--lang " + languages + "] [--stateful | --keyed]",
		Description: `Writes an operator that passes every record on, with --stateful counts them, or with --keyed
counts each sensor's. It has a sample, a test and its own copy of the SDK. No file is replaced.

Example:
  weir new hot --lang rust`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "lang", Value: "go", Usage: "the operator's `LANGUAGE`: " + languages},
			&cli.BoolFlag{Name: "stateful", Usage: "start one that remembers earlier records"},
			&cli.BoolFlag{Name: "keyed", Usage: "start one that keeps a state for each key, which can be spread over hosts and outlasts new code"},
		},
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
	create, key := kit.New, ""
	switch {
	case c.Bool("keyed"):
		create = kit.NewKeyed
		key = " --key sensor"
	case c.Bool("stateful"):
		create = kit.NewStateful
	}
	source, err := create(dir, language)
	if err != nil {
		return err
	}
	in := func(name string) string { return shellWord(filepath.Join(dir, name)) }
	operator := in(".")
	if operator != "." && filepath.Base(dir) == filepath.Clean(dir) {
		operator = "./" + operator // since it may be named like a built-in
	}
	fmt.Fprintf(c.App.ErrWriter, `Wrote an operator in %[1]s. Edit it, then:
  weir test %[2]s --input %[3]s
  weir profile %[2]s --input %[3]s
  weir run %[4]s
`, in(source), operator, in("sample.jsonl")+key, in("app.yaml"))
	return nil
}

// shellWord quotes a path if a shell would split or expand it.
func shellWord(path string) string {
	if !strings.ContainsAny(path, " \t'\"$`&|;<>()[]{}*?!#~") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
