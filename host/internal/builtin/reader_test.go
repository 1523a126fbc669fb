//go:build !race

package builtin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

// The field reader's assembly runs only in Wasm, so it is held to encoding/json here.

func randomValue(random *rand.Rand) string {
	digits := func(n int) string { return fmt.Sprintf("%019d%019d", random.Int64(), random.Int64())[38-n:] }
	switch sign := []string{"", "-"}[random.IntN(2)]; random.IntN(5) {
	case 0:
		return sign + digits(1+random.IntN(26))
	case 1:
		return sign + digits(1+random.IntN(3)*random.IntN(10)) + "." + digits(1+random.IntN(20))
	case 2:
		return sign + digits(1+random.IntN(8)) + "." + digits(1+random.IntN(5))
	case 3:
		return `"` + strings.Repeat("é", random.IntN(3)) + strings.Repeat("x", random.IntN(30)) + `"`
	default:
		return []string{"null", "true", "false", "0", "12.5", "1e2", `"\n"`, "[1]"}[random.IntN(8)]
	}
}

func randomRecords(n int) []string {
	const noise = "\"\\,:{}-+.0e9x \x00\x1f"
	random := rand.New(rand.NewPCG(1, 1))
	records := make([]string, n)
	for i := range records {
		record := fmt.Appendf(nil, `{"v":%s,"a name of more than two words":%s,"nested":{"w":%s}}`,
			randomValue(random), randomValue(random), randomValue(random))
		if at := random.IntN(len(record)); i%4 == 1 {
			record[at] = noise[random.IntN(len(noise))]
		} else if i%4 == 3 {
			record = slices.Delete(record, at, at+1)
		}
		records[i] = string(record)
	}
	return records
}

func TestTheReaderInWasmAgreesWithEncodingJSON(t *testing.T) {
	records := randomRecords(30_000)
	var wantSelected, wantPassed []string
	for _, record := range records {
		var outer, nested map[string]json.RawMessage
		if json.Unmarshal([]byte(record), &outer) != nil {
			continue
		}
		_ = json.Unmarshal(outer["nested"], &nested) // it may no longer be an object
		v, _ := outer["v"].MarshalJSON()
		w, _ := nested["w"].MarshalJSON()
		wantSelected = append(wantSelected, strings.ReplaceAll(fmt.Sprintf(`{"v":%s,"w":%s}`, v, w), " ", ""))
		if f, err := strconv.ParseFloat(string(v), 64); (err == nil || errors.Is(err, strconv.ErrRange)) && f > -12.5 {
			wantPassed = append(wantPassed, record)
		}
	}
	selected := unpack(start(t, "select", `{"fields":{"v":"v","w":"nested.w"}}`).process(t, abi.Header{}, pack(records...)).Records)
	for i := range selected {
		selected[i] = strings.ReplaceAll(selected[i], " ", "")
	}
	sameLines(t, selected, wantSelected)
	sameLines(t, unpack(start(t, "filter", `{"where":"v > -12.5"}`).process(t, abi.Header{}, pack(records...)).Records), wantPassed)
}

func sameLines(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}
