package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/sdk/field"
)

func init() { register(stateCommand) }

func stateCommand() *cli.Command {
	return remote{
		name: "state", usage: "print what an application's keyed stages remember", arguments: []string{"APP"},
		help: "It prints a line of JSON for each key, in no particular order. The application takes a checkpoint for\n" +
			"that; if it is held up or has ended, its last one is shown.",
		example: `weir state anomaly --key '"s-17"' --host 127.0.0.1:7401`,
		flags:   []cli.Flag{&cli.StringFlag{Name: "key", Usage: "print only this key, as `JSON`: an array if it has several fields. Other text is taken for a string"}},
		action:  printState,
	}.command()
}

func printState(c *cli.Context, client *host.Client) error {
	var key json.RawMessage
	if c.IsSet("key") {
		key = json.RawMessage(c.String("key"))
		if !json.Valid(key) {
			key = field.AppendString(nil, key)
		}
	}
	out := bufio.NewWriter(c.App.Writer)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	found := false
	for state, err := range client.State(c.Context, c.Args().First(), key) {
		if err == nil {
			err = lines.Encode(state)
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		found = true
	}
	if !found && key != nil {
		fmt.Fprintf(c.App.ErrWriter, "No stage has the key %s\n", key)
	} else if !found {
		fmt.Fprintln(c.App.ErrWriter, "No stage has any key")
	}
	return out.Flush()
}
