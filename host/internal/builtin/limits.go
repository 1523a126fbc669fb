package builtin

import (
	"cmp"
	"time"
)

// A stage that holds a window needs room for all its groups, and time to emit them in one hook.
const holdingTimeout, holdingMemory = time.Minute, 3 << 30

// Limits returns a built-in stage's limits, given those that its application sets. 0 leaves one to the sandbox.
func Limits(stage string, timeout time.Duration, memory int64) (time.Duration, int64) {
	if stage == "aggregate.merge" || stage == "top" {
		return cmp.Or(timeout, holdingTimeout), cmp.Or(memory, holdingMemory)
	}
	return timeout, memory
}
