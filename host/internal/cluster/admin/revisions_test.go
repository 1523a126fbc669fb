package admin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// lab is one host with a data folder. Its application is job, which follows in.txt.
type lab struct {
	*host.Client
	t      *testing.T
	dir    string
	config host.Config
	host   *host.Host
}

func newLab(t *testing.T, configure ...func(*lab)) *lab {
	t.Helper()
	l := &lab{t: t, dir: t.TempDir()}
	l.config = host.Config{Name: "a", Token: overlay.NewToken(), DataDir: filepath.Join(l.dir, "data")}
	for _, change := range configure {
		change(l)
	}
	l.start()
	t.Cleanup(func() { _ = l.host.Close() })
	l.add("in.txt", "")
	return l
}

func (l *lab) start() {
	var err error
	l.host, err = host.Start(l.t.Context(), l.config)
	l.must(err)
	l.Client = l.host.Client()
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) add(name, text string) string {
	path := filepath.Join(l.dir, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	l.must(err)
	defer file.Close()
	_, err = file.WriteString(text)
	l.must(err)
	return path
}

// module passes records on. Modules of different marks have different hashes.
func (l *lab) module(mark int32, stateful bool) string {
	wasm := wasmtest.Operator{Stateful: stateful, OnEnd: wasmtest.Store(wasmtest.I32(0), 0, wasmtest.I32(mark))}.Bytes()
	path := filepath.Join(l.dir, fmt.Sprintf("m%d.wasm", mark))
	l.must(os.WriteFile(path, wasm, 0o600))
	return path
}

func (l *lab) register(name string, mark int32, stateful bool) int {
	service, err := l.Register(l.t.Context(), name, l.module(mark, stateful))
	l.must(err)
	return service.Version
}

func (l *lab) apply(text string, options host.DeployOptions) (host.Applied, error) {
	app, err := host.ParseApplication(filepath.Join(l.dir, "job.yaml"), []byte(text))
	l.must(err)
	return l.Apply(l.t.Context(), app, options)
}

func job(stages string) string {
	return `{source: {file: in.txt, follow: true, format: lines}, stages: [` + stages + `], sink: {file: out.txt}}`
}

// want checks that the text of a result or of its error has each of the parts.
func want[T any](t *testing.T, parts ...string) func(T, error) {
	return func(result T, err error) {
		t.Helper()
		for _, part := range parts {
			if got := fmt.Sprintf("%+v, error %v", result, err); !strings.Contains(got, part) {
				t.Errorf("got %s, want %q in it", got, part)
			}
		}
	}
}

func (l *lab) await(what string, met func(status.App) bool) (app status.App) {
	l.t.Helper()
	testwait.Until(l.t, what, func() bool {
		report, _ := l.Status(l.t.Context())
		app, _ = report.App("job")
		return met(app)
	})
	return app
}

func TestANewVersionBlocksNoDeploy(t *testing.T) {
	t.Parallel()
	l, plain := newLab(t), host.DeployOptions{}
	l.register("clean", 1, false)
	l.register("count", 2, true)
	both := job(`{service: clean}, {service: count}`)
	want[host.Applied](t, "Outcome:started")(l.apply(both, plain))
	if a, b, c := l.register("clean", 3, false), l.register("count", 4, true), l.register("count", 4, true); a != 2 || b != 2 || c != 2 {
		t.Errorf("the versions are %d, %d and %d", a, b, c)
	}
	want[host.Applied](t, "Outcome:changed", `"clean@1" -> "clean@2"`, "keeps count at version 1")(l.apply(both, plain))
	want[host.Applied](t, "Outcome:unchanged", "keeps count at version 1")(l.apply(both, plain))
	want[host.Applied](t, "would discard state")(l.apply(job(`{service: clean}, {service: count@2}`), plain))
	want[host.Applied](t, "job.yaml:1: clean has no version 7; it has 1, 2")(l.apply(job(`{service: clean@7}, {service: count}`), plain))
	want[string](t, "count@1 is in use by job")("", l.Unregister(t.Context(), "count"))
	want[host.Applied](t, `"count@1" -> "count@2"`, "Notes:[]")(l.apply(both, host.DeployOptions{DiscardState: true}))

	l.must(l.Unregister(t.Context(), "clean@1"))
	versions, err := l.Versions(t.Context())
	if err != nil || len(versions) != 3 || fmt.Sprint(versions[0].Version, versions[0].Apps, versions[1].Apps, versions[2].Apps) != "2 [job] [] [job]" {
		t.Errorf("the versions are %+v (%v)", versions, err)
	}
	// The history still has the module of the version that is gone.
	_, applied, err := l.Rollback(t.Context(), "job", 1, host.DeployOptions{DiscardState: true})
	want[host.Applied](t, "Revision:4", "clean@sha256:", "error <nil>")(applied, err)
}

func TestGetAndRollbackNeedNoneOfTheFilesThatWereDeployed(t *testing.T) {
	t.Parallel()
	l, plain := newLab(t), host.DeployOptions{}
	lost := []string{l.module(1, true), l.module(2, false), l.add("side", "data"), l.add("empty", "")}
	const counting = `{module: m1.wasm, files: {a: side, b: empty}}`
	want[host.Applied](t, "started")(l.apply(job(counting+`, {module: m2.wasm}`), plain))
	_, _, err := l.Rollback(t.Context(), "job", 0, plain)
	want[string](t, "no earlier revision")("", err)
	want[host.Applied](t, "removes stage m2")(l.apply(job(counting), plain))
	for _, path := range lost {
		l.must(os.Remove(path))
	}
	l.must(l.host.Close())
	l.start()

	file, err := l.Get(t.Context(), "job", 0)
	l.must(err)
	want[host.Applied](t, "Outcome:unchanged")(l.apply(string(file), plain))
	back, applied, err := l.Rollback(t.Context(), "job", 0, plain)
	want[string](t, "1 {changed 3 [adds stage m2]")(fmt.Sprint(back, applied), err)
	want[[]byte](t, "no revision 9; those from 1 to 3")(l.Get(t.Context(), "job", 9))
	l.must(l.Remove(t.Context(), "job", false))
	want[host.Applied](t, "started Revision:1")(l.apply(string(file), plain))
}

func TestAPauseLastsOverChangesAndRestarts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.module(1, true)
	want[host.Applied](t, "started")(l.apply(job(`{module: m1.wasm}`), host.DeployOptions{}))
	l.add("in.txt", "1\n")
	l.await("the first line", func(a status.App) bool { return a.Written == 1 })
	l.must(l.Pause(t.Context(), "job"))
	l.add("in.txt", "2\n")
	l.await("the read that was under way", func(a status.App) bool { return a.Held == 1 })
	want[host.Applied](t, "changed", "it is paused")(l.apply(job(`{module: m1.wasm, timeout: 5s}`), host.DeployOptions{}))
	l.must(l.host.Shutdown(t.Context()))
	l.start()
	if app := l.await("the start", func(a status.App) bool { return a.Read > 0 && !a.Starting }); app.Written != 1 || app.Health != status.Paused {
		t.Errorf("paused, it is %+v", app)
	}
	l.must(l.Resume(t.Context(), "job"))
	l.await("the second line", func(a status.App) bool { return a.Written == 2 && !a.Paused })
	l.must(l.Pause(t.Context(), "job"))
	l.must(l.Remove(t.Context(), "job", false))
	if out, _ := os.ReadFile(filepath.Join(l.dir, "out.txt")); string(out) != "1\n2\n" {
		t.Errorf("it wrote %q", out)
	}
}
