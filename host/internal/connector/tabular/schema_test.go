package tabular

import (
	"fmt"
	"strings"
	"testing"
)

func TestAColumnGetsTheNarrowestTypeThatLosesNothing(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]Type{
		`null`: Null, `null|true`: Bool, `1|-9223372036854775808`: Int, `1|null|2.5|1e3`: Float,
		`9007199254740993|0.5`: Exact, `9223372036854775808`: Exact, `1e999`: Exact,
		`12345678901234567.89`: Exact, `123456789012345.67`: Exact, `0.30000000000000004|0.1000000000000000055511`: Float,
		`"2024-07-01"`: Date, `"2024-07-01"|"2024-07-01 10:00"`: Clock, `"2024-07-01T10:00:00.5"|"2024-07-01T10:00:00-03:00"`: Instant,
		`"2024-07-01"|"soon"`: Text, `"2024-02-30"`: Text, `"2024/07/01"`: Text, `"2024-07-01_10:00"`: Text, `"9999-12-31"`: Text,
		`"17"`: Text, `1|"NA"`: Text, `1|true`: Text, `"2024-07-01"|1`: Text, `[1]|2`: JSON,
	} {
		var s Schema
		for value := range strings.SplitSeq(values, "|") {
			s.Learn([]byte(`{"v":` + value + `}`))
		}
		if got := s.Columns[0].Seen.Type(); got != want {
			t.Errorf("%s: got type %d, want %d", values, got, want)
		}
	}
}

func TestSplitMissesNoField(t *testing.T) {
	t.Parallel()
	var s Schema
	for _, c := range [][2]string{
		{`{}`, `[]`}, {`{"a":1}`, `[1]`}, {`{"a":1,"":2}`, `[1 2]`}, {`{ "\u0061": 3, "a.b": 4 }`, `[3  4]`}, {`{"a":5,"a":6}`, `[6  ]`}, {`1`, `no`}, {`{"a":}`, `no`},
	} {
		got := "no"
		if values, isObject := s.Split([]byte(c[0])); isObject {
			got = fmt.Sprintf("%s", values)
		}
		if got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestFieldsPastTheLimitShareAColumn(t *testing.T) {
	t.Parallel()
	var s Schema
	record := `{"other_fields":0`
	for i := range MaxColumns + 1 {
		record += fmt.Sprintf(`,"f%d":%d`, i, i)
	}
	for range 2 {
		values, _ := s.Learn([]byte(record + "}"))
		if last := s.Columns[len(s.Columns)-1]; len(values) != MaxColumns+1 || last.Name != "other_fields_" || string(values[MaxColumns]) != `{"f999":999,"f1000":1000}` {
			t.Fatalf("%d values, and %s in %s", len(values), values[len(values)-1], last.Name)
		}
	}
}
