package scale

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/overlay"
	"github.com/weir/weir/tools/internal/experiment/live"
)

// patience bounds each wait.
const patience = time.Minute

// process is a host on loopback.
type process struct {
	name, addr string
	command    *exec.Cmd
}

// fleet is hosts that share a folder and a token.
type fleet struct {
	program, dir string
	token        overlay.Token
	hosts        []*process
}

// add starts a host, which joins the first, and waits until it is ready.
func (f *fleet) add(ctx context.Context, cores float64) error {
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p := &process{name: fmt.Sprint("h", len(f.hosts)+1), addr: free.LocalAddr().String()}
	_ = free.Close() // It only found a port.
	args := []string{"host", "--name", p.name, "--data", p.name, "--token-file", "token", "--listen", p.addr, "--cpu", fmt.Sprint(cores)}
	if len(f.hosts) > 0 {
		args = append(args, "--join", f.hosts[0].addr)
	}
	log, err := os.Create(filepath.Join(f.dir, p.name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	p.command = exec.CommandContext(ctx, f.program, args...)
	p.command.Dir = f.dir
	p.command.Stderr = log
	if err := p.command.Start(); err != nil {
		return err
	}
	f.hosts = append(f.hosts, p)
	return until(ctx, p.name+" to start", 10*time.Millisecond, func() (bool, error) {
		text, err := os.ReadFile(log.Name())
		return bytes.Contains(text, []byte("the host is ready")), err
	})
}

func (f *fleet) close() {
	for _, p := range f.hosts {
		_ = p.command.Process.Kill() // It may have exited.
	}
	for _, p := range f.hosts {
		_ = p.command.Wait()
	}
	_ = os.RemoveAll(f.dir)
}

// usage returns the CPU seconds so far and the resident bytes, as Linux gives them.
func (p *process) usage() (cpu, memory float64, err error) {
	const user, system, resident, ticksPerSecond = 11, 12, 21, 100
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid))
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

func until(ctx context.Context, what string, every time.Duration, met func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if done, err := met(); done || err != nil {
			return err
		}
		if err := live.Sleep(ctx, every); err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}
