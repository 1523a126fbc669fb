//go:build !race

package project

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

var (
	probePaths = [][]string{{"a"}, {"b", "c"}, {"b"}, {"é"}, {""}}
	someNames  = []string{`"a"`, `"b"`, `"b"`, `"c"`, `"é"`, `""`, `"\u0061"`, `"\u00E9"`, `"ab"`, `"A"`, `"a\u0000"`, `"a longer name"`}
	someValues = []string{
		`null`, `true`, `false`, `0`, `-0`, `7`, `-12.5`, `0.1`, `1e3`, `2.5E-7`, `1e999`, `123456789012345`, `0.30000000000000004`,
		`9223372036854775807`, `9223372036854775808`, `-9223372036854775808`, `-9223372036854775809`, `99999999999999999999`,
		`""`, `"x"`, `"more than eight bytes"`, `"é\n😀"`, `"\u00e9\u000a\ud83d\ude00"`, `"é\n😀!"`, `"é\n"`, `"\"\\\/\b\f\n\r\t\u0000"`,
	}
)

func randomJSON(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	space := func() string { return pick("", "", "", "", " ", "\t\r\n ") }
	if random.IntN(3) < depth {
		return space() + pick(someValues...) + space()
	}
	brackets, parts := pick("{}", "{}", "{}", "[]"), make([]string, random.IntN(5))
	for i := range parts {
		if parts[i] = randomJSON(random, depth+1); brackets == "{}" {
			parts[i] = space() + pick(someNames...) + space() + ":" + parts[i]
		}
	}
	return brackets[:1] + strings.Join(parts, ",") + space() + brackets[1:]
}

// damage cuts text short, or drops or replaces one byte.
func damage(random *rand.Rand, text string) string {
	const bytes = "\"\\{}[],:0-+.eE \x00\x1fut"
	at := random.IntN(len(text))
	return text[:at] + []string{"", text[at+1:], string(bytes[random.IntN(len(bytes))]) + text[at+1:]}[random.IntN(3)]
}

// checkFields holds each field reader to encoding/json.
func checkFields(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	random := rand.New(rand.NewPCG(1, 2))
	documents := append([]string{"", " ", "1 1", `{"a":1,}`, `[1,]`, `{"a":01}`, `{"a":"\ud800"}x`}, someValues...)
	for _, depth := range []int{1000, 10000, 1000000} {
		documents = append(documents, `{"x":`+strings.Repeat("[", depth)+strings.Repeat("]", depth)+"}")
	}
	for range 2000 {
		text := randomJSON(random, 0)
		documents = append(documents, text, damage(random, text))
	}
	for _, text := range documents {
		result := feed(t, o, abi.Header{}, "j"+text)
		if valid := json.Valid([]byte(text)); valid != (len(result.Rejected) == 0) || faulted(result) && len(text) < 10000 {
			t.Fatalf("%.200q: valid is %t, but rejected is %.200v", text, valid, result.Rejected)
		} else if !valid || !wellFormedText(text) {
			continue
		}
		var want []string
		for _, path := range probePaths {
			want = append(want, describe(lookUp([]byte(text), path))...)
		}
		if got := texts(result); !slices.EqualFunc(got, append(want, "batch"), sameOutput) {
			t.Fatalf("%q:\n got %q\nwant %q", text, got, want)
		}
	}
}

// faulted is allowed only of the deepest records, which may reach the limit on the stack before that on depth.
func faulted(result sandbox.Result) bool { return len(result.Rejected) > 0 && result.Rejected[0].Fault }

// wellFormedText is false for broken UTF-8 and lone surrogates, which each language's strings treat in their own way.
func wellFormedText(text string) bool {
	return utf8.ValidString(text) && !strings.Contains(strings.ReplaceAll(text, `\ud83d\ude00`, ""), `\ud`)
}

// sameOutput compares floats by value. AssemblyScript's parseFloat may be off in the last bit.
func sameOutput(got, want string) bool {
	a, errA := strconv.ParseFloat(strings.TrimPrefix(got, "float "), 64)
	b, errB := strconv.ParseFloat(strings.TrimPrefix(want, "float "), 64)
	return got == want || strings.HasPrefix(want, "float ") && errA == nil && errB == nil && math.Nextafter(a, b) == b
}

func lookUp(value []byte, path []string) []byte {
	for _, name := range path {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil {
			return nil
		}
		value = object[name]
	}
	return value
}

// describe is what a probe emits for a value.
func describe(raw []byte) []string {
	kind, text, rest := 0, "", []string(nil)
	switch number, _ := strconv.ParseFloat(string(raw), 64); {
	case len(raw) == 0:
	case raw[0] == 'n':
		kind = 1
	case raw[0] == 't' || raw[0] == 'f':
		kind, rest = 2, []string{string(raw)}
	case raw[0] == '"':
		_ = json.Unmarshal(raw, &text)
		kind, rest = 4, []string{text}
	case raw[0] == '[':
		kind, rest = 5, children(raw)
	case raw[0] == '{':
		kind, rest = 6, children(raw)
	default:
		if whole, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			rest = append(rest, fmt.Sprint("int ", whole))
		}
		kind, rest = 3, append(rest, strings.NewReplacer("+Inf", "null", "-Inf", "null").Replace(fmt.Sprint("float ", number)))
	}
	return append([]string{fmt.Sprintf("kind %d %t", kind, text == "é\n😀"), string(raw)}, rest...)
}

// children returns the text of each name and value in an object or array.
func children(raw []byte) (parts []string) {
	for rest := raw[1 : len(raw)-1]; ; {
		var part json.RawMessage
		rest = bytes.TrimLeft(rest, " \t\r\n,:")
		if json.NewDecoder(bytes.NewReader(rest)).Decode(&part) != nil {
			return parts
		}
		parts, rest = append(parts, string(part)), rest[len(part):]
	}
}

func checkQuoting(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	wantRecords(t, feed(t, o, abi.Header{}, "q", "qa\"b\\c\n\t\r\x00\x1f é€😀"),
		`""`, `"a\"b\\c\n\t\u000d\u0000\u001f é€😀"`, "batch")
}
