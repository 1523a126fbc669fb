package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Fatalf("got the error %v, want one that says %q", err, says)
	}
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// put writes a file and its folders, and returns its path.
func put(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	return path
}

func grow(t *testing.T, path, content string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	_, err = file.WriteString(content)
	must(t, err, file.Close())
}

func zip(t *testing.T, text string) string {
	t.Helper()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, text)
	must(t, err, w.Close())
	return zipped.String()
}

// wantFile compares a file's content, unzipped if its name says so.
func wantFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if strings.HasSuffix(path, ".gz") {
		r, err := gzip.NewReader(bytes.NewReader(got))
		must(t, err)
		got, err = io.ReadAll(r)
		must(t, err)
	}
	if string(got) != want {
		t.Fatalf("%s holds %q, want %q", filepath.Base(path), got, want)
	}
}

// reading is a source with what has come of it besides records.
type reading struct {
	connector.Source
	t        *testing.T
	opts     SourceOptions
	env      connector.Env
	last     connector.Chunk
	rejected []string
	lost     int64
	inputs   []provenance.Input
	log      strings.Builder
}

func startReading(t *testing.T, opts SourceOptions, env connector.Env, from connector.Mark) *reading {
	t.Helper()
	r := &reading{t: t, opts: opts, env: env, last: connector.Chunk{Mark: from}}
	env.Log = slog.New(slog.NewTextHandler(&r.log, nil))
	var err error
	r.Source, err = opts.Open(t.Context(), env, from)
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

// take reads so many records, or fewer if the input ends.
func (r *reading) take(n int) []string {
	r.t.Helper()
	records, err := r.takeIn(r.t.Context(), n)
	if !errors.Is(err, io.EOF) {
		must(r.t, err)
	}
	return records
}

func (r *reading) takeIn(ctx context.Context, n int) (records []string, _ error) {
	for len(records) < n {
		var chunk connector.Chunk
		if err := r.Read(ctx, &chunk, n-len(records)); err != nil {
			return records, err
		}
		for _, record := range chunk.Records.All() {
			records = append(records, string(record))
		}
		for _, rejected := range chunk.Rejected {
			r.rejected = append(r.rejected, string(rejected.Bytes))
		}
		r.last = chunk
		r.lost += chunk.Lost
		if chunk.Inputs != nil {
			r.inputs = chunk.Inputs
		}
	}
	return records, nil
}

func (r *reading) rest() []string {
	r.t.Helper()
	return r.take(1 << 30)
}

func (r *reading) expect(want ...string) {
	r.t.Helper()
	wantList(r.t, r.take(len(want)), want...)
}

func pack(records ...string) (packed abi.Records) {
	for i, record := range records {
		packed = packed.Append(uint32(i), []byte(record))
	}
	return packed
}

func startWriting(t *testing.T, opts SinkOptions, env connector.Env, from connector.Mark) connector.Sink {
	t.Helper()
	s, err := opts.Open(t.Context(), env, from)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// send writes and flushes records, and returns those refused.
func send(t *testing.T, s connector.Sink, records ...string) (refused []string) {
	t.Helper()
	all, err := s.Write(t.Context(), pack(records...))
	must(t, err, s.Flush(t.Context()))
	for _, r := range all {
		if string(r.Bytes) != records[r.Origin] || r.Reason == "" {
			t.Fatalf("bad refusal %+v", r)
		}
		refused = append(refused, string(r.Bytes))
	}
	return refused
}

func syncMark(t *testing.T, s connector.Sink) connector.Mark {
	t.Helper()
	mark, err := s.Sync(t.Context())
	must(t, err)
	return mark
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
