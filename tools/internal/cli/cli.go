// Package cli is the weir command. Each sub-command is a file that registers itself.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitIncomplete says that a run left records out of its result.
	exitIncomplete = 3
)

var commands []func() *cli.Command

// register adds commands. Call it from init.
func register(makers ...func() *cli.Command) { commands = append(commands, makers...) }

// wrongCall is a mistake in the command line, as opposed to a failure of the work.
type wrongCall struct{ error }

func (w wrongCall) Unwrap() error { return w.error }

// exitWith is an error that has an exit status of its own.
type exitWith struct {
	status int
	error
}

// usageError reports a wrong call, which exits with status 2.
func usageError(format string, args ...any) error {
	return wrongCall{fmt.Errorf(format, args...)}
}

// printJSON writes v to stdout, indented.
func printJSON(c *cli.Context, v any) error { return writeJSON(c.App.Writer, v) }

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// Main runs the process's command line and returns its exit status. The first
// Ctrl-C or SIGTERM ends the command's context, and a second exits at once.
func Main() int {
	return Run(watchSignals(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command line, without the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	app := newApp(build(commands))
	app.Reader = stdin
	app.Writer = stdout
	app.ErrWriter = stderr
	return runApp(ctx, app, args)
}

func runApp(ctx context.Context, app *cli.App, args []string) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	path, rest, err := normalise(app.Commands, args)
	if err == nil {
		err = app.RunContext(ctx, slices.Concat([]string{app.Name}, path, rest))
	}
	if err == nil {
		return 0
	}
	name := strings.Join(append([]string{app.Name}, path...), " ")
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if err.Error() != "" {
		fmt.Fprintf(app.ErrWriter, "%s: %v\n", name, err)
	}
	if _, wrong := errors.AsType[wrongCall](err); wrong {
		fmt.Fprintf(app.ErrWriter, "Run '%s --help' for usage.\n", name)
		return exitUsage
	}
	if own, has := errors.AsType[exitWith](err); has {
		return own.status
	}
	return exitFailure
}

func newApp(commands []*cli.Command) *cli.App {
	return &cli.App{
		Name:      "weir",
		Usage:     "run stream applications made of Wasm operators",
		UsageText: "weir COMMAND [ARGUMENTS] [FLAGS]",
		Description: "Start with 'weir demo'. To write an operator, 'weir new DIR --lang go'.\n" +
			"'weir COMMAND --help' explains a command, with an example.",
		Version:         buildVersion(),
		Commands:        commands,
		HideHelpCommand: true,
		OnUsageError:    onUsageError,
		ExitErrHandler:  func(*cli.Context, error) {},
	}
}

// build makes the commands, sorted by name, and routes their parse errors to exit status 2.
func build(makers []func() *cli.Command) []*cli.Command {
	var built []*cli.Command
	for _, maker := range makers {
		built = append(built, maker())
	}
	slices.SortFunc(built, func(a, b *cli.Command) int { return strings.Compare(a.Name, b.Name) })
	adopt(built)
	return built
}

func adopt(commands []*cli.Command) {
	for _, command := range commands {
		command.HideHelpCommand = true
		command.OnUsageError = onUsageError
		adopt(command.Subcommands)
	}
}

func onUsageError(_ *cli.Context, err error, _ bool) error {
	// The flag package writes every flag with one dash.
	text := strings.Replace(err.Error(), "for flag -", "for flag --", 1)
	return usageError("%s", strings.TrimSuffix(text, ": parse error"))
}
