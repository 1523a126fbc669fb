package stateless

import (
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

func TestFields(t *testing.T) {
	const record = `{"v":7,"f":1.50,"id":12345678901234567890,"max":9223372036854775807,"s":"a\u0062","a":{"b":[1,` + "\n" + ` "x y"]},"PM2.5":3}`
	for fields, want := range map[string]string{
		`{"z":"s","id":"id","f":"f","a":"a.b"}`:                   `{"z":"a\u0062","id":12345678901234567890,"f":1.50,"a":[1,"x y"]}`,
		`{"a":"v * 2 + 1","b":"v / 2","c":"-v % 4","d":"f * 2"}`:  `{"a":15,"b":3.5,"c":-3,"d":3}`,
		`{"a":"max - 1","b":"max + 1","c":"max * 2","d":"max/1"}`: `{"a":9223372036854775806,"b":9223372036854775808,"c":18446744073709551614,"d":9223372036854775807}`,
		`{"a":"missing","b":"missing + 1","c":"a * 2","d":"v/0"}`: `{"a":null,"b":null,"c":null,"d":null}`,
		`{"a":1,"b":true,"c":"'text'","d \"":"v > 5"}`:            `{"a":1,"b":true,"c":"text","d \"":true}`,
		"{\"pm\":\"`PM2.5` * 2\"}":                                `{"pm":6}`,
		"[\"v\",\"`PM2.5`\"]":                                     `{"v":7,"PM2.5":3}`,
	} {
		result := run(t, Select, `{"fields":`+fields+`}`, record, `{"v":}`, record)
		if optest.Equal(t, result.Records, want, want); len(result.Rejected) != 1 {
			t.Errorf("rejected %v", result.Rejected)
		}
	}
}

func TestBadSelectConfigs(t *testing.T) {
	optest.Refuses(t, expr.Operator(Select), map[string]string{
		`{}`:                             `"fields" is required`,
		`{"field":{}}`:                   `did you mean "fields"?`,
		`{"fields":{}}`:                  "must be a mapping",
		`{"fields":[]}`:                  "must be a mapping",
		`{"fields":[1]}`:                 "list of names",
		`{"fields":["a","a"]}`:           "two fields",
		`{"fields":{"a":"x","a":"y"}}`:   "given twice",
		`{"fields":{"a":null}}`:          "fields.a: must be a field",
		`{"fields":["a"],"drop":["b"]}`:  "does not go with",
		`{"add":{"a":"b"},"drop":["a"]}`: `also in "add"`,
		`{"fields":{"a":"v *"}}`:         "fields.a: column 4",
	})
}

func TestAddAndDrop(t *testing.T) {
	for _, c := range []struct{ config, record, want string }{
		{`{"add":{"c":"a + 1","d":"missing"}}`, `{"a":1,"b":2.50}`, `{"a":1,"b":2.50,"c":2,"d":null}`},
		{`{"add":{"a":"b","b":"a"}}`, `{"a":1,"b":2,"a":3,"c":4}`, `{"b":3,"a":2,"c":4}`},
		{`{"add":{"c":1}}`, `{}`, `{"c":1}`},
		{`{"add":{"c":1}}`, `{ } `, `{"c":1}`},
		{`{"add":{"c":"a"},"drop":"a"}`, `{"a":[1, 2],"b":2}`, `{"b":2,"c":[1,2]}`},
		{`{"drop":["a","x"]}`, `{"a":1,"b":2,"\u0061":3}`, `{"b":2}`},
		{`{"drop":["a"]}`, `{"a":1}`, `{}`},
		{`{"drop":["a","c","d"]}`, `{"a": 1, "b": 2, "c" : {"d": 3} , "d": "x" }`, `{"b": 2}`},
		{`{"drop":["x\"\\"]}`, `{"b":"\\","x\"\\":1}`, `{"b":"\\"}`},
		{`{"drop":["u","u.key"]}`, `{"u":{"key":1},"w":3}`, `{"w":3}`},
		{`{"drop":["u.key"]}`, `{"u":{"key":1},"u":{"a":2}}`, `{"u":{},"u":{"a":2}}`},
		{`{"drop":["u.key","u.v.key"]}`, `{"key":0,"u":{"key":1,"v":{"key":2},"w":3}}`, `{"key":0,"u":{"v":{},"w":3}}`},
		{`{"drop":["u.key"]}`, `{"u.key":1,"w":3}`, `{"w":3}`},
		{`{"drop":["u.key"]}`, `{"u.key":1,"u":{"key":2}}`, `{"u":{}}`},
		{`{"drop":["a"]}`, `{"a":1,"A":2}`, `{"A":2}`},
	} {
		result := run(t, Select, c.config, c.record, `[1]`, c.record)
		optest.Equal(t, result.Records, c.want, c.want)
		if len(result.Rejected) != 1 {
			t.Errorf("%s rejected %v", c.config, result.Rejected)
		}
	}
}

func TestDropFindsACSVColumnInAnotherCase(t *testing.T) {
	batch := sdk.Batch{Records: []string{`{"Email":"a@b","n":1}`}, Inputs: make([]sdk.Input, 1), From: []sdk.From{{CSV: true}}}
	optest.Equal(t, optest.Process(t, start(t, Select, `{"drop":"email"}`), batch).Records, `{"n":1}`)
	optest.Equal(t, optest.Process(t, start(t, Select, `{"add":{"N":"n + 1"}}`), batch).Records, `{"Email":"a@b","n":1,"N":2}`)
}

func TestMeta(t *testing.T) {
	batch := sdk.Batch{Records: []string{`{}`, `{}`, `{}`}, Inputs: make([]sdk.Input, 1), From: []sdk.From{
		{Meta: map[string]string{"file": `a "b".csv`}}, {Meta: map[string]string{"file": "c.csv", "header.id": "7"}}, {},
	}}
	h := start(t, Select, `{"fields":{"f":"meta('file')","id":"meta('header.id') + 1"}}`)
	optest.Equal(t, optest.Process(t, h, batch).Records, `{"f":"a \"b\".csv","id":null}`, `{"f":"c.csv","id":8}`, `{"f":null,"id":null}`)
}

func TestAResultThatIsTooLargeIsSetAside(t *testing.T) {
	large := `{"s":"` + strings.Repeat("x", 9<<20) + `"}`
	for _, config := range []string{`{"fields":{"s":"s","t":"s"}}`, `{"add":{"t":"s"}}`} {
		result := run(t, Select, config, `{"s":1}`, large, `{"s":2}`)
		optest.Equal(t, result.Records, `{"s":1,"t":1}`, `{"s":2,"t":2}`)
		if len(result.Rejected) != 1 || result.Rejected[0].Reason != expr.Oversize {
			t.Errorf("%s rejected %d", config, len(result.Rejected))
		}
	}
}

func TestTimesOfOneSecondAreFormattedByTheirOwnArguments(t *testing.T) {
	config := `{"fields":{"s":"format_time(t, '%M:%S')","f":"format_time(t, '05.0')","z":"format_time(t, '%H', zone)"}}`
	result := run(t, Select, config, `{"t":"1969-12-31T23:59:58.9Z","zone":"UTC"}`, `{"t":"1969-12-31T23:59:58.1Z","zone":"-02:00"}`,
		`{"t":"1969-12-31T23:59:59Z","zone":"UTC"}`, `{"t":"1969-12-31T23:59:58.9Z","zone":"UTC"}`)
	optest.Equal(t, result.Records, `{"s":"59:58","f":"58.9","z":"23"}`, `{"s":"59:58","f":"58.1","z":"21"}`,
		`{"s":"59:59","f":"59.0","z":"23"}`, `{"s":"59:58","f":"58.9","z":"23"}`)
}
