package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/tools/internal/weirtest"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestArchivesKeepNamesModesAndDates(t *testing.T) {
	date, files := time.Date(2026, 1, 2, 3, 4, 6, 0, time.UTC), []file{{"weir", 0o755, []byte("program")}}
	check := func(name string, info fs.FileInfo, content io.Reader) {
		t.Helper()
		if data := must(io.ReadAll(content))(t); name != "top/weir" || info.Mode() != 0o755 || !info.ModTime().Equal(date) || string(data) != "program" {
			t.Errorf("%s is %v, of %v, and holds %q", name, info.Mode(), info.ModTime(), data)
		}
	}
	tarred := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(packTar("top", date, files))(t))))(t))
	header := must(tarred.Next())(t)
	check(header.Name, header.FileInfo(), tarred)

	zipped := must(packZip("top", date, files))(t)
	entry := must(zip.NewReader(bytes.NewReader(zipped), int64(len(zipped))))(t).File[0]
	check(entry.Name, entry.FileInfo(), must(entry.Open())(t))
}

func TestChecksumsCoverTheArchivesOfOneVersion(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"weir_v1_linux_amd64.tar.gz", "weir_v0_linux_amd64.tar.gz"} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte("abc"), 0o600))(t)
	}
	must(0, writeChecksums(dir, "weir_v1_"))(t)
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  weir_v1_linux_amd64.tar.gz\n"
	if got := must(os.ReadFile(filepath.Join(dir, "SHA256SUMS")))(t); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTargets(t *testing.T) {
	if got := must(parseTargets(""))(t); len(got) != 6 {
		t.Errorf("by default: %v", got)
	}
	if got := must(parseTargets("linux/arm64, windows/amd64"))(t); !slices.Equal(got, []string{"linux/arm64", "windows/amd64"}) {
		t.Errorf("got %v", got)
	}
	if _, err := parseTargets("linux"); err == nil || !strings.Contains(err.Error(), "linux/amd64") {
		t.Errorf("an unknown target gives %v", err)
	}
}

func TestEveryLinkedWorkHasItsLicence(t *testing.T) {
	text := string(must(release{root: weirtest.Root(t)}.notices(nil))(t))
	for _, want := range []string{"======== uPlot\n\nThe MIT License", "======== Go\n", "======== github.com/hashicorp/raft v"} {
		if !strings.Contains(text, want) {
			t.Errorf("the notices lack %q", want)
		}
	}
	if strings.Contains(text, "chromedp") {
		t.Error("the notices name a module that only tests use")
	}
}
