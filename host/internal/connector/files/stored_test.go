package files

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

// These marks are in users' checkpoints, so they may never change.
const (
	storedSource1 = `{"version":1,"file":%q,"state":{"offset":19,"sum":2272567430,"lines":3,"format":"csv",` +
		`"any_end":true,"delimiter":59,"columns":["name","v"],"comma":true}}`
	storedSink1 = `{"version":1,"size":8,"sum":177670011,"columns":["a","b"]}`
)

func TestMarksOfVersion1AreResumedFrom(t *testing.T) {
	dir := t.TempDir()
	in := put(t, dir, "in.csv", "Title\nname;v\nA;1,5\nB;2,5\n")
	r := startReading(t, SourceOptions{File: in}, connector.Env{}, fmt.Appendf(nil, storedSource1, in))
	wantList(t, r.rest(), `{"name":"B","v":2.5}`)

	out := put(t, dir, "out.csv", "a,b\n1,2\npast,the mark\n")
	send(t, startWriting(t, SinkOptions{File: out}, connector.Env{}, connector.Mark(storedSink1)), `{"b":4,"a":3}`)
	wantFile(t, out, "a,b\n1,2\n3,4\n")
}

func TestAFollowedMarkOfVersion1IsFoundAmongRotatedFiles(t *testing.T) {
	dir := t.TempDir()
	for i, content := range []string{"name;v\nhistory;0\n", zip(t, "Title\nname;v\nA;1,5\nB;2,5\n"), "name;v\nC;3,5\n"} {
		at := time.Now().Add(time.Duration(i-5) * time.Hour)
		must(t, os.Chtimes(put(t, dir, []string{"in.csv.3", "in.csv.2.gz", "in.csv.1"}[i], content), at, at))
	}
	in := put(t, dir, "in.csv", "D;4,5\n")
	r := startReading(t, SourceOptions{File: in, Follow: true}, connector.Env{}, fmt.Appendf(nil, storedSource1, in))
	r.expect(`{"name":"B","v":2.5}`, `{"name":"C","v":3.5}`, `{"name":"D","v":4.5}`)
}
