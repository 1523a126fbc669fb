package decode

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	checkExamples(t, "in.jsonl", []example{
		{name: "lines pass unchanged", input: "{\"a\": 1.50 }\n\n \n\"x\"\n[1, 2]\n[{}]\n7",
			records: list(`1: {"a": 1.50 }`, `4: "x"`, `5: [1, 2]`, `6: [{}]`, `7: 7`)},
		{name: "broken lines", input: "{\"v\":12x}\n{\"v\":1}\n{\"v\":007}\n{\"v\":\n{\"v\":2}\n{\"v\":3} x\n",
			records:  list(`2: {"v":1}`, `5: {"v":2}`),
			rejected: list(`1: {"v":12x}`, `3: {"v":007}`, `4: {"v":`, `6: {"v":3} x`), says: "invalid character 'x'"},
		{name: "first line cut after a colon", input: "{\"v\":\n{\"v\":1}\n{\"v\":2}\n",
			records: list(`2: {"v":1}`, `3: {"v":2}`), rejected: list(`1: {"v":`)},
		{name: "first line cut in an array", input: "{\"v\":[1,\n{\"v\":1}\n",
			records: list(`2: {"v":1}`), rejected: list(`1: {"v":[1,`)},
		{name: "first line cut in a string", input: "{\"v\":\"a\nb\n{\"v\":1}\n",
			records: list(`3: {"v":1}`), rejected: list(`1: {"v":"a`, `2: b`)},
		{name: "lone brace", input: "{\"v\":1}\n{\n{\"v\":2}\n", records: list(`1: {"v":1}`, `3: {"v":2}`), rejected: list("2: {")},
		{name: "carriage return as space", input: "1\n{\"a\":\r2}\n", records: list("1: 1", "2: {\"a\":\r2}")},
		{name: "mixed line ends", input: "1\n2\r\n3\r4\n", records: list("1: 1", "2: 2", "3: 3", "4: 4")},
		{name: "joined files", input: "\ufeff1\n\ufeff\ufeff2\n\x1a", records: list("1: 1", "2: 2")},
		{name: "array", input: `[{"a": "x ]"}, {"a": [1, {}]}, null, "s", 5]`,
			records: list(`1: {"a":"x ]"}`, `1: {"a":[1,{}]}`, `1: null`, `1: "s"`, `1: 5`)},
		{name: "empty array", input: " []\n"},
		{name: "arrays one after another", input: "[{\"a\":1}]\n[\n{\"a\":2},\n]\n", records: list(`1: {"a":1}`, `3: {"a":2}`)},
		{name: "arrays kept", input: "[{\"a\":1}]\n", opts: Options{Array: "keep"}, records: list(`1: [{"a":1}]`)},
		{name: "arrays split", input: "0\n[1,2]\n", opts: Options{Array: "split"}, records: list("1: 0", "2: 1", "2: 2")},
		{name: "lines of arrays", input: "[1,2]\n[3]\n", records: list("1: [1,2]", "2: [3]")},
		{name: "array of numbers", file: "in.json", input: "[1,2]", records: list("1: 1", "1: 2")},
		{name: "pretty", input: "{\r\n  \"a\": [\r\n    {\"b\": \"c d\"}\r\n  ]\r\n}\r\n{\r\n  \"a\": 2\r\n}",
			records: list(`1: {"a":[{"b":"c d"}]}`, `6: {"a":2}`)},
		{name: "pretty without indents", input: "{\n\"a\": [\n{\n\"b\": 1\n},\n{\n}\n]\n}\n", records: list(`1: {"a":[{"b":1},{}]}`)},
		{name: "broken pretty value yields no fragments", input: "{\n  \"a\": 1x,\n  \"t\": [\n    \"u\",\n    {}\n  ]\n}\n{\n  \"a\": 2\n}\n",
			records: list(`8: {"a":2}`), rejected: list("1: {\n  \"a\": 1x,\n  \"t\": [\n    \"u\",\n    {}\n  ]\n}"), says: "line 2 of the value"},
		{name: "no finite number", input: "{\"a\": NaN, \"NaN\": \"-Infinity\"}\n[-Infinity,Infinity]\n{\n\"a\": NaN\n}\n{\"a\":NaNa}\n",
			records: list(`1: {"a": null, "NaN": "-Infinity"}`, `2: [null,null]`, `3: {"a":null}`), rejected: list(`6: {"a":NaNa}`)},
		{name: "no finite number in an array", file: "in.json", input: `[NaN, {"a": -Infinity}]`, records: list("1: null", `1: {"a":null}`)},
		{name: "several lines after JSON Lines", input: "{}\n{\"a\": [\n 1,\n 2\n]}\n", records: list("1: {}", `2: {"a":[1,2]}`)},
		{name: "element without its brace", input: "[\n  {\n    \"a\": 1\n  ,\n  {\n    \"a\": 2\n  },\n  {\"a\": 3\n]\n",
			records: list(`5: {"a":2}`), rejected: list("2: {\n    \"a\": 1\n  ,", `8: {"a": 3`)},
		{name: "element with an unclosed string", input: "[\n{\"a\":\"x},\n{\"a\":2}\n]", records: list(`3: {"a":2}`), rejected: list(`2: {"a":"x},`)},
		{name: "members astray in an array", input: `[{"a":1}, "k": {"n":1}, {"v":007}, {"a":2}]`,
			records: list(`1: {"a":1}`, `1: {"a":2}`), rejected: list(`1: "k": {"n":1}`, `1: {"v":007}`)},
		{name: "array that ends between elements", input: `[{"a":1},`, records: list(`1: {"a":1}`), rejected: list("1: "), says: "ends inside an array"},
		{name: "array that ends in an element", input: `[{"a":1},{"a`, records: list(`1: {"a":1}`), rejected: list(`1: {"a`)},
	})
}

