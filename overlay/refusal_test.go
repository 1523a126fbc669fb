package overlay_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/overlay"
)

func files(t *testing.T, dir string) (paths []string) {
	t.Helper()
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // a running host may rename things meanwhile
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, path := range files(t, dir) {
		data, err := os.ReadFile(path)
		check(t, err)
		all[path] = string(data)
	}
	return all
}

// refusal returns why a host that resumes cannot stay, which it may learn during Start or after it.
func (c *cluster) refusal(config overlay.Config) error {
	h, err := c.try(config)
	if err != nil {
		return err
	}
	select {
	case err = <-h.Failed():
	case <-c.ctx.Done():
	}
	check(c.t, h.Close())
	return err
}

func TestTokenText(t *testing.T) {
	t.Parallel()
	token := overlay.NewToken()
	text := token.Text()
	if parsed, err := overlay.ParseToken(" " + text + "\n"); err != nil || parsed.Text() != text {
		t.Fatalf("round trip: %v", err)
	}
	for _, bad := range []string{"hunter2", text[:len(text)-1], text + "a", text[:10] + text[11:] + "a"} {
		_, err := overlay.ParseToken(bad)
		if wantError(t, err, overlay.ErrWrongToken, "wrong token"); strings.Contains(err.Error(), bad) {
			t.Errorf("the error repeats the text: %v", err)
		}
	}
	var shown bytes.Buffer
	fmt.Fprintf(&shown, "%v %#v %s %x %d %+v ", token, token, token, token, token, overlay.Config{Token: token})
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "token", token)
	if strings.Count(shown.String(), "(token hidden)") != 7 || strings.Contains(shown.String(), text[6:]) {
		t.Errorf("a token shows as %s", &shown)
	}
	if field := fmt.Sprint(struct{ unexported overlay.Token }{token}); len(field) > len("{{0x0123456789abcdef}}") {
		t.Errorf("a token in an unexported field shows as %s", field)
	}
}

func TestAWrongTokenIsRefused(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	h := c.start("h1")
	_, err := overlay.Dial(c.ctx, h.Addr(), overlay.NewToken())
	wantError(t, err, overlay.ErrWrongToken, "wrong token")
	config := c.config("h2", h.Addr())
	config.Token = overlay.NewToken()
	_, err = c.try(config)
	wantError(t, err, overlay.ErrWrongToken, h.Addr())
	c.settled([]*host{h, c.start("h2", h.Addr())}, 1)
	for path, content := range contents(t, c.dir("h1")) {
		if strings.Contains(content, c.token.Text()[6:]) {
			t.Errorf("%s holds the token", path)
		}
	}
}

func TestNobodyListening(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	silent := c.config("silent").Conn
	defer func() { check(t, silent.Close()) }()
	addr := silent.LocalAddr().String()
	dialled := make(chan error)
	go func() {
		_, err := overlay.Dial(c.ctx, addr, c.token)
		dialled <- err
	}()
	_, err := c.try(c.config("h2", addr))
	wantError(t, err, overlay.ErrUnreachable, "no answer from "+addr)
	wantError(t, <-dialled, overlay.ErrUnreachable, "is a host running there")
	c.start("h2", addr, c.start("h1").Addr()) // one good address is enough
}

func TestBadConfigs(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	for want, spoil := range map[string]func(*overlay.Config){
		"host name \"\"":     func(c *overlay.Config) { c.Name = "" },
		"no spaces":          func(c *overlay.Config) { c.Name = "a b" },
		"token is needed":    func(c *overlay.Config) { c.Token = overlay.Token{} },
		"metadata":           func(c *overlay.Config) { c.Meta = make([]byte, overlay.MaxMeta+1) },
		"cannot advertise":   func(c *overlay.Config) { c.Advertise = "0.0.0.0:7000" },
		"is not HOST:PORT":   func(c *overlay.Config) { c.Join = []string{"127.0.0.1"} },
		"host's own address": func(c *overlay.Config) { c.Join = []string{c.Conn.LocalAddr().String()} },
	} {
		config := c.config("h1")
		spoil(&config)
		_, err := c.try(config)
		wantError(t, err, nil, want)
	}
	wantError(t, overlay.Recover(t.TempDir()), nil, "not the data folder")
}

func TestANameIsRefusedWhileItsHolderRuns(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(2)
	claim := func(name string) (*host, error) {
		config := c.config(name, hosts[1].Addr())
		config.Dir = c.dir("spare")
		return c.try(config)
	}
	for _, h := range hosts {
		_, err := claim(h.Name())
		wantError(t, err, overlay.ErrDuplicateName, h.Addr())
	}
	c.settled(hosts, 1)

	// The refusals left the folder free, and the name is free once its holder has stopped.
	c.stop(hosts[1])
	hosts[1] = hosts[0]
	successor, err := claim("h2")
	check(t, err)
	wantError(t, c.refusal(c.config("h2")), overlay.ErrDuplicateName, successor.Addr())
	c.settled([]*host{hosts[0], successor}, 1)
	if got := hosts[0].Members()[1].Addr; got != successor.Addr() {
		t.Fatalf("h2 is at %s", got)
	}
}

