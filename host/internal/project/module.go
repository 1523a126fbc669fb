package project

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/host/internal/cachedir"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/internal/statefile"
	"github.com/weir/weir/internal/strict"
)

// maxBuilt is how many folders' modules the cache keeps.
const maxBuilt = 100

// recipe says what a cached module was made from.
type recipe struct {
	// Inputs are what its compiler read.
	Inputs []string `json:"inputs"`
	Digest string   `json:"digest"`
}

var builtFormat = statefile.Format[recipe]{Kind: "built", Version: 1}

// Module returns the module in a file, or that of a folder of source code, which it builds if that has changed.
func Module(ctx context.Context, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return upToDate(ctx, path)
	}
	return strict.ReadAll(path, file, sandbox.MaxModule)
}

func upToDate(ctx context.Context, dir string) ([]byte, error) {
	language, err := Detect(dir)
	if err != nil {
		return nil, err
	}
	cache, err := cachedir.Path("built")
	if err != nil {
		return nil, err
	}
	var messages strings.Builder
	j, err := newJob(dir, language, &messages)
	if err != nil {
		return nil, err
	}
	defer j.close()
	cached := filepath.Join(cache, fmt.Sprintf("%.16x", sha256.Sum256([]byte(j.dir))))
	if made, blobs, err := builtFormat.Read(cached); err == nil && len(blobs) == 1 {
		if digest, _ := j.digest(made.Inputs); digest == made.Digest {
			cachedir.Used(cached)
			return blobs[0], nil
		}
	}
	began, err := os.Stat(j.scratch) // by the file system's clock
	if err != nil {
		return nil, err
	}
	wasm, err := j.build(ctx)
	if err != nil {
		return nil, fmt.Errorf("building %s: %w%s", dir, err, strings.TrimRight("\n"+messages.String(), "\n"))
	}
	if inputs, err := language.inputs(ctx, j); err == nil {
		if digest, edited := j.digest(inputs); !edited.After(began.ModTime()) {
			cachedir.Prune(cache, maxBuilt)
			_ = builtFormat.Write(cached, recipe{inputs, digest}, wasm) // If this fails it is built again.
		}
	}
	return wasm, nil
}
