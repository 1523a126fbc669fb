//go:build !race

package kit_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/kit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func need(t *testing.T, tool string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
}

func TestExamplesOfSideDataAndCommands(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ example, tool, want string }{
		{"side-data", "go", `{"port":"Bergen","seen":{"ship":101,"lat":59.8,"lon":4.1,"name":"Petrel","kind":"ferry"}}
{"port":"Rotterdam","seen":{"ship":102,"lat":52.3,"lon":3.5,"name":"Anna Maria","kind":"tanker"}}
{"port":"Hamburg","seen":{"ship":103,"lat":54.0,"lon":8.2}}
`},
		{"command", "clang", `{"code":"A261","names":2}
{"code":"P236","names":1}
{"code":"R163","names":3}
{"code":"T522","names":1}
`},
	} {
		t.Run(c.example, func(t *testing.T) {
			t.Parallel()
			need(t, c.tool)
			app, err := host.LoadApplication(filepath.Join("../../examples", c.example, "app.yaml"))
			must(t, err)
			_, err = app.Check(t.Context())
			must(t, err)

			stdout, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
			must(t, err)
			defer stdout.Close()
			cluster, err := host.StartLocal(t.Context(), 2, func(_ int, config *host.Config) { config.Outputs = map[string]io.Writer{"-": stdout} })
			must(t, err)
			defer cluster.Close()
			_, err = cluster.Deploy(t.Context(), app, host.DeployOptions{})
			must(t, err)
			must(t, cluster.Wait(t.Context(), app.Name()))
			if got, _ := os.ReadFile(stdout.Name()); string(got) != c.want {
				t.Errorf("it printed\n%s", got)
			}
		})
	}
}

func TestLookup(t *testing.T) {
	t.Parallel()
	var large strings.Builder // with more rows than are cached
	for n := range 10_000 {
		fmt.Fprintf(&large, "{\"k\":%d,\"v\":%d}\n", n, -n)
	}
	for _, c := range []struct{ file, table, config, input, want, problem string }{
		{"saved.csv", "\ufeffK;v\r\na;1,5\r\nb;2,5\r\n", `{"by":"k"}`, `{"k":"b"} {"k":"c"} {} {"v":0,"k":"a"}`, `{"k":"b","v":2.5} {"k":"c"} {} {"v":1.5,"k":"a"}`, ""},
		{"zips.csv", "k,v\n02134,a\n10001,b\n", `{"by":"k","unmatched":"drop"}`, `{"k":"02134"} {"k":"10001"} {"k":1.0001e4} {"k":2134}`,
			`{"k":"02134","v":"a"} {"k":"10001","v":"b"} {"k":1.0001e4,"v":"b"}`, ""},
		{"typed.json", `[{"k":1,"v":[1, 2]}, {"k":"1","w":true}, {"k":null}, {"k":null,"v":1}]`, `{"by":"k"}`, `{"k":1} {"k":"1"} {"k":null}`,
			`{"k":1,"v":[1,2],"w":null} {"k":"1","v":null,"w":true} {"k":null}`, ""},
		{"pairs.csv", "x,y,v\na,1,p\na,2,q\na,2,q\n", `{"by":["lower(a)","b.c"],"column":["x","y"]}`, `{"a":"A","b":{"c":2}}`, `{"a":"A","b":{"c":2},"v":"q"}`, ""},
		{"large.jsonl", large.String(), `{"by":"k"}`, `{"k":9999} {"k":7} {"k":10000}`, `{"k":9999,"v":-9999} {"k":7,"v":-7} {"k":10000}`, ""},
		{"empty.jsonl", "", `{"by":"k"}`, `{"k":1}`, `{"k":1}`, ""},
		{"twice.csv", "k,v\na,1\nb,2\na,3\n", `{"by":"k"}`, "{}", "", `lines 2 and 4 of the table differ, but both have k "a"`},
		{"other.csv", "station,v\na,1\n", `{"by":"statoin"}`, "{}", "", `did you mean "station"`},
		{"broken.jsonl", "{\"k\":1}\n{oops}\n{\"k\":2}\n", `{"by":"k"}`, "{}", "", "broken.jsonl line 2"},
		{"plain.jsonl", "1\n2\n", `{"by":"k"}`, "{}", "", "line 1 of the table is not a row"},
	} {
		lines := strings.NewReplacer("} {", "}\n{").Replace
		service := kit.Service{Name: "lookup", Config: []byte(c.config), Files: map[string]string{"table": write(t, c.file, c.table)}}
		var output strings.Builder
		_, err := kit.Test(t.Context(), service, kit.Input{File: write(t, "in.jsonl", lines(c.input))}, kit.TestOptions{Output: &output})
		if (err != nil) != (c.problem != "") || !strings.Contains(fmt.Sprint(err), c.problem) || strings.TrimSpace(output.String()) != lines(c.want) {
			t.Errorf("%s gave %v and\n%s", c.file, err, &output)
		}
	}
}

func TestAPlainGoProgramBuildsAsACommand(t *testing.T) {
	t.Parallel()
	source := write(t, "main.go", `package main
import ("io"; "os")
func main() {
	prefix, _ := os.ReadFile(os.Args[1])
	record, _ := io.ReadAll(os.Stdin)
	if len(record) > 7 { panic("too long") }
	os.Stdout.Write(append(prefix, record...))
}`)
	module, err := kit.Build(t.Context(), filepath.Dir(source), os.Stderr)
	must(t, err)
	service := kit.Service{Name: write(t, "plain.wasm", string(module.Wasm)), Args: []string{"/p"}, Files: map[string]string{"p": write(t, "p", ">")}}
	output, notes, _ := run(t, service, numbers(t, 10), 0)
	if !strings.HasSuffix(output, `>{"n":9}`+"\n") || !strings.Contains(notes, "line 10: exited with status 2: panic: too long") {
		t.Errorf("it printed\n%s\nand said\n%s", output, notes)
	}
}
