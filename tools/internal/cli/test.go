package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/text"
)

func init() { register(testCommand) }

func testCommand() *cli.Command {
	return &cli.Command{
		Name:  "test",
		Usage: "run a service or an application over a sample and print what it emits",
		UsageText: "weir test SERVICE --input FILE [--config JSON] [--origin] [--expect FILE [--update] | --output DIR]\n" +
			"weir test APP.yaml [--input FILE] [--origin] [--expect FILE [--update] | --output DIR]",
		Description: `SERVICE is a built-in's name, a .wasm file, or a folder of source code. It runs in the
same sandbox as on a host. Its logs and the records that it rejects go to stderr.
Of an application, what would reach the sinks is printed, and no sink is written.

Examples:
  weir test filter --input readings.csv --config '{"where": "CO > 1000"}'
  weir test hot.wasm --input hot/sample.jsonl --expect hot/expected.jsonl
  weir test ./thumbnail --input 'photos/*.jpg' --format bytes --output small
  weir test ./hot --input rejected.jsonl --format rejected
  weir test ./alarm --input day.csv --key sensor --tick 1s --wait 1h
  weir test app.yaml --origin`,
		Flags: sampleFlags(
			&cli.StringFlag{Name: "expect", Aliases: []string{"expected"}, Usage: "compare the output with `FILE`; if they differ, print a diff and fail"},
			&cli.BoolFlag{Name: "update", Usage: "write the output to the --expect file"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write each result to a file in `DIR`, and print its path"},
			&cli.BoolFlag{Name: "origin", Usage: "start each line with the input line that it came from"},
			&cli.BoolFlag{Name: "strict", Usage: "fail if any record is rejected"},
			&cli.UintFlag{Name: "batch", Usage: "put at most `N` records in a batch", DefaultText: "as many as fill 64 KiB"},
			&cli.GenericFlag{Name: "tick", Value: new(duration), Usage: "advance the clock by `TIME` after each record"},
			&cli.GenericFlag{Name: "wait", Value: new(duration), Usage: "advance the clock by `TIME` before the input ends"},
			&cli.BoolFlag{Name: "reload", Usage: "before each batch, start a keyed service anew from the state that it has saved"},
		),
		Action: testService,
	}
}

func testService(c *cli.Context) error {
	switch {
	case c.NArg() != 1:
		return usageError("name one service: a built-in, a .wasm file or a folder; or an application's file")
	case c.String("input") == "" && !isApp(c.Args().First()):
		return usageError("flag --input is required; - reads stdin")
	case c.String("output") != "" && c.String("expect") != "":
		return usageError("choose one of --output and --expect")
	case c.Bool("update") && c.String("expect") == "":
		return usageError("--update needs --expect FILE")
	case c.Bool("update") && sampleReads(c, c.String("expect")):
		return usageError("--update would replace %s, which the test reads; give --expect a file of its own", c.String("expect"))
	case c.String("expect") == "":
		_, err := runSample(c, c.App.Writer)
		return err
	}
	path := c.String("expect")
	want, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s does not exist; add --update to write it", path)
	}
	if err != nil && !c.Bool("update") {
		return err
	}
	var output strings.Builder
	counts, err := runSample(c, &output)
	switch {
	case err != nil:
		return err
	case c.Bool("update"):
		fmt.Fprintf(c.App.ErrWriter, "Writing %d records to %s\n", counts.Emitted, path)
		return os.WriteFile(path, []byte(output.String()), 0o666)
	}
	if diff := udiff.Unified(path, "output", unixLineEnds(string(text.Decode(want))), unixLineEnds(output.String())); diff != "" {
		fmt.Fprint(c.App.Writer, diff)
		return fmt.Errorf("the output differs from %s; if that is meant, add --update", path)
	}
	fmt.Fprintf(c.App.ErrWriter, "ok: %d records, as in %s\n", counts.Emitted, path)
	return nil
}

func runSample(c *cli.Context, output io.Writer) (kit.Counts, error) {
	input, err := sampleInput(c)
	if err != nil {
		return kit.Counts{}, err
	}
	const maxBatch = 1 << 20 // more than fit in any batch
	options := kit.TestOptions{
		Output: output, Notes: c.App.ErrWriter, Batch: int(min(c.Uint("batch"), maxBatch)),
		Origin: c.Bool("origin"), Folder: c.String("output"),
		Tick: durationOf(c, "tick"), Wait: durationOf(c, "wait"), Reload: c.Bool("reload"),
	}
	counts, err := testArgument(c, input, options)
	if err == nil && counts.Rejected+counts.Late > 0 {
		fmt.Fprintf(c.App.ErrWriter, "%d read, %d emitted, %d rejected, %d late\n", counts.Read, counts.Emitted, counts.Rejected, counts.Late)
	}
	if err == nil && counts.Rejected > 0 && c.Bool("strict") {
		err = errors.New("records were rejected, and --strict allows none")
	}
	return counts, err
}

func testArgument(c *cli.Context, input kit.Input, options kit.TestOptions) (kit.Counts, error) {
	if isApp(c.Args().First()) {
		if err := checkAppFlags(c); err != nil {
			return kit.Counts{}, err
		}
		return kit.TestApp(c.Context, c.Args().First(), input, options)
	}
	services, err := namedServices(c)
	if err != nil {
		return kit.Counts{}, err
	}
	return kit.Test(c.Context, services[0], input, options)
}

func appReads(name, path string) bool {
	if !isApp(name) {
		return false
	}
	app, err := host.LoadApplication(name)
	return err == nil && app.Reads(path)
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second) // false if either is missing
}

// unixLineEnds undoes what an editor or git may do to a text file.
func unixLineEnds(text string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}
