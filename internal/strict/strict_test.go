package strict_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/strict"
)

type common struct {
	Format string `json:"format,omitempty" enum:"csv,jsonl"`
}

type speed struct {
	Rate  float64 `json:"rate" strict:"required"`
	Burst int     `json:"burst"`
}

func (speed) ShorthandKey() string { return "rate" }
func (s *speed) SetDefaults()      { s.Burst = 7 }

type document struct {
	common
	Name   string          `json:"name,omitempty" doc:"What it is called."`
	Count  uint8           `json:"count,omitempty"`
	On     bool            `json:"on,omitempty"`
	Wait   strict.Duration `json:"wait,omitempty"`
	Memory strict.Size     `json:"memory,omitempty"`
	Speeds []speed         `json:"speeds,omitempty" strict:"oneOrList"`
	Labels map[string]int  `json:"labels,omitempty"`
	Config json.RawMessage `json:"config,omitempty"`
	Line   int             `json:"line" strict:"line"`
	Secret string          `json:"secret,omitempty" strict:"-"`
}

func (d *document) Validate() error {
	for i, s := range d.Speeds {
		if s.Rate < 0 {
			return strict.At("speeds", strict.AtIndex(i, strict.At("rate", errors.New("too slow"))))
		}
	}
	return nil
}

