package live

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/overlay"
)

// Patience bounds each wait.
const Patience = time.Minute

// Fleet is hosts h1, h2 and so on, each a process of this program on loopback.
type Fleet struct {
	// Dir is their working folder. It has each one's log and data folder, and Token in the file "token".
	Dir   string
	Token overlay.Token
	Hosts []*Process

	program string
}

// Process is one host of a Fleet.
type Process struct {
	Name, Addr string
	*exec.Cmd
}

// NewFleet returns a fleet with no hosts, which must be closed.
func NewFleet() (*Fleet, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "weir-experiment-")
	if err != nil {
		return nil, err
	}
	f := &Fleet{Dir: dir, Token: overlay.NewToken(), program: program}
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte(f.Token.Text()), 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return f, nil
}

// Command returns a run of weir in the fleet's folder, with its token.
func (f *Fleet) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, f.program, slices.Concat(args, []string{"--token-file", "token"})...)
	command.Dir = f.Dir
	return command
}

// Add starts a host with further flags, which joins the first, and waits until it is ready.
func (f *Fleet) Add(ctx context.Context, flags ...string) error {
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p := &Process{Name: fmt.Sprint("h", len(f.Hosts)+1), Addr: free.LocalAddr().String()}
	_ = free.Close() // It only found a port.
	args := append([]string{"host", "--name", p.Name, "--data", p.Name, "--listen", p.Addr}, flags...)
	if len(f.Hosts) > 0 {
		args = append(args, "--join", f.Hosts[0].Addr)
	}
	log, err := os.Create(filepath.Join(f.Dir, p.Name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	p.Cmd = f.Command(ctx, args...)
	p.Stderr = log
	if err := p.Start(); err != nil {
		return err
	}
	f.Hosts = append(f.Hosts, p)
	return Until(ctx, p.Name+" to start", 10*time.Millisecond, func() (bool, error) {
		text, err := os.ReadFile(log.Name())
		return bytes.Contains(text, []byte("the host is ready")), err
	})
}

// Host returns the one of that name, which must have been added.
func (f *Fleet) Host(name string) *Process {
	return f.Hosts[slices.IndexFunc(f.Hosts, func(p *Process) bool { return p.Name == name })]
}

// Close kills the hosts and deletes the folder.
func (f *Fleet) Close() {
	for _, p := range f.Hosts {
		_ = p.Process.Kill() // It may have exited.
	}
	for _, p := range f.Hosts {
		_ = p.Wait()
	}
	_ = os.RemoveAll(f.Dir)
}

// Until checks a condition at intervals until it is met or fails, for at most Patience.
func Until(ctx context.Context, what string, every time.Duration, met func() (bool, error)) error {
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); {
		if done, err := met(); done || err != nil {
			return err
		}
		if err := sleep.For(ctx, every); err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}
