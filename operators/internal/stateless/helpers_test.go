package stateless

import (
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func start(t *testing.T, setup expr.Setup, config string) *sdk.Harness {
	t.Helper()
	h, err := sdk.Service{Setup: expr.Operator(setup)}.Harness(config)
	if err != nil {
		t.Fatalf("%s: %v", config, err)
	}
	return h
}

// run gives a stage its whole input.
func run(t *testing.T, setup expr.Setup, config string, records ...string) sdk.Result {
	t.Helper()
	return optest.Process(t, start(t, setup, config), sdk.Batch{Records: records, Last: true})
}
