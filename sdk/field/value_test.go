package field_test

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/sdk/field"
)

// checkValue holds v's methods to the standard library.
func checkValue(t *testing.T, v field.Value) {
	t.Helper()
	f, isFloat := v.Float()
	wantFloat, _ := strconv.ParseFloat(string(v), 64)
	if isFloat != (v.Kind() == field.Number) || f != wantFloat {
		t.Fatalf("Float of %q = %v, %v", v, f, isFloat)
	}
	i, isInt := v.Int()
	if want, err := strconv.ParseInt(string(v), 10, 64); isInt != (err == nil) || isInt && i != want {
		t.Fatalf("Int of %q = %v, %v", v, i, isInt)
	}
	if digits, scale, ok := v.Decimal(); ok {
		want, _ := new(big.Rat).SetString(string(v))
		if want == nil || big.NewRat(digits, int64(math.Pow10(scale))).Cmp(want) != 0 {
			t.Fatalf("Decimal of %q = %v, %v", v, digits, scale)
		}
	}
	var want string
	if v.Kind() == field.String && utf8.Valid(v) && json.Unmarshal(v, &want) == nil {
		if text, _ := v.Text(); string(text) != want || !v.Is(want) || v.Is(want+"x") || want != "" && v.Is(want[1:]) {
			t.Fatalf("Text of %q = %q, or Is disagrees", v, text)
		}
	}
}

func TestNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	numbers := []string{"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "9007199254740993", "1e999"}
	digits := func(n int) (s string) {
		for range n {
			s += strconv.Itoa(random.IntN(10))
		}
		return s
	}
	for range 20_000 {
		number := []string{"", "-"}[random.IntN(2)] + strconv.Itoa(1+random.IntN(9)) + digits(random.IntN(21))
		if random.IntN(2) == 0 {
			number += "." + digits(1+random.IntN(18))
		}
		numbers = append(numbers, number)
	}
	for _, number := range numbers {
		// What lies in a value's spare capacity is not part of it.
		for _, after := range []string{"", strings.Repeat(",", 40), strings.Repeat("7", 40), "." + strings.Repeat("5,", 20)} {
			text := []byte(number + after)
			checkValue(t, text[:len(number):len(text)])
		}
	}
}

func TestAppendStringRoundTrips(t *testing.T) {
	for text, want := range map[string]string{"": "", "a\"b\\c\n\t\r\x00\x7f": "a\"b\\c\n\t\r\x00\x7f", "北京😀": "北京😀", "a\xffb": "a\ufffdb"} {
		var got string
		if err := json.Unmarshal(field.AppendString(nil, []byte(text)), &got); err != nil || got != want {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	}
}

func TestAppendFloat(t *testing.T) {
	floats := []float64{0, 1, -2.5, 1e-6, 1e-7, 1.5e-10, 1 << 53, 1e20, 1e21, 1.0 / 3, math.MaxFloat64, math.Inf(1), math.NaN()}
	random := rand.New(rand.NewPCG(1, 1))
	for digits := range 18 {
		for scale := -3; scale < 24; scale++ {
			top := int64(math.Pow10(digits))
			for range 100 {
				f := float64(random.Int64N(top)+1) / math.Pow10(scale)
				floats = append(floats, f, -f, math.Nextafter(f, 0))
			}
			floats = append(floats, float64(top-1)/math.Pow10(scale), float64(top+1)/math.Pow10(scale))
		}
	}
	for _, f := range floats {
		want, err := json.Marshal(f)
		if err != nil {
			want = []byte("null")
		}
		if got := field.AppendFloat(nil, f); string(got) != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestElements(t *testing.T) {
	var got []string
	for v := range field.Parse([]byte(` [1, "a,]" ,[2], false ] `)).Elements() {
		got = append(got, string(v))
		if value, ok := v.Bool(); value || ok != (string(v) == "false") {
			t.Errorf("Bool of %s = %v, %v", v, value, ok)
		}
	}
	if want := `1|"a,]"|[2]|false`; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
