package cli

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/tools/internal/weirtest"
)

func TestAnInterruptBeforeTheStartLeavesTheSinkAsItWas(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"in": "new\n", "out": "old\n", "app.yaml": "{source: {file: in}, sink: {file: out}}"} {
		weirtest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	app, err := host.LoadApplication(filepath.Join(dir, "app.yaml"))
	weirtest.Check(t, err)
	local, err := host.StartLocal(t.Context(), 1, nil)
	weirtest.Check(t, err)
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()

	err = deployUnlessInterrupted(interrupted, embedded{Local: local}, app)
	weirtest.Check(t, local.Close())
	if out := weirtest.Contents(filepath.Join(dir, "out")); err == nil || out != "old\n" {
		t.Errorf("got %v, and the sink holds %q", err, out)
	}
}
