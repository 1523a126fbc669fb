package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/overlay"
)

// profile measures here, or passes the request on.
func (h *Host) profile(ctx context.Context, r profileRequest) ([]kit.Cost, error) {
	if r.Host != h.Name() {
		return overlay.Call[profileRequest, []kit.Cost](ctx, h.node, r.Host, methodProfile, r)
	}
	if r.Options.Duration > maxProfile {
		return nil, fmt.Errorf("a host times a service for at most %v", maxProfile)
	}
	dir, err := os.MkdirTemp("", "weir-profile-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	service := r.Service
	service.Files, err = h.placeFiles(ctx, dir, r)
	if err != nil {
		return nil, err
	}
	service.Name, err = h.placeModule(ctx, dir, r)
	if err != nil {
		return nil, err
	}
	for i, file := range r.Sample {
		if err := writeIn(filepath.Join(dir, "sample", fmt.Sprintf("%06d", i)), file.Name, bytes.NewReader(file.Data)); err != nil {
			return nil, err
		}
	}
	input := kit.Input{File: filepath.Join(dir, "sample", "*", "*"), Format: r.Format, Clock: r.Clock, Seed: r.Seed}
	rows, err := kit.Profile(ctx, []kit.Service{service}, input, r.Options)
	for i := range rows {
		rows[i].Host = h.Name()
	}
	return rows, err
}

// placeModule returns the name by which the kit finds the service.
func (h *Host) placeModule(ctx context.Context, dir string, r profileRequest) (string, error) {
	name, hash := r.Service.Name, r.Module
	if hash == "" {
		if slices.Contains(builtin.Names(), name) {
			return name, nil
		}
		bare, version, err := spec.SplitVersion(name)
		if err != nil {
			return "", err
		}
		hash = h.catalog.State().Services[bare].Version(version).Module
	}
	if hash == "" {
		return "", fmt.Errorf("%q is neither a built-in nor a registered service; for a module, give the path of its .wasm file", name)
	}
	wasm, err := h.node.Blob(ctx, hash)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name+".wasm"), writeIn(dir, name+".wasm", bytes.NewReader(wasm))
}

// placeFiles returns the path of each of the service's files, all of them within dir.
func (h *Host) placeFiles(ctx context.Context, dir string, r profileRequest) (map[string]string, error) {
	files, err := sidefile.Fetch(ctx, h.node, r.Files)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for name, content := range files {
		folder := filepath.Join(dir, "files", fmt.Sprint(len(paths)))
		if err := writeIn(folder, r.Service.Files[name], content); err != nil {
			return nil, err
		}
		paths[name] = filepath.Join(folder, r.Service.Files[name])
	}
	return paths, nil
}

// writeIn refuses a name that would leave the folder.
func writeIn(dir, name string, content io.Reader) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