func TestEverySpellingGivesTheSameValue(t *testing.T) {
	want := document{
		common: common{"csv"}, Name: "😀/1", Count: 200, On: true, Line: 1,
		Wait: strict.Duration(36 * time.Hour), Memory: 1536 << 10,
		Speeds: []speed{{5000, 7}}, Labels: map[string]int{"a": 1},
	}
	plain := "format: csv\nname: 😀/1\ncount: 200\non: true\nwait: 1d12h\nmemory: 1.5MiB\nspeeds: 5_000\nlabels: {a: 1}\nconfig:\n"
	stored, _ := json.Marshal(want)
	for name, text := range map[string]string{
		"yaml":         plain,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"closing ---":  plain + "---\n",
		"merge key":    strings.Replace(plain, "5_000", "[{<<: {rate: 1, burst: 7}, rate: 5e3}]", 1),
		"stored":       strings.Replace(string(stored), `,"line":1`, "", 1),
		"json": "{\n\t" + `"format":"csv","name":"\ud83d\ude00\/1","count":2e2,"on":true,"wait":"36h",` +
			`"memory":1572864,"speeds":{"rate":5000},"labels":{"a":1}}`,
	} {
		var got document
		if err := strict.Decode("f", []byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	var back document
	if err := json.Unmarshal(stored, &back); err != nil || !reflect.DeepEqual(back, want) {
		t.Errorf("through encoding/json: got %+v, %v", back, err)
	}
}

func TestRawValuesKeepOrderAndDigits(t *testing.T) {
	text := "config: {z: 1.50, id: 123456789012345678901234, zip: 08123, o: 010, 1: [.5, 0x10, +3, ~, True, no]," +
		" day: 2024-01-02, q: '7', w: &w a > b, again: *w}"
	want := `{"z":1.50,"id":123456789012345678901234,"zip":"08123","o":"010","1":[0.5,16,3,null,true,"no"],` +
		`"day":"2024-01-02","q":"7","w":"a > b","again":"a > b"}`
	var got document
	if err := strict.Decode("f", []byte(text), &got); err != nil || string(got.Config) != want {
		t.Errorf("got %s, %v", got.Config, err)
	}
}

func TestFaultsNameLineAndCause(t *testing.T) {
	bomb := "config:\n  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		"name: a\nmemroy: 1":                   `f:2: unknown key "memroy"; did you mean "memory"?`,
		"{\n\"name\": \"a\",\n\"Count\": 1}":   `f:3: unknown key "Count"; did you mean "count"?`,
		"secret: a":                            `f:1: unknown key "secret"`,
		"line: 3":                              `f:1: unknown key "line"`,
		"name: a\nname: b":                     `f:2: duplicate key "name"; it is first set on line 1`,
		`{"config": {"a": 1, "a": 2}}`:         `f:1: duplicate key "a"`,
		"name: [a]":                            "f:1: name must be text, not a list",
		"on: true\nname: Z\xfcrich":            "f:2: this line is not UTF-8",
		"{\"name\": \"Z\xfcrich\"}":            "f:1: this line is not UTF-8",
		"name: -":                              "needs quotes",
		"count: '3'":                           `count must be a number, not the text "3"`,
		"count: 1.5":                           "must be a whole number",
		"count: 256":                           "out of range",
		"count: -1":                            "out of range",
		"speeds: 1e999":                        "out of range",
		"speeds: .nan":                         "must be a finite number",
		"config: [-.inf]":                      "not a finite number",
		"on: 1":                                "true or false",
		"format: cvs":                          `did you mean "csv"?`,
		"wait: 200":                            "not a duration such as",
		"wait: -1s":                            "negative",
		"wait: 999999d":                        "not a duration",
		"memory: 64M":                          "not a size such as",
		"speeds: {burst: 1}":                   `f:1: speeds needs "rate"`,
		"speeds:\n- 1\n- burst: 1\n  rate: -1": "f:4: too slow",
		"name: a\nspeeds:\n  burst: 1\n  rate: -1": "f:4: too slow",
		"name: a\n---\nname: b":                    "f:2: a second document",
		"config:\n\ta: 1":                          "f:2: not valid YAML",
		"config: !x y":                             "unknown tag",
		"config: {[a]: 1}":                         "a key must be text",
		"config: &a [*a]":                          "nested more than",
		"# nothing":                                "f: the file is empty",
		"- a":                                      "the file must be a mapping",
		bomb:                                       "aliases expand to more than",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than",
		strings.Repeat("%TAG ! a\n", 200):                   "more than 100 %TAG",
		strings.Repeat(" ", strict.MaxFile+1):               "larger than the limit of 16MiB",
	} {
		if err := strict.Decode("f", []byte(text), new(document)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestSchemaFollowsTheTags(t *testing.T) {
	text := strings.Join(strings.Fields(string(strict.Schema[document]("A document"))), "")
	for _, want := range []string{`"Whatitiscalled."`, `"enum":["csv","jsonl"]`, `"required":["rate"]`, `"additionalProperties":false`, `"anyOf"`} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in %s", want, text)
		}
	}
	if strings.Contains(text, "secret") || strings.Contains(text, `"line"`) {
		t.Errorf("fields that are not keys are in %s", text)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("name: a\nspeeds: [1, {rate: 2}]\nconfig: &a {b: [1_0, .5, 0o7]}\nlabels: {<<: {a: 1}}")
	f.Add(`{"wait": "1d", "memory": 1e3, "config": [null, "\u0000"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var d document
		if strict.Decode("f", []byte(text), &d) != nil {
			return
		}
		if _, err := json.Marshal(d); err != nil {
			t.Errorf("accepted, but cannot be stored: %v", err)
		}
	})
}

func TestPastedSpacesAreNamed(t *testing.T) {
	for text, line := range map[string]int{
		"name:\u00a0 a\nconfig:\n  b: 1": 1, "name: \u00a0a": 1, "config:\n\u00a0\u00a0b: 1": 2, "config:\n  b:\u00a01": 2,
		"config:\n  -\u202fb": 2, "name: a\n\u200bon: true": 2, "config: {b:\u00a01}": 1,
		"name: a\u00a0b": 0, "name: \"a:\u00a0b\" # c:\u00a0d": 0, "name: |\n  \u00a0a": 0,
	} {
		err := strict.Decode("f", []byte(text), new(document))
		if (err == nil) != (line == 0) || err != nil && !strings.HasPrefix(err.Error(), fmt.Sprintf("f:%d: this line has a no-break", line)) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAFarKeyGetsNoGuess(t *testing.T) {
	err := strict.Decode("f", []byte("\xff\xfe{\x00z\x00:\x00 \x001\x00}\x00"), new(document))
	if err == nil || !strings.HasPrefix(err.Error(), `f:1: unknown key "z"; the keys are format, name, `) {
		t.Fatal(err)
	}
}

func TestTooManyValuesAreRefusedBeforeTheyAreBuilt(t *testing.T) {
	for _, item := range []string{"- service: spin\n", "1,", "a: 1\n", "? a\n", "[", `{"a":`} {
		data := []byte(strings.Repeat(item, 14_000_000/len(item)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := strict.Decode("f", data, new(document))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "too many values") || used > 3*uint64(len(data)) {
			t.Errorf("%q: %v, after allocating %d bytes", item, err, used)
		}
	}
}
