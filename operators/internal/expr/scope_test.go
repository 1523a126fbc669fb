package expr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/sdk"
)

// emitting is a stage that emits the value of a setting, or why there is none.
func emitting(text string, use Use) sdk.Service {
	return sdk.Service{Setup: Operator(func(_ []byte, s *Scope) (Stage, error) {
		e, err := s.Setting(text, use)
		return Stage{Rows: func(b *Batch) {
			values := e.Eval(b)
			b.SetAsideFaults(values)
			for _, row := range b.Rows {
				b.Emit(row, b.JSON(&values[row]))
			}
		}}, err
	})}
}

func TestASettingIsAFieldOrAnExpression(t *testing.T) {
	records := []string{
		`{"user-id":"07","wind speed":2,"speed (km/h)":3,"length(m)":4,"2024":5,"a":{"b":6},"peers[0]":7}`,
		`{"user":9,"id":1,"m":"abc","a.b":"x","peers":[8]}`,
	}
	for text, want := range map[string][]string{
		"user-id": {"7", "8"}, "wind speed": {"2", "null"}, "speed (km/h)": {"3", "null"}, "length(m)": {"4", "3"}, "2024": {"5", "2024"},
		"a.b": {"6"}, "peers[0]": {"7", "8"}, "`wind speed` / 8": {"0.25", "null"},
	} {
		h, err := emitting(text, AsNumber).Harness("")
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		result, _ := h.Run(records...)
		if !slices.Equal(result.Records, want) || strings.Contains(fmt.Sprint(result.Logs), "no record") {
			t.Errorf("%s gave %q and logged %v, want %q", text, result.Records, result.Logs, want)
		}
	}
}

func TestAMistakeInASettingIsNamed(t *testing.T) {
	for _, text := range []string{"a *", `lowr("a")`, "", "`a"} {
		if _, err := emitting(text, AsValue).Harness(""); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
	// This could be a column's name, so only the records can show that it is not.
	h, err := emitting("lowr(a)", AsValue).Harness("")
	if err != nil {
		t.Fatal(err)
	}
	if result, _ := h.Run(`{"a":1}`); !strings.Contains(fmt.Sprint(result.Logs), `did you mean "lower"?`) {
		t.Errorf("logged %v", result.Logs)
	}
}

func TestSplitCall(t *testing.T) {
	for text, want := range map[string]string{
		"COUNT ( )": "count [] true", `quantile(if(a, ")", b[0]), 0.9)`: `quantile ["if(a, \")\", b[0])" "0.9"] true`,
		"sum(`a,b`)": "sum [\"`a,b`\"] true", "sum(a) / sum(b)": " [] false", "sum": " [] false",
	} {
		name, args, ok := SplitCall(text)
		if got := fmt.Sprintf("%s %q %v", name, args, ok); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}
