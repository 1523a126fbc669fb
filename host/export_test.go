package host

import (
	"time"

	"github.com/weir/weir/host/internal/flow"
)

// Hurry shortens the waits that tests would sit out. A host is still lost only after longer than a busy machine pauses.
func (c *Config) Hurry() {
	c.timers = flow.Timers{Lost: 2 * time.Second, Shun: time.Second, Retry: 100 * time.Millisecond, Checkpoint: 200 * time.Millisecond, Quiet: 600 * time.Millisecond}
}
