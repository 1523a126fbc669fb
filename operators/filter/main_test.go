package main

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func where(condition string) string {
	config, _ := json.Marshal(map[string]string{"where": condition})
	return string(config)
}

func TestConditions(t *testing.T) {
	const record = `{"v":5,"w":5.0,"s":"caf\u00e9","t":"it's \"x\"","on":true,"off":false,"none":null,"PM2.5":7,"\u0065sc":1,` +
		`"a":{"b":2,"c d":3},"list":[1, 2],"id":12345678901234567891,"big":9007199254740993,"温度":20,"and":1,"p":"plain"}`
	for want, conditions := range map[bool][]string{
		true: {
			"v > 4", "v >= 5", "4 < v", "v = 5", "v == 5e0", "v <> 6", "v == w", "v > -1", "v > .5", "-v < 0", "1 < 2",
			`s == "café"`, `s != 'cafe'`, `s > "cafe"`, `'café' == s`, `t == 'it\'s "x"'`, "esc == 1", "温度 > 19", "`and` == 1",
			`p == "plain"`, `p != "plainer than the longest short key"`, `p != "plai"`,
			"on", "not off", "on == true", "on != off", "none == null", "v != null", "`PM2.5` == 7", "a.b == 2", "a.`c d` == 3",
			"id == 12345678901234567891", "id > 12345678901234567890", "id % 10 == 1", "big - 1 == 9007199254740992", "big != 9007199254740992",
			"v + 1 * 2 == 7", "(v + 1) * 2 == 12", "v / 2 == 2.5", "v % 2 == 1", "v - 2 - 1 == 2", "list == list",
			"v > 9 and v > 9 or v > 4", "not v > 9 AND on", "!(v > 9) && (off || on)", "not (missing > 1)",
			"v in (1, 5)", `s not in ["a", "b"]`,
		},
		false: {
			"v > 5", "v != 5", "v != w", "missing == 1", "missing != 1", "missing == missing", "missing == null", "missing != null", "missing",
			`v == "5"`, `v != "5"`, "s != 1", "s > 1", "none != 1", "none < 1", "none != null", "on != 1", "v", "v.x != 1", "PM2 != 1",
			"id == 12345678901234567892", "v / 0 != 1", "s + 1 != 1", "on > off", "V == 5", "v > 9 and (v > 9 or v > 4)", "missing not in (1)",
		},
	} {
		for _, condition := range conditions {
			// The second record goes by the first one's shape.
			if got := optest.Run(t, where(condition), record, record).Records; len(got) != map[bool]int{true: 2}[want] {
				t.Errorf("%s passed %d of 2, but is %v", condition, len(got), want)
			}
		}
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	numbers := []string{"0", "0.0", "0e5", "1e-400", "1e400", "0.000000000000000001", "0.00000000000000001", "999999999999999999", "1e18"}
	for _, n := range []string{"0.1", "0.10", "0.11", "0.105", "0.1000000000000000000001", "1", "1.5", "15e-1", "100", "1E2", "9007199254740993", "9007199254740992.5"} {
		numbers = append(numbers, n, "-"+n)
	}
	var records []string
	for _, n := range numbers {
		records = append(records, `{"v":`+n+`}`)
	}
	exact := func(n string) *big.Rat { r, _ := new(big.Rat).SetString(n); return r }
	for _, constant := range numbers {
		for symbol, signs := range map[string][]int{"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}} {
			var want []string
			for i, n := range numbers {
				if slices.Contains(signs, exact(n).Cmp(exact(constant))) {
					want = append(want, records[i])
				}
			}
			if got := optest.Run(t, where("v "+symbol+" "+constant), records...).Records; !slices.Equal(got, want) {
				t.Errorf("v %s %s passed %v, want %v", symbol, constant, got, want)
			}
		}
	}
}

func TestMalformedJSONPassesNoFilter(t *testing.T) {
	for _, condition := range []string{"v > 1", "not v > 100", "true"} {
		result := optest.Run(t, where(condition), `{"v":12}`, `{"v":12x}`, `{"v":007}`, `{"v":12,}`, `{"v":12} x`, `{"v":12,"w":"`, ``, `{"v":13}`)
		if optest.Equal(t, result.Records, `{"v":12}`, `{"v":13}`); len(result.Rejected) != 6 {
			t.Errorf("rejected %v", result.Rejected)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	optest.Refuses(t, setup, map[string]string{
		`{}`:                                    `"where" is required`,
		`[]`:                                    "must be a mapping",
		`{"wehre":"v > 1"}`:                     `unknown key "wehre"; did you mean "where"?`,
		`{"where":5}`:                           "where: must be text, not 5",
		where(""):                               "column 1",
		where("v >"):                            "column 4",
		where("温度 > > 1"):                       "column 6",
		where("(v > 1"):                         `expected ")", found the end`,
		where("v > 1)"):                         "column 6",
		where(`s == "a`):                        "quote is not closed",
		where("`v > 1"):                         "backquote is not closed",
		where("CO(GT) > 1"):                     "backquotes",
		where("v > 007"):                        "007 is not a number",
		where("1 < v < 3"):                      "do not chain",
		where("v + 1"):                          "expected a condition",
		where(`v > 1 and 2`):                    "column 11",
		where(`v + "a" > 1`):                    "arithmetic needs numbers",
		where("v > null"):                       "only numbers and text",
		where("v in 1"):                         "a list",
		where(strings.Repeat("(", 500) + "v"):   "nests more than",
		where(strings.Repeat("not ", 500) + ""): "nests more than",
	})
}

func TestWarnings(t *testing.T) {
	const record = `{"station":"a","CO":1,"NO":2,"PM2.5":3,"air":{"ozone":4},"text":"12","temp1":1}`
	for condition, want := range map[string]string{
		"co > 1":                 `field "co"; did you mean "CO"?`,
		"statoin == 'a'":         `did you mean "station"?`,
		"PM2.5 > 1":              "did you mean \"`PM2.5`\"?",
		"ozone > 1":              `did you mean "air.ozone"?`,
		"air.ozon > 1":           `did you mean "air.ozone"?`,
		"CO > 5 and Station > 1": `did you mean "station"?`,
		"text > 1":               `"text" is used as a number but holds text`,
		"CO == '1'":              `"CO" is compared with text but holds a number`,
		"CO > 1":                 "",
		"temp1 > 1 or temp2 > 1": "",
		"unheard_of > 1":         "",
	} {
		h := optest.Start(t, where(condition))
		batch := sdk.Batch{Records: []string{record, record, record}}
		logs := slices.Concat(optest.Process(t, h, batch).Logs, optest.Process(t, h, batch).Logs)
		if want == "" && len(logs) > 0 || want != "" && (len(logs) != 1 || !strings.Contains(logs[0].Text, want)) {
			t.Errorf("%s logged %v, want %q", condition, logs, want)
		}
	}
}

func TestAnUnlikeNameIsWarnedOfInTheEnd(t *testing.T) {
	const want = `[{2 no record so far has the field "humidity"; the nearest is "city" (the records have: city, v)}]`
	records := slices.Repeat([]string{`{"city":"a","v":1}`}, 1000)
	for _, batch := range []sdk.Batch{{Records: records[:3], Last: true}, {Records: records}} {
		if got := fmt.Sprint(optest.Process(t, optest.Start(t, where("humidity > 1")), batch).Logs); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if logs := optest.Run(t, where("v1 > 1"), `{"v2":1}`, `{"v1":1}`).Logs; len(logs) > 0 {
		t.Errorf("a field that some records have got %v", logs)
	}
}

func FuzzWhere(f *testing.F) {
	f.Add("not (a.b + 1 >= -2.5e3 or `s` in ('x', \"y\")) and v % 2 != null", `{"a":{"b":1},"s":"x","v":3}`)
	f.Fuzz(func(t *testing.T, condition, record string) {
		if h, err := sdk.NewHarness(where(condition)); err == nil {
			result := optest.Process(t, h, sdk.Batch{Records: []string{record}, Last: true})
			if (len(result.Rejected) == 0) != json.Valid([]byte(record)) {
				t.Errorf("rejected %v of %q", result.Rejected, record)
			}
		}
	})
}
