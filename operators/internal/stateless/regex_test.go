package stateless

import (
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
)

func TestGroupsBecomeFields(t *testing.T) {
	const pattern = `"pattern":"^(?P<path>\\S+) (\\w+) (?<code>\\S*)(?: (?P<note>.*))?$"`
	lines := []string{`/a"b GET 200`, "/\xff PUT 08123 12345678901234567890", "no", "/ GET  1 "}
	result := run(t, Regex, "{"+pattern+"}", lines...)
	optest.Equal(t, result.Records,
		`{"path":"/a\"b","code":200,"note":null}`,
		`{"path":"/`+"\ufffd"+`","code":"08123","note":12345678901234567890}`,
		`{"path":"/","code":"","note":"1 "}`)
	if len(result.Rejected) != 1 || result.Rejected[0].Record != "no" {
		t.Errorf("rejected %v", result.Rejected)
	}

	result = run(t, Regex, "{"+pattern+`,"text":"code","unmatched":"drop"}`, lines[0], lines[2])
	if optest.Equal(t, result.Records, `{"path":"/a\"b","code":"200","note":null}`); len(result.Rejected) != 0 {
		t.Errorf("rejected %v", result.Rejected)
	}
}

func TestAlternativesMayShareAName(t *testing.T) {
	optest.Equal(t, run(t, Regex, `{"pattern":"a(?P<n>\\d)|b(?P<n>\\d)"}`, "a1", "b2").Records, `{"n":1}`, `{"n":2}`)
}

func TestBadRegexConfigs(t *testing.T) {
	optest.Refuses(t, expr.Operator(Regex), map[string]string{
		`{}`:                    `"pattern" is required`,
		`{"pattern":"(?P<a>x"}`: "missing closing )",
		`{"pattern":"(x)"}`:     "no named group",
		`{"pattern":"(?P<zip>x)","text":["zap"]}`: `did you mean "zip"?`,
		`{"pattern":"(?P<a>x)","unmatched":"no"}`: "must be reject or drop",
	})
}

func TestAFieldIsMatched(t *testing.T) {
	result := run(t, Regex, `{"field":"log.line","pattern":"^\"?(?P<code>\\d+)\\s*(?P<rest>.*)"}`,
		`{"log":{"line":"\"404\tgone\""},"rest":0,"k":1}`, `{"log":{"line":200}}`, `{"log":{"line":"no"}}`, `{}`, `404`)
	optest.Equal(t, result.Records, `{"log":{"line":"\"404\tgone\""},"rest":"gone\"","k":1,"code":404}`, `{"log":{"line":200},"code":200,"rest":""}`)
	if len(result.Rejected) != 3 {
		t.Errorf("rejected %v", result.Rejected)
	}
}
