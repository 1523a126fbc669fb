//go:build !wasm

package classify

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
)

// sorted gives each class as a letter for its key, in the order of appearance, or - for none, and then its flags.
func sorted(t *testing.T, rule Rule, from []sdk.From, texts ...string) string {
	t.Helper()
	c, err := New(rule)
	if err != nil {
		t.Fatal(err)
	}
	var records abi.Records
	for i, text := range texts {
		records = records.Append(uint32(3*i), []byte(text))
	}
	classes, _ := c.Classify(records, from)
	letters, words := map[sampling.Class]rune{0: '-'}, []string{}
	for _, class := range classes {
		if letters[class.Key()] == 0 {
			letters[class.Key()] = 'a' + rune(len(letters)-1)
		}
		words = append(words, fmt.Sprintf("%c%d", letters[class.Key()], class-class.Key()))
	}
	return strings.Join(words, " ")
}

func TestClasses(t *testing.T) {
	meta := func(name, value string) sdk.From { return sdk.From{Input: -1, Meta: map[string]string{name: value}} }
	for _, c := range []struct {
		rule    Rule
		from    []sdk.From
		records []string
		want    string
	}{
		{Rule{Protect: `alarm or level == "fatal"`}, nil, []string{`{"alarm":true}`, `{"alarm":false}`, `{"level":"fatal"}`, `{}`, `no JSON`}, "-1 -0 -1 -0 -0"},
		{Rule{Protect: "co > 9"}, nil, []string{`{"co":"12"}`, `{"co":"13 C"}`, `{"co":1}`}, "-1 -1 -0"},
		{Rule{Protect: "co > 9"}, []sdk.From{{Input: -1, CSV: true}}, []string{`{"CO":12}`}, "-1"},
		{Rule{Protect: `meta("topic") == "alarms"`}, []sdk.From{meta("topic", "alarms"), meta("topic", "air")}, []string{`{}`, `{}`}, "-1 -0"},
		{Rule{By: []string{"k"}}, nil, []string{`{"k":1}`, `{"k":1.0}`, `{"k":"1"}`, `{"k":"\u0031"}`, `{}`, `{"k":null}`}, "a0 a0 b0 b0 c0 c0"},
		{Rule{By: []string{"lower(a)", "b"}}, nil, []string{`{"a":"X","b":"y"}`, `{"a":"x","b":"y"}`, `{"a":"y","b":"x"}`}, "a0 a0 b0"},
		{
			Rule{Join: []byte(`{"left":{"source":"orders","key":"id"},"right":{"where":"paid","key":["order"]}}`)},
			[]sdk.From{meta("source", "orders"), {}, {}, {}, meta("source", "orders")},
			[]string{`{"id":7}`, `{"paid":true,"order":7}`, `{"paid":true}`, `{"id":7}`, `{"id":7,"paid":true,"order":8}`}, "a2 a6 -0 -0 a3",
		},
	} {
		if got := sorted(t, c.rule, c.from, c.records...); got != c.want {
			t.Errorf("%+v sorts %q as %s, want %s", c.rule, c.records, got, c.want)
		}
	}
}

func TestAFaultNamesItsKey(t *testing.T) {
	for key, rule := range map[string]Rule{"protect": {Protect: "alarm ="}, "by": {By: []string{""}}} {
		if _, err := New(rule); !errors.As(err, new(*Error)) || !strings.HasPrefix(err.Error(), key+": ") {
			t.Errorf("%+v: %v", rule, err)
		}
	}
}

func BenchmarkClassify(b *testing.B) {
	c, _ := New(Rule{Protect: `alarm or level == "fatal"`, By: []string{"station"}})
	var records abi.Records
	for i := range 500 {
		records = records.Append(uint32(i), fmt.Appendf(nil, `{"id":%d,"station":"s-%d","alarm":false,"level":"info","co":1.5}`, i, i%50))
	}
	for b.Loop() {
		c.Classify(records, nil)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(500*b.N), "ns/record")
}
