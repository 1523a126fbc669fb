// Package cpuclock reads CPU time, which unlike wall time does not grow while
// a busy machine runs something else.
package cpuclock

import "time"

// Thread returns the CPU time that the calling thread has used. Two readings
// can be compared only while the goroutine holds runtime.LockOSThread.
// On Windows the clock moves in steps of about 16 ms.
func Thread() time.Duration { return thread() }

// Process returns the CPU time that all threads of this process have used.
func Process() time.Duration { return process() }
