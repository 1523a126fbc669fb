package files

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/connector"
)

func TestSinkGoesBackToItsMark(t *testing.T) {
	for name, want := range map[string]string{"out.jsonl": "{\"a\":1}\n{\"a\":3}\n", "out.csv": "a\n1\n3\n", "out.csv.gz": "a\n1\n3\n"} {
		opts := SinkOptions{File: filepath.Join(t.TempDir(), "new", "folder", name)}
		s := startWriting(t, opts, connector.Env{}, nil)
		start := syncMark(t, s)
		send(t, s, `{"a":1}`)
		mark := syncMark(t, s)
		send(t, s, `{"a":2}`)
		must(t, s.Close())

		s = startWriting(t, opts, connector.Env{}, mark)
		send(t, s, `{"a":3}`)
		wantFile(t, opts.File, want)
		must(t, s.Close(), startWriting(t, opts, connector.Env{}, start).Close())
		wantFile(t, opts.File, "")
	}
}

func TestSinkRefusesAnotherFile(t *testing.T) {
	dir := t.TempDir()
	opts := SinkOptions{File: put(t, dir, "out", "stale\n")}
	s := startWriting(t, opts, connector.Env{}, nil)
	send(t, s, "one")
	mark := syncMark(t, s)
	_, err := opts.Open(t.Context(), connector.Env{}, nil)
	wantError(t, err, "another sink")
	wantFile(t, opts.File, "one\n")
	must(t, s.Close())

	finite := connector.Env{Feed: connector.Feed{Finite: true}}
	for _, content := range []string{"", "on", "something else\n"} {
		_, err = SinkOptions{File: put(t, dir, "out", content)}.Open(t.Context(), finite, mark)
		wantError(t, err, "no longer starts with the 4 bytes")
		wantFile(t, opts.File, content)
	}
	_, err = SinkOptions{File: dir}.Open(t.Context(), connector.Env{}, nil)
	wantError(t, err, "is a folder")
}

func TestAppend(t *testing.T) {
	dir := t.TempDir()
	for name, c := range map[string][2]string{
		"out":        {"old", "old\n{\"a\":1,\"=b\":2}\n"},
		"out.csv":    {"\"'=b\",a\n4,3\n", "\"'=b\",a\n4,3\n2,1\n"},
		"out.tsv.gz": {zip(t, "a\t=b\n"), "a\t=b\n1\t2\n"},
	} {
		opts := SinkOptions{File: put(t, dir, name, c[0]), Append: true}
		s := startWriting(t, opts, connector.Env{}, nil)
		start := syncMark(t, s)
		send(t, s, `{"a":9}`)
		must(t, s.Close())
		wantList(t, send(t, startWriting(t, opts, connector.Env{}, start), `{"a":1,"=b":2}`))
		wantFile(t, opts.File, c[1])
	}
	_, err := SinkOptions{File: put(t, dir, "x.csv", "a\n"), Append: true, Columns: []string{"b"}}.Open(t.Context(), connector.Env{}, nil)
	wantError(t, err, "its header is")
	_, err = SinkOptions{File: put(t, dir, "x.gz", "plain\n"), Append: true}.Open(t.Context(), connector.Env{}, nil)
	wantError(t, err, "gzip")
}

func TestOneRecordIsOneLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	s := startWriting(t, SinkOptions{File: path}, connector.Env{}, nil)
	wantList(t, send(t, s, "a\nb", "{\n \"a\": \"b c\"\n}\n", "ended\n", "", "text"), "a\nb")
	wantFile(t, path, "{\"a\":\"b c\"}\nended\n\ntext\n")
	must(t, s.Close())
	wantList(t, send(t, startWriting(t, SinkOptions{File: path, Format: "jsonl"}, connector.Env{}, nil), "1", "text"), "text")
}

func TestCSVSink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	s := startWriting(t, SinkOptions{File: path}, connector.Env{}, nil)
	misfits := []string{`{"a":1,"c":2}`, `{"a":1,"a":2}`, `[1]`, `text`}
	wantList(t, send(t, s, `{}`, `{"a":-1.50,"@b":"-2"}`), `{}`)
	wantList(t, send(t, s, misfits...), misfits...)
	wantList(t, send(t, s, `{"@b":"=1+1","a":" +A1"}`, `{"a":"-1+cmd","@b":"\t=x"}`, `{"a":"x;=1","@b":"＝1"}`,
		`{"a":"say \"é\"\n","@b":null}`, `{"\u0061":{"k": [1, true]}}`))
	wantFile(t, path, `a,"'@b"
-1.50,-2
"' +A1","'=1+1"
"'-1+cmd","'	=x"
"x;=1","'＝1"
"say ""é""
",
"{""k"":[1,true]}",
`)
	must(t, s.Close(), startWriting(t, SinkOptions{File: path, Columns: []string{"x", "y"}, Delimiter: ";"}, connector.Env{}, nil).Close())
	wantFile(t, path, "x;y\n")
}

func TestCSVSinkIsReadBack(t *testing.T) {
	records := []string{`{"n":1.50,"s":"a,\"b\"\r\n c ","zip":"08123"}`, `{"n":null,"s":" é ","zip":"x"}`}
	path := filepath.Join(t.TempDir(), "out.tsv.gz")
	send(t, startWriting(t, SinkOptions{File: path}, connector.Env{}, nil), records...)
	wantList(t, startReading(t, SourceOptions{File: path}, connector.Env{}, nil).rest(), records...)
}

