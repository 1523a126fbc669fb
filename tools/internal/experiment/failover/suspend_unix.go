//go:build unix

package failover

import (
	"os"
	"syscall"
	"time"
)

func suspend(p *os.Process, span time.Duration) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(span)
	return p.Signal(syscall.SIGCONT)
}
