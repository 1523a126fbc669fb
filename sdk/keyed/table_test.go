package keyed_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/sdk/keyed"
)

// The keys are nearly all zeros, so that they differ only in their lengths or in one byte.
func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var table keyed.Table[string]
	want := map[string]*string{}
	for step := range 100_000 {
		key := make([]byte, random.IntN(40))
		if at := random.IntN(len(key) + 1); at < len(key) {
			key[at] = byte(1 + random.IntN(2))
		}
		slot := uint8(len(key) / 20)
		switch got := table.Find(slot, key); {
		case got != want[string(key)] || got != nil && *got != string(key):
			t.Fatalf("step %d: %q has %v, want %v", step, key, got, want[string(key)])
		case random.IntN(2) == 0:
			table.Delete(slot, string(key))
			delete(want, string(key))
		case got == nil:
			value, text := table.Add(slot, key)
			*value = text
			want[string(key)] = value
		}
	}
	table.Drop(1)
	for value := range table.Values(keyed.AllSlots) {
		if want[*value] != value || len(*value) >= 20 {
			t.Errorf("%q is there twice, or should be gone", *value)
		}
		delete(want, *value)
	}
	for key := range want {
		if len(key) < 20 {
			t.Errorf("%q is missing", key)
		}
	}
}