func TestAFolderServesOnlyItsOwner(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	h := c.start("h1")
	c.propose(h, "mine")
	_, err := c.try(c.config("h1"))
	wantError(t, err, overlay.ErrFolderInUse, c.dir("h1"))
	check(t, h.Close())
	before := contents(t, c.dir("h1"))

	config := c.config("h1")
	config.Name = "h2"
	_, err = c.try(config)
	wantError(t, err, nil, `belongs to host "h1"`)
	config = c.config("h1")
	config.Token = overlay.NewToken()
	_, err = c.try(config)
	wantError(t, err, overlay.ErrWrongToken, "another cluster")
	if !maps.Equal(before, contents(t, c.dir("h1"))) {
		t.Fatal("a refused start changed the folder")
	}
	c.agree([]*host{c.start("h1")}, "mine")
}

func TestClustersWithOneTokenStayApart(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	ours := c.form(2)
	c.propose(ours[0], "ours")
	theirs := c.start("other")
	c.propose(theirs, "theirs")
	c.stop(ours[1])
	err := c.refusal(c.config("h2", theirs.Addr()))
	wantError(t, err, overlay.ErrOtherCluster, c.dir("h2"))

	// Their host takes the address at which our leader keeps trying h2.
	check(t, theirs.Close())
	config := c.config("other")
	check(t, config.Conn.Close())
	eventually(t, "the port is free", func() bool {
		config.Conn, err = c.network.Listen(ours[0].Members()[1].Addr)
		return err == nil
	})
	theirs = c.run(config)
	eventually(t, "their host refuses ours", func() bool {
		_, err := ours[0].Open(c.ctx, "h2", overlay.Data, "echo")
		return err != nil && strings.Contains(err.Error(), "another cluster")
	})
	c.propose(ours[0], "still ours")
	c.agree(ours[:1], "ours", "still ours")
	c.agree([]*host{theirs}, "theirs")
	if names := theirs.names(anyone); !slices.Equal(names, []string{"other"}) {
		t.Fatalf("their members: %v", names)
	}
}

func TestDamageIsReportedAndNotMadeWorse(t *testing.T) {
	t.Parallel()
	replace := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) }
	}
	missing := func([]byte) []byte { return nil }
	page := os.Getpagesize()
	cases := []struct {
		name, file string
		spoil      func([]byte) []byte
		want       error
	}{
		{"a changed entry", "log.db", replace("precious", "precIous"), overlay.ErrDamaged},
		{"noise", "log.db", func(data []byte) []byte { return noise(len(data)) }, overlay.ErrDamaged},
		{"bad pages", "log.db", func(data []byte) []byte { return append(data[:2*page], noise(len(data)-2*page)...) }, overlay.ErrDamaged},
		{"cut short", "log.db", func(data []byte) []byte { return data[:2*page] }, overlay.ErrDamaged},
		{"emptied", "log.db", func([]byte) []byte { return []byte{} }, overlay.ErrDamaged},
		{"no log", "log.db", missing, overlay.ErrDamaged},
		{"no identity", "identity.json", missing, overlay.ErrDamaged},
		{"a changed identity", "identity.json", replace(`"id": "`, `"id": "X`), overlay.ErrDamaged},
		{"a later format", "identity.json", replace(`"format": 2`, `"format": 3`), overlay.ErrVersion},
		{"a changed snapshot", "state.bin", replace("early", "Early"), overlay.ErrDamaged},
		{"no snapshot", "meta.json", missing, overlay.ErrDamaged},
	}
	for _, each := range cases {
		t.Run(each.name, func(t *testing.T) {
			c := onDisk(t)
			h := c.start("h1")
			c.propose(h, "early")
			check(t, h.Close())
			check(t, overlay.Recover(c.dir("h1"))) // for the snapshot that it leaves
			h = c.start("h1")
			c.propose(h, "precious")
			check(t, h.Close())
			for path, content := range contents(t, c.dir("h1")) {
				if filepath.Base(path) != each.file {
					continue
				}
				check(t, os.Remove(path))
				if spoilt := each.spoil([]byte(content)); spoilt != nil {
					check(t, os.WriteFile(path, spoilt, 0o600))
				}
			}
			before := contents(t, c.dir("h1"))
			_, err := c.try(c.config("h1"))
			wantError(t, err, each.want, c.dir("h1"))
			if !maps.Equal(before, contents(t, c.dir("h1"))) {
				t.Fatal("the failed start changed the folder")
			}
		})
	}
}
