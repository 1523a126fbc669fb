package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/overlay"
)

// maxTokenFile is far more than a token takes.
const maxTokenFile = 4096

func init() { register(tokenCommand) }

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:      "token",
		Usage:     "print a new cluster token",
		UsageText: "weir token",
		Description: "Whoever has the token can run code and read and write files on every host. Commands take it\n" +
			"from WEIR_TOKEN or --token-file, never from an argument. For people, see weir user.\n\n" +
			"Example:\n  (umask 077; weir token > weir.token)",
		Action: func(c *cli.Context) error {
			if err := wantArguments(c); err != nil {
				return err
			}
			_, err := fmt.Fprintln(c.App.Writer, overlay.NewToken().Text())
			return err
		},
	}
}

func tokenFlag() cli.Flag {
	return &cli.StringFlag{Name: "token-file", Usage: "read the cluster's token, or your own, from `FILE`, in place of WEIR_TOKEN"}
}

func readToken(c *cli.Context) (overlay.Token, error) {
	written, from := os.Getenv("WEIR_TOKEN"), "WEIR_TOKEN"
	if path := c.String("token-file"); path != "" {
		if _, err := overlay.ParseToken(path); err == nil {
			return overlay.Token{}, usageError("--token-file takes the path of a file, not the token itself")
		}
		file, err := os.Open(path)
		if err != nil {
			return overlay.Token{}, err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxTokenFile))
		if err != nil {
			return overlay.Token{}, err
		}
		written = string(text.Decode(data))
		from = path
	} else if written == "" {
		return overlay.Token{}, usageError("no cluster token: set WEIR_TOKEN or --token-file (weir token makes a new one)")
	}
	token, err := overlay.ParseToken(written)
	if err != nil {
		return token, fmt.Errorf("%s: %w", from, err)
	}
	return token, nil
}
