package filelock

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

func heldByAnother(file *os.File) bool {
	// Locks bind readers too, so this one is on a byte far beyond the end.
	at := windows.Overlapped{OffsetHigh: math.MaxInt32}
	flags := uint32(windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY)
	return errors.Is(windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, &at), windows.ERROR_LOCK_VIOLATION)
}
