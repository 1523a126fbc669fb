//go:build !wasm

// Package optest has the helpers that the built-ins' tests share.
package optest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/sdk"
)

// Start starts the registered operator.
func Start(t *testing.T, config string) *sdk.Harness {
	t.Helper()
	h, err := sdk.NewHarness(config)
	if err != nil {
		t.Fatalf("%s: %v", config, err)
	}
	return h
}

// Process gives h a batch.
func Process(t *testing.T, h *sdk.Harness, batch sdk.Batch) sdk.Result {
	t.Helper()
	result, err := h.Process(batch)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Run gives the registered operator its whole input.
func Run(t *testing.T, config string, records ...string) sdk.Result {
	t.Helper()
	return Process(t, Start(t, config), sdk.Batch{Records: records, Last: true})
}

// Warnings returns the lines that a user would see.
func Warnings(logs []sdk.LogLine) []sdk.LogLine {
	return slices.DeleteFunc(slices.Clone(logs), func(line sdk.LogLine) bool { return line.Level == sdk.Debug })
}

// Equal checks some records.
func Equal(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// Refuses checks that setup refuses each config, with an error that holds the text beside it.
func Refuses(t *testing.T, setup sdk.Setup, cases map[string]string) {
	t.Helper()
	for config, want := range cases {
		if _, err := setup([]byte(config)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", config, err, want)
		}
	}
}

// Says checks that what was logged, set aside or returned holds each of some texts.
func Says(t *testing.T, said any, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(fmt.Sprint(said), text) {
			t.Errorf("no %q in %v", text, said)
		}
	}
}

// Pick returns one of some things.
func Pick[T any](random *rand.Rand, all ...T) T { return all[random.IntN(len(all))] }
