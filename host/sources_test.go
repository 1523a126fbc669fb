package host_test

import (
	"io"
	"strings"
	"testing"

	"github.com/weir/weir/host"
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

func TestAPipeWithATitleIsATableUnlessTextIsOfUse(t *testing.T) {
	t.Parallel()
	const input = "Air quality\n\nk,v\na,1\nb,2\n"
	apps := map[string]struct{ stages, file, want string }{
		"filtered":  {"{service: filter, config: {where: v > 1}}", "filtered", `{"k":"b","v":2}` + "\n"},
		"converted": {"", "converted.tsv", "k\tv\na\t1\nb\t2\n"},
		"copied":    {"", "copied", input},
	}
	c := newCluster(t, 1, func(config *host.Config) {
		config.Inputs = map[string]io.Reader{}
		for name := range apps {
			config.Inputs[name] = strings.NewReader(input)
		}
	})
	for name, app := range apps {
		c.deploy("h1", "{name: "+name+", source: {stream: "+name+"}, stages: ["+app.stages+"], sink: {file: "+app.file+"}}")
		c.awaitEnd("h1", name)
		wantSame(t, app.file, c.read(app.file), app.want)
	}
}
