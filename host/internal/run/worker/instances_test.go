package worker

import (
	"slices"
	"testing"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/internal/sandbox/wasmtest"
)

func TestOnlyInstancesThatHadNoBatchForAWholeRoundAreClosed(t *testing.T) {
	module, err := sandbox.Load(t.Context(), wasmtest.Operator{}.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	defer module.Close()
	var pool instances
	defer pool.close()
	for range 4 {
		operator, err := module.Start(t.Context(), sandbox.Options{})
		if err != nil {
			t.Fatal(err)
		}
		pool.put(operator)
	}
	all := slices.Clone(pool.idle)
	for _, round := range []struct{ atOnce, left int }{{0, 4}, {3, 3}, {2, 2}, {0, 1}, {0, 1}} {
		var busy []*sandbox.Operator
		for range round.atOnce {
			busy = append(busy, pool.take())
		}
		for _, operator := range busy {
			pool.put(operator)
		}
		pool.trim(1)
		open := slices.DeleteFunc(slices.Clone(all), func(o *sandbox.Operator) bool { return o.Memory() == 0 })
		if len(pool.idle) != round.left || len(open) != round.left {
			t.Fatalf("after %+v, %d are idle and %d open", round, len(pool.idle), len(open))
		}
	}
}