func TestOnlyWhatCouldRunIsGuarded(t *testing.T) {
	for cell, guarded := range map[string]bool{
		"=1+1": true, "-2+3": true, "+A1": true, "@SUM(A1)": true, " =x": true, "-cmd|' /C calc'!A0": true, "＝1": true, "'=x": true,
		"+15550100123": false, "+1 (555) 010-0123": false, "-": false, "--": false, "-1,5": false, "-5%": false, "-1e5": false, "@": false, "'tis": false, "\tx": false,
	} {
		for _, guard := range []*bool{nil, new(false)} {
			var out strings.Builder
			send(t, startWriting(t, SinkOptions{File: "-", Format: "csv", Guard: guard}, stdout(&out), nil), fmt.Sprintf(`{"a":%q}`, cell))
			if strings.Contains(out.String(), `"'`+cell) != (guarded && guard == nil) {
				t.Errorf("%q with guard %v is written as %q", cell, guard, out.String())
			}
		}
	}
}

func TestRandomTablesAreReadBack(t *testing.T) {
	t.Parallel()
	values := strings.Fields(`null null null 1 -2.50 "a" "b" "c|d" "Total" "=1+1" "'=1" "''@x" "'" "-" "+15550100123" "08" "x,y" "x;y" "\"" "l\nm" "\tx" "é" "#x"`)
	random, dir := rand.New(rand.NewPCG(3, 4)), t.TempDir()
	for range 300 {
		names := [][]string{{"a"}, {"a", "b"}, {"a", "b", "=c"}, {"c|d"}}[random.IntN(4)]
		var records []string
		for range 1 + random.IntN(5) {
			var members []string
			for _, name := range names {
				members = append(members, fmt.Sprintf("%q:%s", name, values[random.IntN(len(values))]))
			}
			records = append(records, "{"+strings.Join(members, ",")+"}")
		}
		if strings.HasPrefix(records[0], `{"a":null,`) || strings.HasPrefix(records[0], `{"a":"-",`) {
			records = records[:min(len(records), 2)] // or words with no label, above rows of numbers, are set aside as units
		}
		var out strings.Builder
		send(t, startWriting(t, SinkOptions{File: "-", Format: "csv"}, stdout(&out), nil), records...)
		if got := startReading(t, SourceOptions{File: put(t, dir, "out.csv", out.String())}, connector.Env{}, nil).rest(); !slices.Equal(got, records) {
			t.Fatalf("%q is read back as %s, not %s", out.String(), got, records)
		}
	}
}

func TestColumnsPickAndKeepPartialRows(t *testing.T) {
	const whole, partial = `{"id":1,"msg":"ok","err":null}`, `{"id":2,"msg":"bad","partial":true}`
	for want, c := range map[string]struct {
		columns []string
		env     connector.Env
	}{
		"msg,id\nok,1\nbad,2\n":                     {columns: []string{"msg", "id"}},
		"id,partial\n1,\n2,true\n":                  {[]string{"id"}, connector.Env{Partial: true}},
		"id,msg,err,partial\n1,ok,,\n2,bad,,true\n": {env: connector.Env{Partial: true}},
		"id,msg,err\n1,ok,\n2,bad,\n":               {env: connector.Env{Feed: connector.Feed{Finite: true}}},
	} {
		var out strings.Builder
		c.env.Outputs = stdout(&out).Outputs
		wantList(t, send(t, startWriting(t, SinkOptions{File: "-", Format: "csv", Columns: c.columns}, c.env, nil), whole, partial))
		if out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
	var log strings.Builder
	opts := SinkOptions{File: put(t, t.TempDir(), "out.csv", "\ufeff\"id\",mgs\n"), Append: true, Columns: []string{"id", "mgs"}}
	env := connector.Env{Partial: true, Log: slog.New(slog.NewTextHandler(&log, nil))}
	wantList(t, send(t, startWriting(t, opts, env, nil), whole, partial), partial)
	if !strings.Contains(log.String(), `did you mean \"msg\"`) {
		t.Error(log.String())
	}
}

func stdout(out io.Writer) connector.Env {
	return connector.Env{Outputs: map[string]io.Writer{"-": out}}
}

func TestStreamGetsWholeLines(t *testing.T) {
	var writes []string
	s := startWriting(t, SinkOptions{File: "-"}, stdout(writerFunc(func(p []byte) (int, error) {
		writes = append(writes, string(p))
		return len(p), nil
	})), nil)
	long := strings.Repeat("x", sinkBytes)
	send(t, s, "a", long, "b")
	wantList(t, writes, "a\n"+long+"\n", "b\n")
}

func TestStuckStreamCanBeLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := startWriting(t, SinkOptions{File: "-"}, stdout(writerFunc(func(p []byte) (int, error) {
		cancel()
		<-t.Context().Done()
		return len(p), nil
	})), nil)
	_, err := s.Write(ctx, pack("a"))
	must(t, err)
	wantError(t, s.Flush(ctx), "writing to stdout: context canceled")
}
