package stateless

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

func where(condition string) string {
	config, _ := json.Marshal(map[string]string{"where": condition})
	return string(config)
}

func TestConditions(t *testing.T) {
	const record = `{"v":5,"w":5.0,"s":"caf\u00e9","t":"it's \"x\"","on":true,"off":false,"none":null,"PM2.5":7,"\u0065sc":1,` +
		`"a":{"b":2,"c d":3},"list":[1, 2],"id":12345678901234567891,"big":9007199254740993,"温度":20,"and":1,"p":"plain",` +
		`"case":1,"end":2,"like":1,"is":3}`
	for want, conditions := range map[bool][]string{
		true: {
			"v > 4", "v >= 5", "4 < v", "v = 5", "v == 5e0", "v <> 6", "v == w", "v > -1", "v > .5", "-v < 0", "1 < 2",
			`s == "café"`, `s != 'cafe'`, `s > "cafe"`, `'café' == s`, `t == 'it\'s "x"'`, "esc == 1", "温度 > 19", "`and` == 1",
			`p == "plain"`, `p != "plainer than the longest short key"`, `p != "plai"`,
			"on", "not off", "on == true", "on != off", "none == null", "v != null", "`PM2.5` == 7", "a.b == 2", "a.`c d` == 3",
			"id == 12345678901234567891", "id > 12345678901234567890", "id % 10 == 1", "big - 1 == 9007199254740992", "big != 9007199254740992",
			"v + 1 * 2 == 7", "(v + 1) * 2 == 12", "v / 2 == 2.5", "v % 2 == 1", "v - 2 - 1 == 2", "list == list",
			"v > 9 and v > 9 or v > 4", "not v > 9 AND on", "!(v > 9) && (off || on)", "not (missing > 1)",
			"missing == null", "missing is null", "none IS NULL", "v is not null", `v == "5"`, "v between 5 and 6 and on", "v not between 6 and 7",
			`p like "p%n"`, `p like "_lai_"`, `p not like "P%"`, `p ilike "P%"`, `s like "caf_"`, `"5%" like "5!%" escape "!"`, "list[0] == 1", "list[-1] == 2",
			"case when v > 9 then off when v > 4 then on else off end", "case v when 5 then on end", "contains(list, 2)", "not contains(missing, 'a')",
			"case == 1 and end between like and is", "case when case > 0 then end > 0 end",
			"v in (1, 5)", `s not in ["a", "b"]`,
		},
		false: {
			"v > 5", "v != 5", "v != w", "missing == 1", "missing != 1", "missing == missing", "missing != null", "missing",
			`v != "5"`, "s != 1", "none != 1", "none < 1", "none != null", "on != 1", "v", "v.x != 1", "PM2 != 1",
			"id == 12345678901234567892", "v / 0 != 1", "on > off", "V == 5", "v > 9 and (v > 9 or v > 4)", "missing not in (1)",
			"missing not between 1 and 2", `missing not like "a"`, "list[2] == 1", "v[0] == 5", `v not in (1, "a")`,
		},
	} {
		for _, condition := range conditions {
			// The second record goes by the first one's shape.
			if got := run(t, Filter, where(condition), record, record).Records; len(got) != map[bool]int{true: 2}[want] {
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
			if got := run(t, Filter, where("v "+symbol+" "+constant), records...).Records; !slices.Equal(got, want) {
				t.Errorf("v %s %s passed %v, want %v", symbol, constant, got, want)
			}
		}
	}
}

func TestMalformedJSONPassesNoFilter(t *testing.T) {
	for _, condition := range []string{"v > 1", "not v > 100", "true"} {
		result := run(t, Filter, where(condition), `{"v":12}`, `{"v":12x}`, `{"v":007}`, `{"v":12,}`, `{"v":12} x`, `{"v":12,"w":"`, ``, `{"v":13}`)
		if optest.Equal(t, result.Records, `{"v":12}`, `{"v":13}`); len(result.Rejected) != 6 {
			t.Errorf("rejected %v", result.Rejected)
		}
	}
}

func TestBadFilterConfigs(t *testing.T) {
	optest.Refuses(t, expr.Operator(Filter), map[string]string{
		`{}`:                            `"where" is required`,
		`[]`:                            "must be a mapping",
		`{"wehre":"v > 1"}`:             `unknown key "wehre"; did you mean "where"?`,
		`{"where":5}`:                   "where: must be text, not 5",
		where(""):                       "column 1",
		where("v >"):                    "column 4",
		where("温度 > > 1"):               "column 6",
		where("(v > 1"):                 `expected ")", found the end`,
		where("v > 1)"):                 "column 6",
		where(`s == "a`):                "quote is not closed",
		where("`v > 1"):                 "backquote is not closed",
		where("CO(GT) > 1"):             "backquotes",
		where("v > 007"):                "007 is not a number",
		where("1 < v < 3"):              "do not chain",
		where("v + 1"):                  "expected a condition",
		where(`v > 1 and 2`):            "column 11",
		where(`v + "a" > 1`):            "arithmetic needs numbers",
		where("v > null"):               "only numbers and text",
		where("lowr(s) == 'a'"):         `did you mean "lower"?`,
		where("substring(s) == 'a'"):    "write substring(text, start[, length])",
		where("regexp_matches(s, '(')"): "column 19",
		where("regexp_extract(s, '(a)', 2) == 'a'"): "has no group 2",
		where("date_trunc('fortnight', t) > u"):     "the units are",
		where("time(t, '%Y', 'Mars/Base') > u"):     "Mars/Base",
		where("meta(s) == 'a'"):                     "a name in quotes",
		where("meta('path') == 'a'"):                "there are source, file",
		where("case when on then on"):               `expected "end"`,
		where("v is 1"):                             `expected "null"`,
		`{"where":"on","otherwise":"fail"}`:         "must be drop or reject",
		where("v in 1"):                             "a list",
		where(strings.Repeat("(", 500) + "v"):       "nests more than",
		where(strings.Repeat("not ", 500) + ""):     "nests more than",
	})
}

func TestNotesOnFields(t *testing.T) {
	const record = `{"station":"a","CO":1,"NO":2,"PM2.5":3,"air":{"ozone":4},"temp1":1}`
	for condition, want := range map[string]string{
		"co > 1":                 `field misspelt: 0 no record so far has the field "co"; did you mean "CO"?`,
		"statoin == 'a'":         `did you mean "station"?`,
		"ozone > 1":              `did you mean "air.ozone"?`,
		"air.ozon > 1":           `did you mean "air.ozone"?`,
		"CO > 5 and Station > 1": `did you mean "station"?|field found: 0`,
		"CO > 1 or PM2.5 > 1":    "field found: 0 1",
		"temp1 > 1 or temp2 > 1": `field absent: 1 no record so far has the field "temp2" (the records have: station, CO,|field found: 0`,
		"CO":                     "CO is used as a condition but holds 1|field found: 0",
	} {
		h := start(t, Filter, where(condition))
		batch := sdk.Batch{Records: []string{record, record, record}}
		logs := slices.Concat(optest.Process(t, h, batch).Logs, optest.Process(t, h, batch).Logs)
		if !slices.EqualFunc(logs, strings.Split(want, "|"), func(l sdk.LogLine, part string) bool { return strings.Contains(l.Text, part) }) {
			t.Errorf("%s logged %v, want %q", condition, logs, want)
		}
	}
}

func TestWhatIsSetAside(t *testing.T) {
	const record = `{"temp":"13 C","na":"n/a","yes":true,"no":false}`
	const passes, dropped, setAside = "passes", "dropped", `temp holds "13 C", which is`
	for condition, want := range map[string]string{
		"temp > 0": setAside, "0 < temp": setAside, "not temp > 0": setAside, "temp + 1 == 2": setAside, "temp between 1 and 2": setAside,
		"temp > 0 and yes": setAside, "no or temp > 0": setAside, "abs(temp) is null": setAside, "temp": setAside,
		"if(temp > 0, yes, no)": setAside, "coalesce(missing, temp * 2) > 0": setAside, "year(temp) > 0": setAside,
		"temp > 0 or yes": passes, "yes or temp > 0": passes, "if(yes, 1, temp * 2) == 1": passes, "coalesce(1, temp * 2) == 1": passes,
		"number(temp) is null": passes, "temp + missing is null": passes, `temp > "12"`: passes, "na + 1 is null": passes,
		"temp > 0 and no": dropped, "no and temp > 0": dropped, "temp == 13": dropped, "temp != 13": dropped, "temp in (13, 14)": dropped,
		"temp > missing": dropped, "na > 0": dropped, "na": dropped,
	} {
		result, got := run(t, Filter, where(condition), record), dropped
		if len(result.Records) > 0 {
			got = passes
		}
		for _, r := range result.Rejected {
			got = r.Reason
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}

func TestOtherwiseReject(t *testing.T) {
	result := run(t, Filter, `{"where":"v > 1","otherwise":"reject"}`, `{"v":1}`, `{"v":2}`, `{}`)
	optest.Equal(t, result.Records, `{"v":2}`)
	const reason = "the record does not meet the condition v > 1"
	if want := []sdk.Rejected{{Record: `{"v":1}`, Reason: reason}, {Record: `{}`, Reason: reason}}; !slices.Equal(result.Rejected, want) {
		t.Errorf("rejected %v", result.Rejected)
	}
}

func TestFieldsThatARecordLacks(t *testing.T) {
	records := []string{
		`{"log.level":"error","v":1}`, `{"log":{"level":"info"},"log.level":"error","v":1}`, `{"log":{},"log.level":"error","v":1}`,
		`{"LOG.Level":"error","V":1}`, `{"log.level":"error","v":0,"V":1}`, `{"Log.level":"error","LOG.level":"error","v":1}`,
	}
	// Each is read as JSON and as CSV, twice over, so that it also goes by a shape.
	batch, want := sdk.Batch{Inputs: make([]sdk.Input, 2)}, []string(nil)
	for i, record := range records {
		for _, input := range []int{0, 0, 1, 1} {
			batch.Records = append(batch.Records, record)
			batch.From = append(batch.From, sdk.From{Input: input, CSV: input == 1})
			if i == 0 || i == 2 || i == 3 && input == 1 {
				want = append(want, record)
			}
		}
	}
	optest.Equal(t, optest.Process(t, start(t, Filter, where(`log.level == "error" and v == 1`)), batch).Records, want...)
}

func TestLongListsAndChains(t *testing.T) {
	var items, tests, records []string
	for i := range 3000 {
		items = append(items, fmt.Sprint(2*i))
		tests = append(tests, fmt.Sprint("v == ", 2*i))
	}
	for i := range 600 {
		records = append(records, fmt.Sprintf([]string{`{"v":%d}`, `{"v":%d.0}`, `{"v":"%d"}`}[i%3], i))
	}
	for _, condition := range []string{"v in (" + strings.Join(items, ",") + ")", strings.Join(tests, " or ")} {
		if got := run(t, Filter, where(condition), records...).Records; len(got) != 300 || got[299] != records[598] {
			t.Errorf("%.20s passed %d", condition, len(got))
		}
	}
}

func FuzzWhere(f *testing.F) {
	f.Add("not (a.b + 1 >= -2.5e3 or `s` in ('x', \"y\")) and v % 2 != null", `{"a":{"b":1},"s":"x","v":3}`)
	f.Add("case when s like 'a%' then round(v / 3, 1) else length(concat(a[0].b, s)) end between 1 and year(t)", `{"a":[{"b":1}],"s":"x","v":"3","t":"2024-03-05"}`)
	f.Fuzz(func(t *testing.T, condition, record string) {
		if h, err := (sdk.Service{Setup: expr.Operator(Filter)}).Harness(where(condition)); err == nil {
			result := optest.Process(t, h, sdk.Batch{Records: []string{record}, Last: true})
			if invalid := len(result.Rejected) > 0 && result.Rejected[0].Reason == field.ErrInvalid.Error(); invalid == json.Valid([]byte(record)) {
				t.Errorf("rejected %v of %q", result.Rejected, record)
			}
		}
	})
}
