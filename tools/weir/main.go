// Weir builds, profiles, plans and runs stream applications made of Wasm operators.
package main

import (
	"os"

	"github.com/weir/weir/internal/procs"
	"github.com/weir/weir/tools/internal/cli"
)

func main() {
	procs.Adapt()
	os.Exit(cli.Main())
}
