package files

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	reader "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/abi"
)

func TestACrashBetweenConvertingAndPublishingChangesNothing(t *testing.T) {
	o := FolderSink{FolderOptions{Folder: t.TempDir(), Roll: Roll{Every: strict.Duration(time.Hour)}}, SinkOptions{Format: parquet}}
	env := connector.Env{Recovers: true, Feed: connector.Feed{Lasting: true}}
	f := openFolder(t, o, env, nil)
	send(t, f, `{"n":1.5}`)
	mark := syncMark(t, f)
	staged, err := f.list()
	must(t, err, f.convertStaged(staged), f.Close())

	f = openFolder(t, o, env, mark)
	send(t, f, `{"n":2}`)
	finish(t, f)
	type row struct {
		N float64 `parquet:"n,optional"`
	}
	paths, _ := filepath.Glob(filepath.Join(o.Folder, "*"))
	var got []row
	for _, path := range paths {
		rows, err := reader.ReadFile[row](path)
		must(t, err)
		got = append(got, rows...)
	}
	if len(got) != 2 || got[0].N != 1.5 || got[1].N != 2 {
		t.Errorf("%v hold %v", paths, got)
	}
}

func TestAParquetFileGetsOnlyUTF8(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.parquet")
	s := startWriting(t, SinkOptions{File: path}, connector.Env{Feed: connector.Feed{Finite: true}}, nil)
	var records abi.Records
	for i, text := range []string{"\xe9", "é", "e", "\xe9", "e"} {
		records = records.Append(uint32(i), []byte(`{"s":"caf`+text+`"}`))
	}
	refused, err := s.Write(t.Context(), records)
	must(t, err)
	if len(refused) != 2 || refused[0].Origin != 0 || refused[1].Origin != 3 {
		t.Errorf("it set aside %v", refused)
	}
}

func TestTheRowsOfAParquetFileMayNotBeTakenAway(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.parquet")
	s := startWriting(t, SinkOptions{File: path}, connector.Env{Feed: connector.Feed{Finite: true}}, nil)
	send(t, s, `{"n":1}`)
	must(t, os.Remove(path+rowsSuffix))
	_, err := s.Sync(t.Context())
	wantError(t, err, "was taken away")
}
