package ingress

import (
	"context"
	"sync"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

// An application with a tether has its sources and its file of rejected records on a client.

func (in *Ingress) openInput(d *deployment.Deployment, input int, from connector.Mark) (connector.Source, error) {
	if in.Tether != nil {
		return in.Tether.OpenInput(in.ctx, input, in.envOf(d, input), from)
	}
	return spec.OpenInput(in.ctx, d, input, func(source int) connector.Env { return in.envOf(d, source) }, from)
}

func (in *Ingress) takeBack(ctx context.Context, e flow.TakeBack) error {
	if in.Tether != nil {
		return in.rejects.mirror(in.Tether.TakeBack(ctx, e.Mark, e.Keep))
	}
	return in.rejects.takeBack(ctx, e)
}

func (in *Ingress) setAside(ctx context.Context, rejections []status.Rejection) error {
	if in.Tether != nil {
		return in.rejects.mirror(in.Tether.SetAside(ctx, rejections))
	}
	return in.rejects.write(ctx, rejections)
}

// mirror notes the state of the client's file. Nothing opens that path here.
func (r *rejectsFile) mirror(mark saved.Rejects, err error) error {
	if err == nil {
		r.path = mark.Path
		r.size = mark.Size
	}
	return err
}

// Rejects is the client's file. It is safe for concurrent use.
type Rejects struct {
	mu   sync.Mutex
	d    *deployment.Deployment
	file rejectsFile
}

// NewRejects returns the file that a deployment names, or else the one at path.
func NewRejects(path string, d *deployment.Deployment) *Rejects {
	return &Rejects{d: d, file: rejectsFile{path: path, own: path, shared: true}}
}

// TakeBack forgets what was written after a mark, unless that is to be kept.
func (r *Rejects) TakeBack(ctx context.Context, mark saved.Rejects, keep bool) (saved.Rejects, error) {
	if mark.Path != r.state().Path {
		mark = saved.Rejects{} // The host does not choose the file.
	}
	return r.after(func() error {
		return r.file.takeBack(ctx, flow.TakeBack{Deployment: r.d, Named: r.d.RejectedFile(0), Mark: mark, Keep: keep})
	})
}

// SetAside appends to the file.
func (r *Rejects) SetAside(ctx context.Context, rejections []status.Rejection) (saved.Rejects, error) {
	return r.after(func() error { return r.file.write(ctx, rejections) })
}

func (r *Rejects) state() saved.Rejects {
	mark, _ := r.after(func() error { return nil })
	return mark
}

func (r *Rejects) after(job func() error) (saved.Rejects, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := job()
	return saved.Rejects{Path: r.file.path, Size: r.file.size}, err
}

// Close comes after the last call.
func (r *Rejects) Close() { r.file.close() }
