package field_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/sdk/field"
)

var pathSets = [][]field.Path{
	{{"a"}, {"b", "c"}, {"é"}, {"b", "b", "a"}},
	{{"a"}, {"c"}, {"a"}},
	{{"b"}, {"b", "a"}},
	{{}, {"c"}},
	{},
}

// reference finds a field with encoding/json.
func reference(record []byte, path field.Path) []byte {
	v := bytes.Trim(record, " \t\r\n")
	for _, name := range path {
		var members map[string]json.RawMessage
		if json.Unmarshal(v, &members) != nil {
			return nil
		}
		v = members[name]
	}
	return v
}

func checkRead(t *testing.T, r *field.Reader, paths []field.Path, record []byte) {
	t.Helper()
	valid := json.Valid(record)
	if err := r.Read(record); (err == nil) != valid {
		t.Fatalf("Read(%q) = %v, but valid is %v", record, err, valid)
	}
	for i, path := range paths {
		var want []byte
		if valid {
			want = reference(record, path)
		}
		if got, plain := r.Value(i), field.Get(record, path...); !bytes.Equal(got, want) || !bytes.Equal(plain, want) {
			t.Fatalf("%q in %q: Value is %q and Get is %q, want %q", path, record, got, plain, want)
		}
		checkValue(t, r.Value(i))
		digits, scale, ok := r.Decimal(i)
		if d, s, k := r.Value(i).Decimal(); ok != k || ok && (digits != d || scale != s) {
			t.Fatalf("%q in %q: Decimal is %v, %v, %v", path, record, digits, scale, ok)
		}
		f, ok := r.Float(i)
		if g, k := r.Value(i).Float(); ok != k || f != g {
			t.Fatalf("%q in %q: Float is %v, %v", path, record, f, ok)
		}
	}
}

var (
	names   = []string{`"a"`, `"b"`, `"c"`, `"\u0061"`, `"é"`, `"\u00e9"`, `""`, `"a name that is longer than two words"`}
	scalars = []string{
		"0", "-0", "7", "-12", "0.5", "10.25", "1e5", "-1.5E-3", "12345678", "1234567890123456", "12345678901234567890",
		"0.12345678", "-123456789012345.678", "123456789012345.6789", "123456789012345678901234.5", "0.1234567890123456789", "null", "true", "false", "[]", "{}", `[1, {"a":2}]`, `{"a":1,"c":2}`,
		`""`, `"x"`, `"exactly8"`, `"twenty-four bytes of text"`, `"a string that is a good deal longer than that"`, `"\"\\\n"`, `"\ud83d\ude00"`, `"\ud83d"`, `"北京"`,
	}
)

// template is an object with %s for each value.
func template(random *rand.Rand, depth int) string {
	space := []string{"", "", " "}[random.IntN(3)]
	var members []string
	for range random.IntN(5) {
		value := "%s"
		if depth < 3 && random.IntN(3) == 0 {
			value = template(random, depth+1)
		}
		members = append(members, names[random.IntN(len(names))]+":"+space+value)
	}
	return "{" + strings.Join(members, ","+space) + space + "}"
}

func damage(random *rand.Rand, record []byte) []byte {
	const noise = "\"\\,:{}[]-+.0e9x \x00\x1f\xff"
	at, c := random.IntN(len(record)), noise[random.IntN(len(noise))]
	switch random.IntN(4) {
	case 0:
		return record[:at]
	case 1:
		return append(record[:at], record[at+1:]...)
	case 2:
		return append(append(record[:at:at], c), record[at:]...)
	default:
		record[at] = c
		return record
	}
}

// Runs of records share a template, so that most go by a remembered shape.
func TestReaderAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, paths := range pathSets {
		r := field.NewReader(paths...)
		for range 400 {
			forms := []string{template(random, 0), template(random, 0)}
			for range 30 {
				text := forms[random.IntN(8)/7]
				for strings.Contains(text, "%s") {
					text = strings.Replace(text, "%s", scalars[random.IntN(len(scalars))], 1)
				}
				record := []byte(text)
				if random.IntN(3) == 0 {
					record = damage(random, record)
				}
				checkRead(t, r, paths, record)
			}
		}
	}
}

func TestBrokenValuesInAKnownShape(t *testing.T) {
	paths := []field.Path{{"v"}}
	for _, first := range []string{`12`, `"x"`, `true`} {
		for _, v := range []string{"12x", "007", "-", "-01", "1.", ".5", "1.e3", "1e", "+1", "1 2", "", "NaN", "tru", `"a`, `"\x"`, "\"\t\"", `"\u12"`, "1}"} {
			r := field.NewReader(paths...)
			checkRead(t, r, paths, []byte(`{"v":`+first+`}`))
			checkRead(t, r, paths, []byte(`{"v":`+v+`}`))
		}
	}
}

func TestDeepAndWideRecords(t *testing.T) {
	paths := []field.Path{{"v"}}
	r := field.NewReader(paths...)
	for _, depth := range []int{1, 20, 9990, 9999, 10000, 20_000} {
		checkRead(t, r, paths, []byte(`{"v":`+strings.Repeat("[", depth)+strings.Repeat("]", depth)+"}"))
		checkRead(t, r, paths, []byte(strings.Repeat(`{"w":`, depth)+"1"+strings.Repeat("}", depth)))
	}
	for v := range 2 {
		checkRead(t, r, paths, fmt.Appendf(nil, `{%s"v":%d}`, strings.Repeat(`"w":1,`, 5000), v))
		checkRead(t, r, paths, fmt.Appendf(nil, `{"%s":1,"v":%d}`, strings.Repeat("w", 70_000), v))
	}
}

func TestReadingDoesNotAllocate(t *testing.T) {
	r := field.NewReader(field.Path{"a"}, field.Path{"b", "c"})
	var records [][]byte
	for i := range 10 { // more shapes than are remembered
		records = append(records, fmt.Appendf(nil, `{"x%d":[1],"\u0061":1.5e3,"b":{"c":"\u00e9"}}`, i))
	}
	allocations := testing.AllocsPerRun(10, func() {
		for _, record := range records {
			err := r.Read(record)
			if f, _ := r.Value(0).Float(); err != nil || f != 1500 || !r.Value(1).Is("é") || !field.Get(record, "b", "c").Is("é") {
				t.Fatal("misread")
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte(`{"a":1.5,"b":{"c":"x"}}`), []byte(`{"a":-20,"b":{"c":"y\n"}}`))
	f.Add([]byte(`{"b":null, "c":[1]}`), []byte(`{"b":{"a":1}, "c":true}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, paths := range pathSets {
			r := field.NewReader(paths...)
			for _, record := range [][]byte{first, second, first} {
				checkRead(t, r, paths, record)
			}
		}
	})
}
