package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/project"
	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/overlay"
)

const (
	methodProfile = "host.profile/1"
	// maxSample bounds the input that is sent to each host, and maxProfile the CPU that it is timed for there.
	maxSample  = 32 << 20
	maxProfile = time.Minute
)

// profileRequest holds no path: the host that measures puts the module and the sample in a folder of its own.
type profileRequest struct {
	Host string `json:"host"`
	// Service is a built-in or a registered one, unless Module has the hash of a blob.
	Service kit.Service `json:"service"`
	Module  string      `json:"module,omitempty"`
	// Files has the content of the service's, for which Service has only the last element of each path.
	Files   deployment.Files   `json:"files,omitempty"`
	Sample  []sampleFile       `json:"sample"`
	Format  string             `json:"format,omitempty"`
	Clock   time.Time          `json:"clock"`
	Seed    uint64             `json:"seed"`
	Options kit.ProfileOptions `json:"options"`
}

type sampleFile struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Profile is [kit.Profile] on each live host that offers the service, which may also be a registered one.
// Hosts take turns, since they may share a machine. The input is sent along, and is at most 32 MiB.
func (c *Client) Profile(ctx context.Context, service kit.Service, input kit.Input, options kit.ProfileOptions) (rows []kit.Cost, err error) {
	if options.Pprof != nil {
		return nil, errors.New("functions are sampled on this machine only, by kit.Profile")
	}
	request := profileRequest{Service: service, Format: input.Format, Clock: input.Clock, Seed: input.Seed, Options: options}
	request.Sample, err = readSample(input)
	if err != nil {
		return nil, err
	}
	if service.IsModule() {
		request.Service.Name = project.Name(service.Name)
		wasm, err := project.Module(ctx, service.Name)
		if err != nil {
			return nil, err
		}
		request.Module, err = overlay.PutBlob(ctx, c.caller, wasm)
		if err != nil {
			return nil, err
		}
	}
	if err := c.sendFiles(ctx, &request); err != nil {
		return nil, err
	}
	report, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	for _, host := range report.Hosts {
		if !host.Alive || host.Draining || !(deployment.Step{Service: request.Service.Name}).OfferedBy(host.Services) {
			continue
		}
		request.Host = host.Name
		measured, err := overlay.Call[profileRequest, []kit.Cost](ctx, c.caller, c.host, methodProfile, request)
		if err != nil {
			return nil, fmt.Errorf("on %s: %w", host.Name, err)
		}
		rows = append(rows, measured...)
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no host offers %s", request.Service.Name)
	}
	return rows, nil
}

func (c *Client) sendFiles(ctx context.Context, r *profileRequest) error {
	paths := r.Service.Files
	files, err := sidefile.Open(ctx, spec.Stage{Files: paths})
	if err != nil {
		return err
	}
	defer files.Close()
	r.Service.Files = map[string]string{}
	for name, path := range paths {
		r.Service.Files[name] = filepath.Base(path) // A table's extension tells its format.
	}
	r.Files, err = files.Store(ctx, c.caller)
	return err
}

func readSample(input kit.Input) (sample []sampleFile, _ error) {
	room := int64(maxSample)
	add := func(name string, r io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(r, room+1))
		room -= int64(len(data))
		if room < 0 {
			return fmt.Errorf("%s is more than the %v that can be sent to each host; give a part of it", input.File, strict.Size(maxSample))
		}
		sample = append(sample, sampleFile{name, data})
		return err
	}
	if input.File == "-" && input.Stdin != nil {
		err := add("stdin", input.Stdin)
		return sample, err
	}
	paths := []string{input.File}
	if _, err := os.Stat(input.File); err != nil {
		paths, _ = filepath.Glob(input.File)
		if len(paths) == 0 {
			return nil, err
		}
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(add(filepath.Base(path), file), file.Close()); err != nil {
			return nil, err
		}
	}
	return sample, nil
}
