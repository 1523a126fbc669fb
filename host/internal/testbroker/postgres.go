package testbroker

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
)

// Postgres is a server with a database of its own.
type Postgres struct {
	*relay
	tb testing.TB
	// dir has its files, and direct is its address behind the relay, or "" while it is down.
	dir, direct string
}

// NewPostgres starts one. Without the program it skips the test, or fails it when CI=true.
func NewPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	findProgram(tb, "initdb")
	dir, err := os.MkdirTemp("", "weir-postgres") //nolint:usetesting // the server's user may not enter the test's own folder
	check(tb, err)
	p := &Postgres{relay: newRelay(tb), tb: tb, dir: dir}
	tb.Cleanup(func() {
		p.Stop()
		check(tb, os.RemoveAll(dir))
	})
	if os.Geteuid() == 0 {
		check(tb, exec.Command("chown", unprivileged, dir).Run())
	}
	check(tb, p.run("initdb", "--no-sync", "--auth=trust", "--username=weir", "--encoding=UTF8", "--no-locale"))
	p.Start()
	return p
}

// unprivileged runs the server for root, which it refuses.
const unprivileged = "nobody"

func (p *Postgres) run(program string, args ...string) error {
	line := append([]string{findProgram(p.tb, program), "-D", filepath.Join(p.dir, "data")}, args...)
	if os.Geteuid() == 0 {
		account, err := user.Lookup(unprivileged)
		check(p.tb, err)
		line = append([]string{"setpriv", "--reuid", account.Uid, "--regid", account.Gid, "--clear-groups"}, line...)
	}
	command := exec.Command(line[0], line[1:]...)
	command.Dir = p.dir
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

// Start returns once the server answers.
func (p *Postgres) Start() {
	p.tb.Helper()
	var err error
	for range 5 { // another process may take the port first
		free, listenErr := net.Listen("tcp", "127.0.0.1:0")
		check(p.tb, listenErr)
		check(p.tb, free.Close())
		_, port, _ := net.SplitHostPort(free.Addr().String())
		settings := "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c shared_buffers=32MB -p " + port
		if err = p.run("pg_ctl", "start", "--timeout=180", "--log", filepath.Join(p.dir, "log"), "-o", settings); err == nil {
			p.direct = free.Addr().String()
			p.point(p.direct)
			return
		}
	}
	log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	p.tb.Fatalf("%v\n%s", err, log)
}

// Stop is as sudden as a crash.
func (p *Postgres) Stop() {
	p.tb.Helper()
	if p.direct != "" {
		p.direct = ""
		p.point("")
		check(p.tb, p.run("pg_ctl", "stop", "--mode=immediate"))
	}
}

// URL leads through the relay.
func (p *Postgres) URL() string { return urlOf(p.Addr()) }

// DirectURL passes the relay by, until the next Start.
func (p *Postgres) DirectURL() string { return urlOf(p.direct) }

func urlOf(address string) string { return "postgres://weir@" + address + "/postgres" }

// Query runs SQL with psql, and returns a line for each row, with | between values.
func (p *Postgres) Query(sql string) string {
	p.tb.Helper()
	command := exec.Command(findProgram(p.tb, "psql"), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", sql, p.DirectURL())
	command.Env = append(os.Environ(), "PGTZ=UTC", "PGCLIENTENCODING=UTF8")
	out, err := command.CombinedOutput()
	if err != nil {
		p.tb.Fatalf("%s: %v: %s", sql, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}
