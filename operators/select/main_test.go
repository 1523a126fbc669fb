package main

import (
	"testing"

	"github.com/weir/weir/operators/internal/optest"
)

func TestFields(t *testing.T) {
	const record = `{"v":7,"f":1.50,"id":12345678901234567890,"max":9223372036854775807,"s":"a\u0062","a":{"b":[1,` + "\n" + ` "x y"]},"PM2.5":3}`
	for fields, want := range map[string]string{
		`{"z":"s","id":"id","f":"f","a":"a.b"}`:                   `{"z":"a\u0062","id":12345678901234567890,"f":1.50,"a":[1,"x y"]}`,
		`{"a":"v * 2 + 1","b":"v / 2","c":"-v % 4","d":"f * 2"}`:  `{"a":15,"b":3.5,"c":-3,"d":3}`,
		`{"a":"max - 1","b":"max + 1","c":"max * 2","d":"max/1"}`: `{"a":9223372036854775806,"b":9223372036854776000,"c":18446744073709552000,"d":9223372036854775807}`,
		`{"a":"missing","b":"missing + 1","c":"s * 2","d":"v/0"}`: `{"a":null,"b":null,"c":null,"d":null}`,
		`{"a":1,"b":true,"c":"'text'","d \"":"v > 5"}`:            `{"a":1,"b":true,"c":"text","d \"":true}`,
		"{\"pm\":\"`PM2.5` * 2\"}":                                `{"pm":6}`,
		"[\"v\",\"`PM2.5`\"]":                                     `{"v":7,"PM2.5":3}`,
	} {
		result := optest.Run(t, `{"fields":`+fields+`}`, record, `{"v":}`, record)
		if optest.Equal(t, result.Records, want, want); len(result.Rejected) != 1 {
			t.Errorf("rejected %v", result.Rejected)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	optest.Refuses(t, setup, map[string]string{
		`{}`:                           `"fields" is required`,
		`{"field":{}}`:                 `did you mean "fields"?`,
		`{"fields":{}}`:                "must be a mapping",
		`{"fields":[]}`:                "must be a mapping",
		`{"fields":[1]}`:               "list of names",
		`{"fields":["a","a"]}`:         "two fields",
		`{"fields":{"a":"x","a":"y"}}`: "given twice",
		`{"fields":{"a":null}}`:        "fields.a: must be a field",
		`{"fields":{"a":"v *"}}`:       "fields.a: column 4",
	})
}
