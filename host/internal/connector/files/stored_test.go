package files

import (
	"fmt"
	"testing"

	"github.com/weir/weir/host/internal/connector"
)

// These marks are in users' checkpoints, so they may never change.
const (
	sourceMark1 = `{"version":1,"file":%q,"state":{"offset":19,"sum":2272567430,"lines":3,"format":"csv",` +
		`"any_end":true,"delimiter":59,"columns":["name","v"],"comma":true}}`
	sinkMark1 = `{"version":1,"size":8,"sum":177670011,"columns":["a","b"]}`
)

func TestMarksOfVersion1AreResumedFrom(t *testing.T) {
	dir := t.TempDir()
	in := put(t, dir, "in.csv", "Title\nname;v\nA;1,5\nB;2,5\n")
	r := startReading(t, SourceOptions{File: in}, connector.Env{}, fmt.Appendf(nil, sourceMark1, in))
	wantList(t, r.rest(), `{"name":"B","v":2.5}`)

	out := put(t, dir, "out.csv", "a,b\n1,2\npast,the mark\n")
	send(t, startWriting(t, SinkOptions{File: out}, connector.Env{}, connector.Mark(sinkMark1)), `{"b":4,"a":3}`)
	wantFile(t, out, "a,b\n1,2\n3,4\n")
}