func TestABrokenValueYieldsNothingOfItsInsides(t *testing.T) {
	const pretty = "{\n  \"a\": {\n    \"b\": \"x\"\n  },\n  \"t\": [\n    {\"in\": 1},\n    {\"in\": 2}\n  ],\n  \"u\": [\n    3\n  ]\n}\n"
	flat := strings.ReplaceAll(pretty, "  ", "")
	broken := list(
		"{\"a\":\"one\n2\n\"three\"\nfour\"}\n", strings.Replace(pretty, "},", "}},", 1), strings.Replace(pretty, "],", "]],", 1),
		strings.Replace(flat, `"x"`, "x", 1), strings.Replace(flat, `"x"`, `"x`, 1), strings.TrimSuffix(flat, "}\n"), strings.Split(flat, "],")[0],
	)
	for i := range len(pretty) - 1 {
		if c := pretty[i]; strings.IndexByte(`{}[]",:`, c) >= 0 {
			broken = append(broken, pretty[:i]+pretty[i+1:])
		}
	}
	for _, value := range broken {
		for _, before := range []string{"{\"ok\":1}\n", "{\n  \"ok\":1\n}\n"} {
			got := readEveryWay(t, Input{Name: "in.json", Live: true}, before+value+"{\"ok\":2}\n", Options{})
			if !slices.Equal(got.bare(), list(`{"ok":1}`, `{"ok":2}`)) || got.rejected == nil {
				t.Errorf("%q:\n%v", value, got)
			}
		}
	}
}

func TestAWholeInputMayNotEndInAnArray(t *testing.T) {
	for input, fails := range map[string]bool{`[{"a":1}`: true, `[{"a":1},`: true, `[{"a":1},{"a`: true, `[{"a":1}]`: false} {
		if got := readFrom(t, Input{Reader: strings.NewReader(input), Whole: true}, Options{}, 10); (got.err != nil) != fails || got.rejected != nil {
			t.Errorf("%q:\n%v", input, got)
		}
	}
}

func FuzzValidJSON(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `{}`, `[ ]`, `{"a":1,}`, `[1,]`, `-`, `-0`, `01`, `1.`, `1.5e+3`, `1e`, `tru`, `null `, `"\u12g4"`, `"\u00e9\n"`,
		"\"a long string with a \x1f in it\"", "\"\xff # ! ] [ \x7f\xa2\xdc beyond\"", `{"a" : [true, false, {"b":null}], "c":"d\"\\"}`, `{"a":1 "b":2}`,
		strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth), strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		valid := ValidJSON(input)
		if valid != json.Valid(input) {
			t.Fatalf("ValidJSON(%q) = %v", input, valid)
		}
		var want bytes.Buffer
		if json.Compact(&want, input) == nil && !bytes.Equal(AppendCompact(nil, input), want.Bytes()) {
			t.Fatalf("AppendCompact(%q) = %q", input, AppendCompact(nil, input))
		}
	})
}

func TestValidJSONWithEveryByteInEveryPlace(t *testing.T) {
	const document = `{"key":"0123456789abcdef\u00e9", "n":[-10.5e+3,true,null,{}],"k":1}`
	for at := range len(document) {
		for c := range 256 {
			input := []byte(document)
			if input[at] = byte(c); ValidJSON(input) != json.Valid(input) {
				t.Fatalf("ValidJSON(%q) = %v", input, ValidJSON(input))
			}
		}
	}
}
