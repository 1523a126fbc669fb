//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

// peakMemory is never below this process's own peak on Linux, which is why inputs and outputs are streamed.
func peakMemory(state *os.ProcessState) int64 {
	used, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0
	}
	unit := int64(1024)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	return unit * int64(used.Maxrss) //nolint:unconvert // It has 32 bits on some systems.
}
