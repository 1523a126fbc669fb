package host_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
)

func TestAFileThatNeverEndsHoldsUpNoLaterSource(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	history := strings.Repeat("history\n", 20_000)
	for name, text := range map[string]string{"history.log": history, "a.log": "a\n", "b.log": "b\n", "c.log": "c\n"} {
		c.append(name, text)
	}
	c.deploy("h1", "{name: app, source: [{file: history.log}, {file: a.log, follow: true}, {file: b.log, follow: true}, {file: c.log}], sink: {file: out}}")
	c.await("h1", "app", "every source's records", func(a status.App) bool { return a.Written == 20_003 })
	if rest, first := strings.CutPrefix(c.read("out"), history); !first || len(rest) != len("a\nb\nc\n") {
		t.Errorf("the file listed first did not come first, or %.40q came after it", rest)
	}
}
