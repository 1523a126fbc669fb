package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/internal/spelling"
)

// normalise splits a command line into the names of the command and the rest,
// reordered to "FLAGS -- ARGUMENTS": urfave/cli stops reading flags at the first argument.
func normalise(commands []*cli.Command, args []string) (path, rest []string, err error) {
	switch args[0] {
	case "help":
		args = append(slices.Clone(args[1:]), "--help")
	case "--version", "-version", "-v":
		return nil, []string{"--version"}, nil
	}
	var command *cli.Command
	for len(commands) > 0 {
		at := commandIndex(commands, args)
		if at < 0 {
			return path, []string{"--help"}, noCommand(commands, args)
		}
		command = findCommand(commands, args[at])
		path = append(path, command.Name)
		args = slices.Delete(slices.Clone(args), at, at+1)
		commands = command.Subcommands
	}
	if command == nil {
		return nil, args, nil
	}
	rest, err = flagsFirst(command.Flags, args)
	return path, rest, err
}

func findCommand(commands []*cli.Command, name string) *cli.Command {
	if i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(name) }); i >= 0 {
		return commands[i]
	}
	return nil
}

// commandIndex finds the command's name in args, where only its own flags may precede it.
func commandIndex(commands []*cli.Command, args []string) int {
	for i, arg := range args {
		if command := findCommand(commands, arg); command != nil && onlyFlags(command, args[:i]) {
			return i
		}
	}
	return -1
}

func onlyFlags(command *cli.Command, args []string) bool {
	for i := 0; i < len(args); i++ {
		if !isFlag(args[i]) {
			return false
		}
		name, inline := flagName(args[i])
		if !inline && takesValue(findFlag(command.Flags, name)) {
			i++
			if i == len(args) {
				return false
			}
		}
	}
	return true
}

// noCommand explains why args name none of the commands. Asking for help is no error.
func noCommand(commands []*cli.Command, args []string) error {
	var names []string
	for _, command := range commands {
		if !command.Hidden {
			names = append(names, command.Name)
		}
	}
	if len(args) > 0 && !isFlag(args[0]) {
		if near := spelling.Nearest(args[0], names); near != "" {
			return usageError("unknown command %q; did you mean %q?", args[0], near)
		}
		return usageError("unknown command %q; the commands are %s", args[0], strings.Join(names, ", "))
	}
	if slices.ContainsFunc(args, isHelp) {
		return nil
	}
	return usageError("name a command: %s", strings.Join(names, ", "))
}

func flagsFirst(flags []cli.Flag, args []string) ([]string, error) {
	var options, arguments []string
	var problem error
	given := map[cli.Flag]bool{}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			arguments = append(arguments, args[i+1:]...)
			break
		}
		if !isFlag(arg) {
			arguments = append(arguments, arg)
			continue
		}
		name, inline := flagName(arg)
		flag := findFlag(flags, name)
		switch {
		case flag == nil && isHelp(arg):
			return []string{"--help"}, nil
		case flag == nil:
			if problem == nil {
				problem = unknownFlag(flags, arg)
			}
		case inline || !takesValue(flag):
			options = append(options, arg)
		case i+1 == len(args):
			return nil, usageError("flag %s needs a value", arg)
		default:
			i++
			options = append(options, arg, args[i])
		}
		given[flag] = true
	}
	if problem == nil {
		problem = checkRequired(flags, given)
	}
	return slices.Concat(options, []string{"--"}, arguments), problem
}

// checkRequired comes before urfave/cli's own check, which would print the help to stdout.
func checkRequired(flags []cli.Flag, given map[cli.Flag]bool) error {
	inEnvironment := func(name string) bool { return os.Getenv(name) != "" }
	for _, flag := range flags {
		if required, ok := flag.(cli.RequiredFlag); !ok || !required.IsRequired() || given[flag] {
			continue
		}
		if doc, ok := flag.(cli.DocGenerationFlag); !ok || !slices.ContainsFunc(doc.GetEnvVars(), inEnvironment) {
			return usageError("flag --%s is required", flag.Names()[0])
		}
	}
	return nil
}

func unknownFlag(flags []cli.Flag, arg string) error {
	names := []string{"help"}
	for _, flag := range flags {
		names = append(names, flag.Names()[0])
	}
	name, _ := flagName(arg)
	written, _, _ := strings.Cut(arg, "=")
	if near := spelling.Nearest(name, names); near != "" {
		return usageError("unknown flag %s; did you mean --%s?", written, near)
	}
	return usageError("unknown flag %s", written)
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg != "--" }

func isHelp(arg string) bool { return arg == "--help" || arg == "-help" || arg == "-h" }

// flagName returns the name in "--name" or "--name=value", and whether a value came with it.
func flagName(arg string) (name string, inline bool) {
	name, _, inline = strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
	return name, inline
}

func findFlag(flags []cli.Flag, name string) cli.Flag {
	if i := slices.IndexFunc(flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) }); i >= 0 {
		return flags[i]
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	doc, ok := flag.(cli.DocGenerationFlag)
	return ok && doc.TakesValue()
}
