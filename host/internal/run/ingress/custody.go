package ingress

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
)

// Custodian is how an ingress reaches its standbys and their entry in the catalog.
// Its methods return [deployment.ErrDeposed] if the ingress's term is over.
type Custodian interface {
	// Copy has a host store a checkpoint, whose chunks it fetches from this one.
	Copy(ctx context.Context, host string, c saved.Checkpoint) error
	Appoint(ctx context.Context, custody deployment.Custody) error
	// Cede passes the seat to a standby of d.
	Cede(ctx context.Context, d *deployment.Deployment) error
}

const (
	// carriedRejects is the name under which a checkpoint carries the file of rejected records.
	carriedRejects = "rejected"
	// sourceFolders matches the sources' own folders. The others of its files are named by their path from Env.Dir.
	sourceFolders = "source-*"
)

// Deposed reports whether the ingress has exited because its term was over. The seat may yet be this host's.
func (in *Ingress) Deposed() bool { return in.deposed.Load() }

// Copying is [flow.Flow.Copying].
func (in *Ingress) Copying() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.surveyLocked(nil)
	return in.core.Copying()
}

// unlessDeposed returns the answer to an effect that ended in err.
func (in *Ingress) unlessDeposed(err error, answer flow.Event) flow.Event {
	if !errors.Is(err, deployment.ErrDeposed) {
		return answer
	}
	in.deposed.Store(true)
	return flow.Closed{}
}

func (in *Ingress) copy(e flow.Copy) flow.Event {
	err := in.Custodian.Copy(in.ctx, e.Host, e.Checkpoint)
	return in.unlessDeposed(err, flow.Copied{Host: e.Host, Err: err})
}

func (in *Ingress) appoint(e flow.Appoint) flow.Event {
	err := in.Custodian.Appoint(in.ctx, e.Custody)
	return in.unlessDeposed(err, flow.Appointed{Err: err})
}

// giveUpSeat follows a checkpoint that is missing or damaged. It fails the flow unless another host has a copy.
func (in *Ingress) giveUpSeat(d *deployment.Deployment, cause error) flow.Event {
	if !d.Moves() {
		return flow.Failed{Err: unusable(cause)}
	}
	d, _, err := in.Begin(in.ctx, false)
	if err != nil || len(d.Custody.Standbys) == 0 {
		return flow.Failed{Err: unusable(cause)}
	}
	in.Log.Printf(slog.LevelWarn, "%v; a host that has a copy goes on instead", cause)
	_ = in.Custodian.Cede(in.ctx, d) // If the seat is still this host's, it starts again.
	in.deposed.Store(true)
	return flow.Closed{}
}

// carried lists the files of this host that a successor would need beside a checkpoint.
func (in *Ingress) carried(e flow.Store) (files []checkpoint.Carried) {
	if e.Checkpoint.Stamp.Host == "" {
		return nil
	}
	if mark := e.Checkpoint.Rejects; e.Deployment.Rejected == "" && mark.Size > 0 && in.rejects.isOwn(mark.Path) {
		files = append(files, checkpoint.Carried{Name: carriedRejects, Path: mark.Path, Size: mark.Size})
	}
	names, _ := fs.Glob(os.DirFS(in.Env.Dir), sourceFolders+"/*") // The pattern is well formed.
	for _, name := range names {
		path := filepath.Join(in.Env.Dir, name)
		if size := sizeOf(allow.FS{}, path); size > 0 {
			files = append(files, checkpoint.Carried{Name: name, Path: path, Size: size})
		}
	}
	return files
}

// moveIn unpacks the files of a checkpoint that another host made, and returns it as it is here.
func (in *Ingress) moveIn(d *deployment.Deployment, c saved.Checkpoint) (saved.Checkpoint, error) {
	in.rejects.shared = true // The path that the application names may turn out not to be the same file here.
	if err := ClearSources(in.Env.Dir); err != nil {
		return c, err
	}
	rejected := in.RejectedFile
	if name := filepath.Base(c.Rejects.Path); strings.HasPrefix(name, in.name+"-") {
		rejected = filepath.Join(filepath.Dir(rejected), name) // It takes the place of what an earlier stay left here.
	}
	if d.Rejected == "" {
		c.Rejects.Path = rejected
	}
	for _, file := range c.Files {
		path := filepath.Join(in.Env.Dir, file.Name)
		if file.Name == carriedRejects {
			path = rejected
		}
		if err := in.Store().Unpack(file, path); err != nil {
			return c, err
		}
	}
	return c, nil
}

// ClearSources deletes what the sources of an earlier stay left in a flow's folder.
func ClearSources(dir string) (err error) {
	names, _ := fs.Glob(os.DirFS(dir), sourceFolders) // The pattern is well formed.
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}
