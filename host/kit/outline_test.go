//go:build !race

package kit_test

import (
	"maps"
	"testing"

	"github.com/weir/weir/host/kit"
)

func TestAnOutlineHasTheMemoryThatAHostWouldGive(t *testing.T) {
	t.Parallel()
	outline, err := kit.OutlineApp(write(t, "app.yaml", `
source: {file: in.jsonl}
stages:
  - {service: dedupe, config: {by: k}}
  - {service: dedupe, config: {by: j}, memory: 64MiB}
  - {module: dedupe.wasm, key: k}
sink: {file: out.jsonl}`))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, step := range outline.Steps {
		if step.Service == "dedupe" {
			got[step.Row] = step.Memory
		}
	}
	if want := map[string]int64{"dedupe": 3 << 30, "dedupe-2": 64 << 20, "dedupe-3": 256 << 20}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
