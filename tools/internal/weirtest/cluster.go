package weirtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir/weir/host/status"
)

// Cluster is weir host processes on loopback, managed with the weir command.
type Cluster struct {
	// Dir is the working folder of the hosts and the commands. The token is in its file "token".
	Dir string
	// Program is the binary that runs hosts and commands from now on.
	Program string
	Hosts   map[string]*Process
	Addrs   map[string]string
	tb      testing.TB
	flags   []string
	wiped   map[string]bool
}

// NewCluster starts hosts h1 to hn, with further flags, and waits for them to have their voters.
func NewCluster(tb testing.TB, n int, flags ...string) *Cluster {
	tb.Helper()
	return NewClusterOf(tb, Binary(tb), n, flags...)
}

// NewClusterOf is NewCluster for any build of weir.
func NewClusterOf(tb testing.TB, program string, n int, flags ...string) *Cluster {
	tb.Helper()
	c := &Cluster{Dir: tb.TempDir(), Program: program, Hosts: map[string]*Process{}, Addrs: map[string]string{}, tb: tb, flags: flags, wiped: map[string]bool{}}
	c.Append("token", RunProgram(tb, program, c.Dir, "token").Stdout)
	for i := range n {
		c.StartHost(fmt.Sprint("h", i+1))
	}
	Eventually(tb, "the voters", func() bool {
		voters := slices.DeleteFunc(c.Status("h1").Hosts, func(h status.Host) bool { return !h.Voter })
		return len(voters) == min(5, n-1+n%2)
	})
	return c
}

// StartHost starts a new host, or an old one again at its address, with further flags of its own.
func (c *Cluster) StartHost(name string, flags ...string) {
	c.tb.Helper()
	args := []string{"host", "--name", name, "--data", name, "--token-file", "token"}
	if c.Addrs[name] == "" {
		c.Addrs[name] = UnusedAddress(c.tb)
		if len(c.Hosts) > 0 {
			args = append(args, "--join", c.Addrs["h1"])
		}
	}
	if c.wiped[name] {
		delete(c.wiped, name)
		for other, addr := range c.Addrs {
			if other != name {
				args = append(args, "--join", addr)
			}
		}
	}
	c.Hosts[name] = StartProgram(c.tb, c.Program, c.Dir, slices.Concat(args, []string{"--listen", c.Addrs[name]}, c.flags, flags)...)
	c.Hosts[name].Await("the host is ready")
}

// Wipe kills a host and deletes its data folder. At its next start it joins again.
func (c *Cluster) Wipe(name string) {
	c.tb.Helper()
	c.Hosts[name].Kill()
	Check(c.tb, os.RemoveAll(filepath.Join(c.Dir, name)))
	c.wiped[name] = true
}

// Try runs a command through a host.
func (c *Cluster) Try(via string, args ...string) Result {
	c.tb.Helper()
	return RunProgram(c.tb, c.Program, c.Dir, slices.Concat(args, []string{"--host", c.Addrs[via], "--token-file", "token"})...)
}

// Run is Try for a command that must succeed. It returns what that printed.
func (c *Cluster) Run(via string, args ...string) string {
	c.tb.Helper()
	result := c.Try(via, args...)
	if result.Status != 0 {
		c.tb.Fatalf("weir %v: status %d\n%s", args, result.Status, result.Stderr)
	}
	return result.Stdout
}

// Status returns the report that a host gives.
func (c *Cluster) Status(via string) (report status.Report) {
	c.tb.Helper()
	Check(c.tb, json.Unmarshal([]byte(c.Run(via, "status", "--json")), &report))
	return report
}

// Await waits until an application meets a condition. It must not fail meanwhile.
func (c *Cluster) Await(via, name, what string, met func(status.App) bool) (app status.App) {
	c.tb.Helper()
	Eventually(c.tb, what, func() bool {
		var found bool
		app, found = c.Status(via).App(name)
		if app.State == status.Failed {
			c.tb.Fatalf("%s failed: %s", name, app.Error)
		}
		return found && met(app)
	})
	return app
}

// Append adds text to a file in Dir.
func (c *Cluster) Append(name, text string) {
	c.tb.Helper()
	file, err := os.OpenFile(filepath.Join(c.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Check(c.tb, err)
	_, err = file.WriteString(text)
	Check(c.tb, err)
	Check(c.tb, file.Close())
}

// Read returns what a file in Dir holds.
func (c *Cluster) Read(name string) string { return Contents(filepath.Join(c.Dir, name)) }
