package admin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// as returns the lab as a new user sees it.
func (l *lab) as(name string, role status.Role) *lab {
	token, err := l.AddUser(l.t.Context(), name, role)
	l.must(err)
	user := *l
	user.Client, err = host.Dial(l.t.Context(), l.host.Addr(), token)
	l.must(err)
	l.t.Cleanup(func() { _ = user.Close() })
	return &user
}

func TestARefusalTellsAUserNothingOfWhatLiesBeyondTheAllowedFolders(t *testing.T) {
	t.Parallel()
	l, outside := newLab(t), t.TempDir()
	mia, in := l.as("mia", status.Deploy), func(name string) string { return filepath.Join(outside, name) }
	want[host.Applied](t, "started")(l.apply(fmt.Sprintf(`{name: other, source: {file: in.txt, follow: true}, sink: {file: %q}}`, in("taken")), host.DeployOptions{}))
	// They are read while those files are missing, as on another machine.
	var apps []*host.Application
	for _, text := range []string{
		`{source: {file: OUT/link}, sink: {file: OUT/real}}`,
		`{source: {file: OUT/none}, sink: {file: OUT/link}, rejected: OUT/real}`,
		`{source: {file: "OUT/**/*7*"}, sink: {folder: OUT/parts}}`,
		`{source: {file: OUT/none}, sink: {file: OUT/twin}}`,
	} {
		app, err := host.ParseApplication(filepath.Join(l.dir, "job.yaml"), []byte(strings.ReplaceAll(text, "OUT", filepath.ToSlash(outside))))
		l.must(err)
		apps = append(apps, app)
	}
	l.must(os.WriteFile(in("real"), nil, 0o600))
	l.must(os.Link(in("real"), in("link")))
	l.must(os.Link(in("taken"), in("twin")))
	l.must(os.Mkdir(in("parts"), 0o700))
	l.must(os.WriteFile(in("parts/part-20240701T100000000-000007.jsonl"), nil, 0o600))
	for _, app := range apps {
		want[host.Applied](t, "lets mia use no files")(mia.Apply(t.Context(), app, host.DeployOptions{}))
	}
}

func TestNoApplicationGivesAUserAnAdminsPowers(t *testing.T) {
	t.Parallel()
	allowed, plain := t.TempDir(), host.DeployOptions{}
	l := newLab(t, func(l *lab) { l.config.Allow = []string{allowed} })
	hers := fmt.Sprintf(`{source: {file: %q, follow: true}, sink: {file: %q}}`, filepath.Join(allowed, "*.log"), os.DevNull)
	want[host.Applied](t, "started")(l.as("mia", status.Deploy).apply(hers, plain))
	want[host.Applied](t, "job belongs to mia")(l.apply(job(""), host.DeployOptions{Restart: true}))
	want[host.Applied](t, "not allowed")(l.apply(job(""), host.DeployOptions{DiscardState: true}))
	l.must(l.Remove(t.Context(), "job", true))

	want[host.Applied](t, "started")(l.as("root", status.Admin).apply(job(""), plain))
	_, err := l.RemoveUser(t.Context(), "root")
	l.must(err)
	want[[]byte](t, "belongs to the admins")(l.as("root", status.Deploy).Get(t.Context(), "job", 0))
}

func TestADeploySaysWhatAListOfHostsDoesNotMove(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	other, err := host.Start(t.Context(), host.Config{Name: "b", Token: l.config.Token, Join: []string{l.host.Addr()}})
	l.must(err)
	defer other.Close()
	want[host.Applied](t, "stays on a despite its list of hosts, since its source", "out.txt lists no hosts, so it stays on a")(
		l.apply(`{source: [{file: in.txt, follow: true, host: [a, b]}, {http: "127.0.0.1:0"}], sink: {file: out.txt}}`, host.DeployOptions{}))
}
