package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func echoCommand() *cli.Command {
	return &cli.Command{
		Name:  "echo",
		Usage: "repeat the call",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}},
			&cli.IntFlag{Name: "count"},
			&cli.BoolFlag{Name: "json"},
		},
		Action: func(c *cli.Context) error {
			if c.Args().First() == "fail" {
				return errors.New("it failed")
			}
			fmt.Fprintf(c.App.Writer, "%q output=%s json=%t", c.Args().Slice(), c.String("output"), c.Bool("json"))
			return nil
		},
	}
}

func groupCommand() *cli.Command {
	needy := &cli.Command{Name: "run", Flags: []cli.Flag{&cli.StringFlag{Name: "input", Required: true}}}
	return &cli.Command{Name: "group", Subcommands: []*cli.Command{echoCommand(), needy}}
}

func TestCommandLine(t *testing.T) {
	for _, test := range []struct {
		line   string
		status int
		want   string
	}{
		{"echo a -o x b --json", 0, `["a" "b"] output=x json=true`},
		{"echo --json a --output=x", 0, `["a"] output=x json=true`},
		{"-o echo echo a", 0, `["a"] output=echo json=false`},
		{"echo - -o -", 0, `["-"] output=- json=false`},
		{"echo a -- --json -- --help", 0, `["a" "--json" "--" "--help"] output= json=false`},
		{"echo -o --help help", 0, `["help"] output=--help json=false`},
		{"group echo a --json", 0, `["a"] output= json=true`},
		{"echo a --help", 0, "repeat the call"},
		{"echo --nonsense -h", 0, "repeat the call"},
		{"help group echo", 0, "repeat the call"},
		{"group run --help", 0, "--input"},
		{"", 0, "COMMANDS"},
		{"--version", 0, "weir version"},
		{"echo fail", 1, "weir echo: it failed"},
		{"ecoh", 2, `did you mean "echo"?`},
		{"group rnu", 2, `did you mean "run"?`},
		{"zzz echo", 2, "the commands are echo, group"},
		{"group", 2, "name a command: echo, run"},
		{"echo a --ouptut=x", 2, "unknown flag --ouptut; did you mean --output?"},
		{"echo a -o", 2, "flag -o needs a value"},
		{"echo --count many", 2, `invalid value "many" for flag --count`},
		{"group run", 2, "flag --input is required"},
	} {
		t.Run(test.line, func(t *testing.T) {
			var stdout, stderr strings.Builder
			app := newApp(build([]func() *cli.Command{echoCommand, groupCommand}))
			app.Writer, app.ErrWriter = &stdout, &stderr
			status := runApp(t.Context(), app, strings.Fields(test.line))
			spoken, silent := stdout.String(), stderr.String()
			if test.status != 0 {
				spoken, silent = silent, spoken
			}
			if status != test.status || !strings.Contains(spoken, test.want) || silent != "" {
				t.Errorf("status %d, stdout %q, stderr %q; want status %d and %q", status, &stdout, &stderr, test.status, test.want)
			}
		})
	}
}

func TestVersionIsACommandLikeAnyOther(t *testing.T) {
	for line, want := range map[string]string{
		"version": "weir version " + buildVersion(), "help version": "print the version", "version now": `unexpected argument "now"`,
	} {
		var out strings.Builder
		if Run(t.Context(), strings.Fields(line), nil, &out, &out); !strings.Contains(out.String(), want) {
			t.Errorf("weir %s: got %q, want %q", line, &out, want)
		}
	}
}
