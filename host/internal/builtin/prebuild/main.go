// Prebuild compiles the built-ins into the folder "prebuilt", which a build
// with the tag "release" embeds. Run it with "go generate ./host/internal/builtin".
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/weir/weir/host/internal/builtin"
)

func main() {
	if err := fill("prebuilt"); err != nil {
		log.Fatal(err)
	}
}

func fill(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for _, stage := range builtin.AllStages() {
		wasm, err := builtin.Module(context.Background(), stage)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, builtin.ModuleName(stage)+".wasm"), wasm, 0o600); err != nil {
			return err
		}
	}
	return nil
}
