package ingress

import "github.com/weir/weir/host/internal/flow"

// Save asks for a checkpoint with the stages' state.
func (in *Ingress) Save() { in.step(flow.Save{}) }

// Saving is [flow.Flow.Saving].
func (in *Ingress) Saving() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Saving()
}
