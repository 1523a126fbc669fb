//go:build release

package builtin

import (
	"context"
	"embed"
)

// If this pattern matches no files, run "go generate" in this folder.
//
//go:embed prebuilt/*.wasm
var prebuilt embed.FS

func load(_ context.Context, stage string) ([]byte, error) {
	return prebuilt.ReadFile("prebuilt/" + stage + ".wasm")
}
