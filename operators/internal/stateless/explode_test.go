package stateless

import (
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
)

func TestExplode(t *testing.T) {
	result := run(t, Explode, `{"field":"a.items","as":"item"}`,
		`{"k":1,"a":{"items":[1, {"x": [2]},null],"n":3}}`, `{"a":{"items":[]}}`, `{}`, `{"a":{"items":"1,2"}}`, `{"item":0,"a.items":["x"],"z":1}`)
	optest.Equal(t, result.Records,
		`{"k":1,"a":{"n":3},"item":1}`, `{"k":1,"a":{"n":3},"item":{"x":[2]}}`, `{"k":1,"a":{"n":3},"item":null}`, `{"item":"x","z":1}`)
	if len(result.Rejected) != 1 || result.Rejected[0].Reason != `a.items holds "1,2", which is not an array` {
		t.Errorf("rejected %v", result.Rejected)
	}
	optest.Equal(t, run(t, Explode, `{"field":"tags"}`, `{"tags":["a","b"],"k":1}`).Records, `{"tags":"a","k":1}`, `{"tags":"b","k":1}`)
	optest.Refuses(t, expr.Operator(Explode), map[string]string{`{}`: `"field" is required`, `{"field":"a..b"}`: "is not a field"})
}

func TestExplodeALongArray(t *testing.T) {
	const n = 200_000
	got := run(t, Explode, `{"field":"a","as":"v"}`, `{"a":[`+strings.Repeat("12,", n)+`13],"k":1}`).Records
	if len(got) != n+1 || got[n] != `{"k":1,"v":13}` {
		t.Errorf("got %d records", len(got))
	}
}
