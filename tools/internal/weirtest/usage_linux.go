package weirtest

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Usage is what a process has used so far. Sizes are in bytes.
type Usage struct {
	CPU            time.Duration
	Resident, Peak int64
	// Written is what it has given to files, and Dirtied what that makes the disk write, in whole pages.
	Written, Dirtied int64
}

// Usage reads /proc.
func (p *Process) Usage() Usage {
	p.tb.Helper()
	// field returns the nth word after a label.
	field := func(file, label string, n int) int64 {
		_, rest, found := strings.Cut(Contents(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file)), label)
		if !found {
			p.tb.Fatalf("the process's %s has no %s", file, label)
		}
		value, err := strconv.ParseInt(strings.Fields(rest)[n], 10, 64)
		Check(p.tb, err)
		return value
	}
	const tick = 10 * time.Millisecond
	return Usage{
		CPU:      time.Duration(field("stat", ")", 11)+field("stat", ")", 12)) * tick,
		Resident: field("status", "VmRSS:", 0) << 10, Peak: field("status", "VmHWM:", 0) << 10,
		Written: field("io", "wchar:", 0), Dirtied: field("io", "write_bytes:", 0),
	}
}

// Peak returns the most memory that the process has had, or 0 once it has exited.
func (p *Process) Peak() (bytes int64) {
	_, rest, _ := strings.Cut(Contents(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}
