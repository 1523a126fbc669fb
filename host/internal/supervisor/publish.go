package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/overlay"
)

// methodPublish takes the path of a sink's file, and returns why it cannot be published, or "".
const methodPublish = "sink.publish/1"

func publishOwn(_ context.Context, path string) (failure string, _ error) {
	if err := files.Publish(path); err != nil {
		return err.Error(), nil
	}
	return "", nil
}

// publish has each file that was written beside an earlier output take its place. It waits for hosts that do not answer.
func (s *Supervisor) publish(ctx context.Context, d *deployment.Deployment) error {
	for i, step := range d.Steps {
		for step.Sink != nil && step.Sink.Path != "" {
			failure, err := overlay.Call[string, string](ctx, s.Node, step.Hosts[0], methodPublish, step.Sink.Path)
			if failure != "" {
				return fmt.Errorf("%s: %s", d.Describe(i), failure)
			}
			if err == nil {
				break
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(confirmPause):
			}
		}
	}
	return nil
}
