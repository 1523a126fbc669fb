package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
)

func init() { register(checkCommand, schemaCommand) }

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "check application files without running them",
		UsageText: "weir check APP.yaml...",
		Description: "Checks every key, and starts each built-in and module once with its config. It opens no\n" +
			"source or sink, since those may be on other hosts.\n\nExample:\n  weir check examples/apps/dirtiest.yaml",
		Action: func(c *cli.Context) error {
			if c.NArg() == 0 {
				return usageError("name at least one application file")
			}
			var problems []error
			for _, path := range c.Args().Slice() {
				problems = append(problems, checkApplication(c, path))
			}
			return errors.Join(problems...)
		},
	}
}

func checkApplication(c *cli.Context, path string) error {
	app, err := host.LoadApplication(path)
	if err != nil {
		return err
	}
	unchecked, err := app.Check(c.Context)
	if err != nil {
		return err
	}
	if len(unchecked) > 0 {
		fmt.Fprintf(c.App.ErrWriter, "warning: %s: not built in, so it must be registered: %s\n", path, strings.Join(unchecked, ", "))
	}
	_, err = fmt.Fprintf(c.App.Writer, "%s: ok\n", path)
	return err
}

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name:        "schema",
		Usage:       "print the JSON Schema of application files",
		UsageText:   "weir schema",
		Description: "Editors use it to complete and check keys.\n\nExample:\n  weir schema > weir.schema.json",
		Action: func(c *cli.Context) error {
			if err := wantArguments(c); err != nil {
				return err
			}
			_, err := c.App.Writer.Write(host.Schema())
			return err
		},
	}
}
