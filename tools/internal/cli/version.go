package cli

import (
	"runtime/debug"

	"github.com/urfave/cli/v2"
)

// version is set by the linker in a release build.
var version string

func init() { register(versionCommand) }

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:        "version",
		Usage:       "print the version",
		UsageText:   "weir version",
		Description: "Example:\n  weir version",
		Action: func(c *cli.Context) error {
			err := wantArguments(c)
			if err == nil {
				cli.ShowVersion(c)
			}
			return err
		},
	}
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
