//go:build !release

package builtin

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/weir/weir/host/internal/cachedir"
)

// maxCached leaves room for the built-ins of a few versions of Weir that share a cache.
const maxCached = 24

// building admits one build at a time: the next then finds the standard library compiled.
var building = make(chan struct{}, 1)

func load(ctx context.Context, stage string) ([]byte, error) {
	source, err := embeddedSource()
	if err != nil {
		return nil, err
	}
	dir, err := cachedir.Path("builtin")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, source.fileName(stage))
	if wasm, ok := readCached(path); ok {
		cachedir.Used(path)
		return wasm, nil
	}

	select {
	case building <- struct{}{}:
		defer func() { <-building }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if wasm, ok := readCached(path); ok {
		return wasm, nil
	}
	wasm, err := compile(ctx, source, stage)
	if err != nil {
		return nil, err
	}
	_ = writeCached(path, wasm) // a full or read-only cache only costs another build
	cachedir.Prune(dir, maxCached)
	return wasm, nil
}

// A cached file is a module and then its CRC-32, so that a damaged one is built again.

func readCached(path string) ([]byte, bool) {
	data, err := os.ReadFile(path)
	end := len(data) - crc32.Size
	if err != nil || end <= 0 {
		return nil, false
	}
	return data[:end:end], crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:])
}

// writeCached renames the file into place, so that other processes see all of it or none.
func writeCached(path string, wasm []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(binary.LittleEndian.AppendUint32(wasm[:len(wasm):len(wasm)], crc32.ChecksumIEEE(wasm)))
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
