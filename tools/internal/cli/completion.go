package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
)

// Each script passes the words so far to "weir completion --suggest", and completes file names when that prints nothing.
var completionScripts = map[string]string{
	"bash": `_weir() {
	local word
	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		COMPREPLY+=("$word")
	done < <("$1" completion --suggest -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _weir weir
`,
	"zsh": `#compdef weir
_weir() {
	local -a found
	found=(${(f)"$("${words[1]}" completion --suggest -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then
		found=("${(@)found/$'\t'/:}")
		_describe weir found
	else
		_files
	fi
}
if [[ $funcstack[1] == _weir ]]; then _weir "$@"; else compdef _weir weir; fi
`,
	"fish": `function __weir_suggest
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -g __weir_found ($words[1] completion --suggest -- $words[2..-1] "$current" 2>/dev/null)
	set -q __weir_found[1]
end
complete -c weir -n __weir_suggest -f -a '$__weir_found'
`,
}

// flagValues lists the values of the flags that have few.
var flagValues = map[string][]string{
	"lang":       {"go", "rust", "c", "assemblyscript"},
	"headroom":   {"relative", "absolute"},
	"method":     {"exact", "index"},
	"shed":       {"solver", "fit", "local"},
	"shedding":   {string(host.Solver), string(host.FIT)},
	"log-format": {"text", "json"},
	"log-level":  {"debug", "info", "warn", "error"},
}

func init() { register(completionCommand) }

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes commands and flags in a shell",
		UsageText: "weir completion bash|zsh|fish",
		Description: "Put the line for your shell in its start-up file. In zsh it goes after compinit.\n\nExample:\n" +
			"  eval \"$(weir completion bash)\"\n  eval \"$(weir completion zsh)\"\n  weir completion fish | source",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "suggest", Hidden: true}},
		Action: func(c *cli.Context) error {
			if c.Bool("suggest") {
				return printSuggestions(c.App.Writer, build(commands), c.Args().Slice())
			}
			if err := wantArguments(c, "the shell: bash, zsh or fish"); err != nil {
				return err
			}
			script, known := completionScripts[c.Args().First()]
			if !known {
				return usageError("the shell is bash, zsh or fish, not %q", c.Args().First())
			}
			_, err := io.WriteString(c.App.Writer, script)
			return err
		},
	}
}

// printSuggestions prints what the last word could become, each followed by a tab and its meaning if it has one.
func printSuggestions(w io.Writer, commands []*cli.Command, words []string) error {
	if len(words) == 0 {
		return nil
	}
	typed := words[len(words)-1]
	for _, line := range suggestions(commands, words[:len(words)-1], strings.HasPrefix(typed, "-")) {
		if strings.HasPrefix(line, typed) {
			if _, err := fmt.Fprintln(w, line); err != nil {
				return err
			}
		}
	}
	return nil
}

func suggestions(commands []*cli.Command, before []string, wantFlag bool) (lines []string) {
	current, last := &cli.Command{Subcommands: commands}, ""
	for _, last = range before {
		if command := findCommand(current.Subcommands, last); command != nil {
			current = command
		}
	}
	if isFlag(last) {
		if name, inline := flagName(last); !inline && takesValue(findFlag(current.Flags, name)) {
			return flagValues[name]
		}
	}
	switch {
	case slices.Contains(before, "--"):
		return nil
	case wantFlag:
		return flagSuggestions(current.VisibleFlags())
	case current.Name == "completion":
		return []string{"bash", "fish", "zsh"}
	case len(before) == 0:
		lines = []string{"help\texplain a command"}
	}
	for _, command := range current.VisibleCommands() {
		lines = append(lines, command.Name+"\t"+command.Usage)
	}
	return lines
}

func flagSuggestions(flags []cli.Flag) (lines []string) {
	for _, flag := range flags {
		if doc, ok := flag.(cli.DocGenerationFlag); ok {
			lines = append(lines, "--"+flag.Names()[0]+"\t"+strings.ReplaceAll(doc.GetUsage(), "`", ""))
		}
	}
	return append(lines, "--help\texplain the command")
}
