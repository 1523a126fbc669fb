package cpuclock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getThreadTimes = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetThreadTimes")

// Neither call below can fail: a thread may always query its own pseudo-handles.

func thread() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_, _, _ = syscall.SyscallN(getThreadTimes.Addr(), uintptr(windows.CurrentThread()),
		uintptr(unsafe.Pointer(&created)), uintptr(unsafe.Pointer(&exited)),
		uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
	return duration(kernel) + duration(user)
}

func process() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user)
	return duration(kernel) + duration(user)
}

func duration(t windows.Filetime) time.Duration {
	return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100 * time.Nanosecond
}
