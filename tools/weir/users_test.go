//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// shared is a cluster that allows lab/{user}. Each user's token is in the file of that name.
type shared struct {
	*weirtest.Cluster
	t *testing.T
}

// The cluster's token is "token". mia and noah may deploy.
func newShared(t *testing.T, hosts int) shared {
	t.Helper()
	s := shared{weirtest.NewCluster(t, hosts, "--allow", "lab/{user}"), t}
	for name, role := range map[string]string{"root": "admin", "mia": "deploy", "noah": "deploy", "vera": "view"} {
		s.Append(name, s.Run("h1", "user", "add", name, "--role", role))
		weirtest.Check(t, os.MkdirAll(s.path("lab/"+name), 0o700))
	}
	return s
}

func (s shared) path(name string) string { return filepath.Join(s.Dir, name) }

func (s shared) write(name, text string) {
	s.t.Helper()
	weirtest.Check(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s shared) flags(user string) []string {
	return []string{"--host", s.Addrs["h1"], "--token-file", user}
}

func (s shared) try(user, command string) weirtest.Result {
	s.t.Helper()
	return weirtest.Run(s.t, s.Dir, append(strings.Fields(command), s.flags(user)...)...)
}

func (s shared) do(user, command string) weirtest.Result {
	s.t.Helper()
	result := s.try(user, command)
	if result.Status != 0 {
		s.t.Fatalf("%s: weir %s: status %d\n%s", user, command, result.Status, result.Stderr)
	}
	return result
}

// commandsOf lists the commands that the help shows, with their sub-commands in their place.
func commandsOf(t *testing.T, path ...string) (names []string) {
	t.Helper()
	_, listed, _ := strings.Cut(weirtest.Run(t, ".", append(path, "--help")...).Stdout, "COMMANDS:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	for _, match := range regexp.MustCompile(`(?m)^ +([\w-]+)`).FindAllStringSubmatch(listed, -1) {
		names = append(names, commandsOf(t, append(slices.Clone(path), match[1])...)...)
	}
	if len(names) == 0 {
		return []string{strings.Join(path, " ")}
	}
	return names
}

func TestEveryCommandWithEveryRole(t *testing.T) {
	t.Parallel()
	const (
		admins    = "token root"
		owner     = admins + " mia"
		deployers = owner + " noah"
		everyone  = deployers + " vera"
	)
	// The application job and the service count are mia's. undo is for her to do after each success,
	// and an allowed call that cannot succeed here ends with instead.
	rows := []struct{ command, allowed, undo, instead string }{
		{command: "status", allowed: everyone},
		{command: "status job", allowed: everyone},
		{command: "services", allowed: everyone},
		{command: "services --versions", allowed: everyone},
		{command: "logs job", allowed: owner},
		{command: "tail job -n 1", allowed: owner},
		{command: "state job", allowed: owner, instead: "keyed"},
		{command: "get job", allowed: owner},
		{command: "history job", allowed: owner},
		{command: "deploy job.yaml", allowed: owner},
		{command: "rollback job", allowed: owner},
		{command: "pause job", allowed: owner, undo: "resume job"},
		{command: "resume job", allowed: owner},
		{command: "remove job", allowed: owner, undo: "deploy job.yaml"},
		{command: "run piped.yaml --cluster", allowed: deployers},
		{command: "profile count --cluster --input lab/mia/in.jsonl --duration 1ms --config {\"by\":\"k\"}", allowed: deployers},
		{command: "register count count.wasm", allowed: owner},
		{command: "unregister count", allowed: owner, undo: "register count count.wasm"},
		{command: "drain h1 --undo", allowed: admins},
		{command: "forget h1", allowed: admins, instead: "running"},
		{command: "user list", allowed: admins},
		{command: "user add mia --role view", allowed: admins, instead: "already"},
		{command: "user remove nobody", allowed: admins, instead: "no user"},
	}
	// These reach no cluster. A host takes only the cluster's token.
	local := regexp.MustCompile(`^(build|check|completion|demo|experiment|host|new|plan|recover|schema|test|token|version)\b`)
	for _, command := range commandsOf(t) {
		if !local.MatchString(command) && !slices.ContainsFunc(rows, func(row struct{ command, allowed, undo, instead string }) bool {
			return strings.HasPrefix(row.command+" ", command+" ")
		}) {
			t.Errorf("the table has no row for weir %s", command)
		}
	}

	s := newShared(t, 1)
	s.Append("gone", s.Run("h1", "user", "add", "gone", "--role", "admin"))
	s.Run("h1", "user", "remove", "gone")
	if built := weirtest.Run(t, s.Dir, "build", filepath.Join(weirtest.Root(t), "examples/operators/go/count"), "-o", "count.wasm"); built.Status != 0 {
		t.Fatal(built.Stderr)
	}
	s.write("lab/mia/in.jsonl", numbered(0, 100))
	s.write("piped.yaml", `{source: {file: "-"}, sink: {file: "-"}}`)
	s.do("mia", "register count count.wasm")
	for _, rate := range []int{20, 30} {
		s.write("job.yaml", fmt.Sprintf(`{source: {file: lab/mia/in.jsonl, repeat: forever, pace: %d}, sink: {file: /dev/null}}`, rate))
		s.do("mia", "deploy job.yaml")
	}
	for _, row := range rows {
		for _, user := range strings.Fields("gone " + everyone) {
			got := s.try(user, row.command)
			switch allowed := slices.Contains(strings.Fields(row.allowed), user); {
			case user == "gone" && got.Status == 1 && strings.Contains(got.Stderr, "was removed"):
			case !allowed && got.Status == 1 && strings.Contains(got.Stderr, "not allowed") && got.Stdout == "":
			case allowed && row.instead != "" && strings.Contains(got.Stderr, row.instead):
			case !allowed || got.Status != 0:
				t.Errorf("%s: weir %s: allowed is %t, and it gives %+v", user, row.command, allowed, got)
			case row.undo != "":
				s.do("mia", row.undo)
			}
		}
	}
	for _, user := range []string{"root", "mia", "vera"} {
		got := weirtest.Run(t, s.Dir, "host", "--name", "x", "--data", "x", "--listen", "127.0.0.1:0", "--join", s.Addrs["h1"], "--token-file", user)
		if got.Status != 1 || !strings.Contains(got.Stderr, "cannot start a host") {
			t.Errorf("%s starts a host: %+v", user, got)
		}
	}

	tail := weirtest.Start(t, s.Dir, append([]string{"tail", "job"}, s.flags("mia")...)...)
	weirtest.Eventually(t, "a record", func() bool { return tail.Stdout() != "" })
	if removed := s.do("root", "user remove mia"); !strings.Contains(removed.Stderr, "job") || tail.Wait() != 1 || !strings.Contains(tail.Stderr(), "was removed") {
		t.Errorf("removing mia says %q, and her tail %q", removed.Stderr, tail.Stderr())
	}
}

const ownSource, ownSink = `source: {file: in.jsonl}, `, `, sink: {file: out.jsonl}`

// forbiddenFiles are applications of mia that each name something which is not hers.
var forbiddenFiles = []string{
	`source: {file: LAB/noah/data.jsonl}` + ownSink,
	`source: {file: LAB/mia/../noah/data.jsonl}` + ownSink,
	`source: {file: LAB/noah/missing.jsonl}` + ownSink,
	`source: {file: link.jsonl}` + ownSink,
	`source: {file: absolute.jsonl, follow: true}` + ownSink,
	`source: {file: folder/data.jsonl, format: bytes}` + ownSink,
	`source: {file: "../*/data.jsonl"}` + ownSink,
	`source: {file: "l*.jsonl"}, order: t` + ownSink,
	`source: {file: "f*/*.jsonl", follow: true}` + ownSink,
	`source: {file: LAB/../h1/identity.json}` + ownSink,
	`source: {file: /dev/stdin, host: h1}` + ownSink,
	`source: {file: "-", host: h1}` + ownSink,
	`source: {file: in.jsonl, pace: {trace: link.jsonl}}` + ownSink,
	ownSource + `sink: {file: ../noah/data.jsonl}`,
	ownSource + `sink: {file: link.jsonl, append: true}`,
	ownSource + `sink: {file: folder/new/out.jsonl}`,
	ownSource + `sink: {file: ../noah/out.parquet}`,
	ownSource + `sink: {folder: folder}`,
	ownSource + `sink: {file: "-"}`,
	ownSource + `sink: {file: /dev/stdout}`,
	ownSource + `sink: {file: /dev/stderr}`,
	ownSource + `rejected: link.jsonl` + ownSink,
	ownSource + `rejected: /dev/stderr` + ownSink,
	ownSource + `rejected: LAB/../h1/rejected/other.jsonl` + ownSink,
	ownSource + `sink: {http: {url: "HOOK", token: {file: link.jsonl}}}`,
	ownSource + `sink: {http: {url: "HOOK", token: {env: PATH}}}`,
	ownSource + `sink: {http: {url: "HOOK", secret_headers: {X-Key: {file: ../noah/data.jsonl}}}}`,
	ownSource + `sink: {http: {secret_url: {env: PATH}}}`,
	ownSource + `sink: {http: {url: "https://NOWHERE", tls: {ca: link.jsonl}}}`,
	ownSource + `sink: {http: {url: "https://NOWHERE", tls: {cert: key, key: {file: link.jsonl}}}}`,
	ownSource + `sink: {kafka: {brokers: "NOWHERE", topic: t, sasl: plain, username: u, password: {file: link.jsonl}}}`,
	ownSource + `sink: {jetstream: {url: "nats://NOWHERE", subject: t, credentials: {file: link.jsonl}}}`,
	ownSource + `sink: {mqtt: {url: "mqtt://NOWHERE", topic: t, username: u, password: {env: PATH}}}`,
	ownSource + `sink: {postgres: {url: {env: PATH}, table: t}}`,
	ownSource + `sink: {postgres: {url: {file: database}, table: t}}`,
	`source: {http: {listen: "127.0.0.1:0", token: {file: link.jsonl}}}` + ownSink,
	`source: {http: {listen: "127.0.0.1:0", tls: {cert: link.jsonl, key: {file: key}}}}` + ownSink,
}

func TestEachWayOfNamingAFile(t *testing.T) {
	t.Parallel()
	const secret = `{"secret":"only for noah"}` + "\n"
	s := newShared(t, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(fmt.Sprint(r.Header, string(body)), "only for noah") {
			t.Error("the webhook was sent noah's file")
		}
	}))
	defer hook.Close()
	s.write("lab/noah/data.jsonl", secret)
	s.write("lab/mia/in.jsonl", numbered(0, 3))
	s.write("lab/mia/key", "her-own-key-of-some-length")
	for link, target := range map[string]string{
		"link.jsonl": "../noah/data.jsonl", "absolute.jsonl": s.path("lab/noah/data.jsonl"), "folder": "../noah", "own.jsonl": s.path("lab/mia/in.jsonl"),
	} {
		weirtest.Check(t, os.Symlink(target, s.path("lab/mia/"+link)))
	}
	fill := strings.NewReplacer("HOOK", hook.URL, "NOWHERE", weirtest.UnusedAddress(t), "LAB", s.path("lab"))
	s.write("lab/mia/database", fill.Replace("postgres://u:p@NOWHERE/d?sslrootcert=LAB/noah/data.jsonl"))
	deploy := func(user, keys string) weirtest.Result {
		s.write("lab/mia/job.yaml", "{"+fill.Replace(keys)+"}")
		return s.try(user, "deploy lab/mia/job.yaml")
	}
	for _, keys := range forbiddenFiles {
		if got := deploy("mia", keys); got.Status != 1 || !regexp.MustCompile(`not allowed|has an option that is wrong`).MatchString(got.Stderr) {
			t.Errorf("{%s} gives %+v", keys, got)
			s.try("token", "remove job --force")
		}
	}
	done := func(a status.App) bool { return a.State == status.Done && a.Written == 3 }
	for _, keys := range []string{
		`source: {file: LAB/noah/../mia/own.jsonl}, sink: {file: new/out.jsonl}, rejected: new/bad.jsonl`,
		`source: {file: "i*.jsonl"}, sink: {file: new/out.jsonl}`,
		ownSource + `sink: {folder: parts, by: k}`,
		ownSource + `sink: {file: out.parquet}`,
		ownSource + `sink: {http: {url: "HOOK", token: {file: key}}}`,
	} {
		if got := deploy("mia", keys); got.Status != 0 {
			t.Fatalf("{%s} gives %+v", keys, got)
		}
		s.Await("h1", "job", keys, done)
	}
	s.write("lab/mia/job.yaml", `{source: {file: link.jsonl}`+ownSink+`}`)
	if got := s.try("root", "deploy lab/mia/job.yaml --discard-state"); got.Status != 1 || !strings.Contains(got.Stderr, "not allowed") {
		t.Errorf("an admin lends mia's application her powers: %+v", got)
	}

	// What is put in place of a followed file, or beside it as if rotated, is held to the same.
	s.write("lab/mia/app.log", numbered(0, 1))
	s.write("lab/mia/job.yaml", `{source: {file: app.log, follow: true}`+ownSink+`}`)
	s.do("mia", "deploy lab/mia/job.yaml --discard-state")
	s.Await("h1", "job", "the first line", func(a status.App) bool { return a.Written == 1 })
	weirtest.Check(t, os.Symlink("../noah/data.jsonl", s.path("lab/mia/app.log.1")))
	weirtest.Check(t, os.Rename(s.path("lab/mia/app.log"), s.path("lab/mia/app.log.2")))
	s.write("lab/mia/app.log", numbered(1, 2))
	s.Await("h1", "job", "the second line", func(a status.App) bool { return a.Written >= 2 })
	s.do("mia", "remove job")
	left, _ := os.ReadDir(s.path("lab/noah"))
	if s.Read("lab/mia/out.jsonl") != numbered(0, 2) || s.Read("lab/mia/new/out.jsonl") != numbered(0, 3) || s.Read("lab/noah/data.jsonl") != secret || len(left) != 1 {
		t.Errorf("mia has %q, and noah %v", s.Read("lab/mia/out.jsonl"), left)
	}
	if got := deploy("root", `source: {file: link.jsonl}`+ownSink); got.Status != 0 {
		t.Errorf("an admin's own application is confined: %+v", got)
	}
}
