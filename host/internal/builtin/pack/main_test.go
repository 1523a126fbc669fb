package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
)

func TestTheArchiveHoldsTheVersionsInGoMod(t *testing.T) {
	want, err := gather()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader("../libraries.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	for name, data := range want {
		if got, _ := fs.ReadFile(archive, name); !bytes.Equal(got, data) {
			t.Errorf(`%s is out of date: run "go run ./pack" in host/internal/builtin`, name)
		}
	}
	if len(archive.File) != len(want) {
		t.Errorf("the archive has %d files, want %d", len(archive.File), len(want))
	}
}
