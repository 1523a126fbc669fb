package host_test

import (
	"archive/zip"
	"errors"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

var storeAs = flag.String("store", "", "record a data folder in this new archive")

// counter follows each record with two digits: the records seen, as a global and as memory count them.
func counter() []byte {
	const cell, digits = 100, 0x2e2e3030
	count := w.Load(w.I32(cell), 0)
	return w.Operator{Stateful: true, OnRecord: w.Join(
		w.Store(w.I32(cell), 0, count, w.I32(0x100), w.Add),
		w.EmitValue(w.GetGlobal(w.Seen), count, w.Add, w.I32(digits), w.Add),
	)}.Bytes()
}

// Each archive is the folder of a host that crashed, as a release left it. None may ever be changed.
func TestTheDataFoldersOfEveryReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/stored/*.zip")
	if len(archives) == 0 {
		t.Fatal("no data folder is recorded")
	}
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			var out lockedBuffer
			c := newCluster(t, 0, func(config *host.Config) { config.Outputs = map[string]io.Writer{"out": &out} })
			c.must(err)
			defer archive.Close()
			c.must(os.CopyFS(c.dir, archive))
			c.token, err = overlay.ParseToken(c.read("token"))
			c.must(err)
			// The archive has the module's name, but not its bytes.
			c.must(os.WriteFile(c.glob("h1/blobs/*")[0], counter(), 0o600))

			c.start("h1")
			app := c.await("h1", "app", "the spooled record", func(a status.App) bool { return a.Read > 2 && a.Held == 0 })
			if out.String() != "c\n33..\n" || app.Read != 3 || app.Written != 6 {
				t.Errorf("the output is %q, and the status %+v", out.String(), app)
			}
			services, err := c.via("h1").Services(t.Context())
			c.must(err)
			records := map[string]int64{}
			for _, service := range services.Services {
				records[service.Name] = service.Records
			}
			if _, registered := records["late"]; !registered || records["counter"] < 3 {
				t.Errorf("the services have seen %v records", records)
			}
		})
	}
}

// stall is a writer that takes nothing more once it is given a line that starts with c.
type stall struct{ reached chan struct{} }

func (s stall) Write(p []byte) (int, error) {
	if p[0] == 'c' {
		close(s.reached)
		select {}
	}
	return len(p), nil
}

// The folder gets a catalog in a snapshot and in the log, a checkpoint after two records, and a third in the spool.
func TestRecordADataFolder(t *testing.T) {
	if *storeAs == "" {
		t.Skip("before a release that changes a stored format, run this with -store testdata/stored/N.zip")
	}
	out := stall{make(chan struct{})}
	c := newCluster(t, 1, func(config *host.Config) {
		config.Outputs, config.RejectedDir = map[string]io.Writer{"out": out}, "/rejected"
	})
	c.append("counter.wasm", string(counter()))
	_, err := c.via("h1").Register(t.Context(), "counter", c.path("counter.wasm"))
	c.must(err)
	app, err := host.ParseApplication("/app.yaml",
		[]byte("{source: {http: {listen: '127.0.0.1:0'}, format: lines}, stages: [{service: counter}], sink: {stream: out}}"))
	c.must(err)
	_, err = c.via("h1").Deploy(t.Context(), app, host.DeployOptions{})
	c.must(err)
	for len(c.glob("h1/snapshots/*[0-9]/state.bin")) == 0 {
		_, err = c.via("h1").Services(t.Context()) // Each call adds an entry to the log.
		c.must(err)
	}
	_, err = c.via("h1").Register(t.Context(), "late", c.path("counter.wasm"))
	c.must(err)

	post(c, "a\nb\n")
	c.await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == 2 })
	post(c, "c\n")
	<-out.reached
	c.crash("h1")
	c.append("token", c.token.Text())
	c.must(os.Remove(c.path("counter.wasm")))
	c.must(os.Truncate(c.glob("h1/blobs/*")[0], 0))
	c.must(writeArchive(*storeAs, os.DirFS(c.dir)))
}

func post(c *cluster, body string) {
	c.Helper()
	url := regexp.MustCompile(`http://[\d.:]+`)
	testwait.Until(c.T, "the source's address", func() bool { return url.MatchString(c.log.String()) })
	response, err := http.Post(url.FindString(c.log.String()), "text/plain", strings.NewReader(body))
	c.must(err)
	c.must(response.Body.Close())
	if response.StatusCode >= http.StatusMultipleChoices {
		c.Fatal(response.Status)
	}
}

func writeArchive(path string, files fs.FS) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	return errors.Join(archive.AddFS(files), archive.Close(), file.Close())
}
