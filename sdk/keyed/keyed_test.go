package keyed

import (
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/sdk/field"
)

func TestEqualValuesHaveOneSpelling(t *testing.T) {
	for want, spellings := range map[string][]string{
		`"é/a"`:                   {`"\u00e9\/\u0061"`},
		`"\u000a\"\\"`:            {`"\n\u0022\u005C"`},
		`0`:                       {`-0`, `0.00`, `0e99999999999`},
		`100`:                     {`1e2`, `100.0`, `0.1E+3`},
		`-0.015`:                  {`-1.50e-2`},
		`12.5`:                    {`125e-1`},
		`1e41`:                    {`10e40`},
		`12e-60`:                  {`1.2e-59`},
		`9007199254740993`:        {`9007199254740993.0`},
		`1e12345678901`:           {},
		`[1,[],"a",null,true]`:    {`[ 1.0, [ ], "\u0061", null, true ]`},
		`{"a":2,"b":{"c":false}}`: {`{"b": {"c": false}, "a": 1, "\u0061": 2}`},
	} {
		for _, spelling := range append(spellings, want) {
			if got := AppendCanonical([]byte("x"), field.Parse([]byte(spelling))); string(got) != "x"+want {
				t.Errorf("%s is spelt %s, want %s", spelling, got[1:], want)
			}
		}
	}
}

func TestSlotsNeverChange(t *testing.T) {
	for key, want := range map[string]uint8{`null`: 55, `"s-17"`: 204, "\"s-17\"\x00suffix": 204, `["a",1]`: 149} {
		if got := Slot([]byte(key)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
}

func TestSlotsShareLikeKeysEvenly(t *testing.T) {
	const each = 400
	for _, quote := range []string{"", `"`} {
		var keys [Slots]int
		for i := range Slots * each {
			keys[Slot([]byte(quote+strconv.Itoa(i)+quote))]++
		}
		if least, most := slices.Min(keys[:]), slices.Max(keys[:]); least < each*3/4 || most > each*5/4 {
			t.Errorf("slots have from %d to %d keys", least, most)
		}
	}
}
