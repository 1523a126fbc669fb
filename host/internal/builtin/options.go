package builtin

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/sandbox"
)

// A stage that holds state needs room for all its keys, and time to emit them in one hook.
const holdingTimeout, holdingMemory = time.Minute, 3 << 30

// Options returns those that start a built-in stage, given those that its application sets.
func Options(stage string, options sandbox.Options) sandbox.Options {
	options.Args = []string{stage}
	options.Weighs = true
	if slices.Contains(keyedStages, stage) {
		options.LoadsIdleSlots = true
		options.Timeout = cmp.Or(options.Timeout, holdingTimeout)
		options.Memory = cmp.Or(options.Memory, holdingMemory)
	}
	if stage == Lookup { // for the index of the largest table
		options.Memory = cmp.Or(options.Memory, holdingMemory)
	}
	return options
}
