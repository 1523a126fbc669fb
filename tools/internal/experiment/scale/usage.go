package scale

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/weir/weir/tools/internal/experiment/live"
)

// usage returns the CPU seconds so far and the resident bytes, as Linux gives them.
func usage(p *live.Process) (cpu, memory float64, err error) {
	const user, system, resident, ticksPerSecond = 11, 12, 21, 100
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	if err != nil {
		return 0, 0, err
	}
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(fields[i], 64) // The kernel wrote it.
		return n
	}
	return (number(user) + number(system)) / ticksPerSecond, number(resident) * float64(os.Getpagesize()), nil
}
