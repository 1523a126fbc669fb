package builtin

import (
	"cmp"
	"time"

	"github.com/weir/weir/host/internal/sandbox"
)

// A stage that holds a window needs room for all its groups, and time to emit them in one hook.
const holdingTimeout, holdingMemory = time.Minute, 3 << 30

// Options returns those that start a built-in stage, given those that its application sets.
func Options(stage string, options sandbox.Options) sandbox.Options {
	options.Args = []string{stage}
	options.Weighs = true
	if stage == "aggregate.merge" || stage == "top" {
		options.Timeout = cmp.Or(options.Timeout, holdingTimeout)
		options.Memory = cmp.Or(options.Memory, holdingMemory)
	}
	if stage == Lookup { // for the index of the largest table
		options.Memory = cmp.Or(options.Memory, holdingMemory)
	}
	return options
}
