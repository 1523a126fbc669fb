package stateless

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

// selecting returns the config of a select whose fields v0, v1 and so on are the expressions.
func selecting(expressions ...string) string {
	var members []string
	for i, e := range expressions {
		quoted, _ := json.Marshal(e)
		members = append(members, fmt.Sprintf(`"v%d":%s`, i, quoted))
	}
	return `{"fields":{` + strings.Join(members, ",") + `}}`
}

func TestValues(t *testing.T) {
	const record = `{"price":19.99,"hour":"08","padded":" +004.50 ","big":"18446744073709551615","sci":"1.5E3","na":"NaN","empty":"",` +
		`"yes":true,"no":"FALSE","zip":10115,"peers":[{"v":1},{"v":[5, 6]}],"s":"a\u00f1b","ms":1709600000123,"ns":1709600000123456789,` +
		`"early":"2024-03-05T01:30:00+02:00","late":"2024-03-05 00:00:00.5","eu":"05/03/2024 10:00"}`
	for expression, want := range map[string]string{
		// Numbers in text, and booleans.
		"hour < 11": "true", "hour == 8": "true", "hour in (8, 9)": "true", `hour == "8"`: "false", `hour < "1"`: "true", "hour": `"08"`,
		"padded * 2": "9", "big + 1": "18446744073709551616", "sci / 3": "500", "na + 1": "null", "empty * 1": "null", "na == null": "false",
		"no == false": "true", "not no": "true", "yes + yes + no": "2", "(price > 1) * 3": "3", "yes == 1": "false",
		`contains(missing, "a")`: "null", `missing like "a"`: "null", "missing > 1": "false",
		"number(hour)": "8", "number(s)": "null", "text(price)": `"19.99"`, "text(peers[1])": `"{\"v\":[5,6]}"`, "starts_with(zip, 10)": "true",
		"greatest(hour, 7.5, missing)": "8", `least(hour, "1")`: `"08"`, "greatest(missing, null)": "null",
		// Decimals.
		"price * 100": "1999", "0.1 * 3 == 0.3": "true", "0.3 / 0.1": "3", "1 / 3": "0.3333333333333333", "1 / 3 * 3": "1", "12.3 / 1000": "0.0123",
		"ms / 1000": "1709600000.123", "ns / 1000000": "1709600000123.456789", "ns - 1709600000123456788": "1", "ns % 1000": "789",
		"5.5 % -2": "1.5", "1 % 0": "null", "1e400 * 10": "1e401", "1e-30 * 2": "2e-30", "1e9999 + 1": "null", "pow(10, 400)": "null",
		"round(2.675, 2)": "2.68", "round(-0.5)": "-1", "round(1250, -2)": "1300", "floor(-1e-30)": "-1", "round(ns / 7)": "244228571446208100",
		// Elements.
		"peers[1].v[0]": "5", "peers[0]": `{"v":1}`, "peers[hour - 7].v[-1]": "6", "peers[2].v": "null", "length(peers)": "2", "length(s)": "3",
		// Times.
		"early < late": "true", `late > "2024-03-05T00:00:00Z"`: "true", `late == "2024-03-05T00:00:00.5Z"`: "false", `late < "9999-12-31"`: "true",
		"least(late, early)": `"2024-03-05T01:30:00+02:00"`, "time(early)": `"2024-03-04T23:30:00Z"`, "time(ms)": `"2024-03-05T00:53:20.123Z"`,
		`time(eu, "%d/%m/%Y %H:%M", "Europe/Rome")`: `"2024-03-05T09:00:00Z"`, `date_trunc("day", late) == "2024-03-05"`: "true",
		`date_trunc("day", early, "+02:00")`: `"2024-03-04T22:00:00Z"`, `hour(early, "Asia/Kolkata")`: "5", "epoch(ns)": "1709600000.123456789",
		`date_trunc("hour", early, "Asia/Kolkata")`: `"2024-03-04T23:30:00Z"`, `format_time(late, "%d.%m. %H", "-01:00")`: `"04.03. 23"`,
		`date_trunc("day", "2018-11-04T15:00:00Z", "America/Sao_Paulo")`: `"2018-11-04T03:00:00Z"`,
		"make_time(2024, 3, hour)":                                       `"2024-03-08T00:00:00Z"`, "make_time(2024, 3, 5, 24)": `"2024-03-06T00:00:00Z"`, "year(na)": "null",
		// Set aside.
		"make_time(2023, 2, 29)": "make_time(2023, 2, 29) is no time of the calendar", "time(eu)": "time(x, layout)",
		"sqrt(-price)": "is negative", "ln(0)": "is not above 0", "time(late) - 1": "epoch()", "substring(s, price)": "not a whole number",
	} {
		result := run(t, Select, selecting(expression), record, record)
		switch {
		case len(result.Rejected) > 0:
			if json.Valid([]byte(want)) || !strings.Contains(result.Rejected[0].Reason, want) {
				t.Errorf("%s: %s, want %s", expression, result.Rejected[0].Reason, want)
			}
		case result.Records[0] != `{"v0":`+want+`}` || result.Records[1] != result.Records[0]:
			t.Errorf("%s gave %s, want %s", expression, result.Records, want)
		}
	}
}

func randomNumber(random *rand.Rand) string {
	digits := func(n int) string { return fmt.Sprintf("%019d%019d", random.Int64(), random.Int64())[38-n:] }
	size := func() int { return 1 + random.IntN([]int{2, 9, 20}[random.IntN(3)]) }
	number := []string{"", "-"}[random.IntN(2)] + []string{"0", "9" + digits(size()-1), "1" + digits(size()-1)}[random.IntN(3)]
	if random.IntN(3) > 0 {
		number += "." + digits(size())
	}
	if random.IntN(8) == 0 {
		number += fmt.Sprint("e", random.IntN(60)-30)
	}
	return number
}

func TestArithmeticIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []string
	for range 5000 {
		records = append(records, fmt.Sprintf([]string{`{"a":%s,"b":%s}`, `{"a":"%s","b":%s}`}[random.IntN(2)], randomNumber(random), randomNumber(random)))
	}
	exact := func(n json.Number) *big.Rat { r, _ := new(big.Rat).SetString(string(n)); return r }
	whole := func(n *big.Int) *big.Rat { return new(big.Rat).SetInt(n) }
	expressions := []string{"a + b", "a - b", "a * b", "a * b - a", "floor(a)", "round(a, 3)", "if(a < b, 1, 0)", "abs(a) % 12.5", "a / b"}
	for i, output := range run(t, Select, selecting(expressions...), records...).Records {
		var in, out map[string]json.Number
		if json.Unmarshal([]byte(records[i]), &in) != nil || json.Unmarshal([]byte(output), &out) != nil {
			t.Fatalf("%s gave %s", records[i], output)
		}
		a, b, r := exact(in["a"]), exact(in["b"]), func() *big.Rat { return new(big.Rat) }
		steps := r().Quo(r().Abs(a), big.NewRat(25, 2))
		for j, want := range []*big.Rat{
			r().Add(a, b), r().Sub(a, b), r().Mul(a, b), r().Sub(r().Mul(a, b), a), whole(new(big.Int).Div(a.Num(), a.Denom())),
			exact(json.Number(a.FloatString(3))), big.NewRat(int64(max(0, b.Cmp(a))), 1),
			r().Sub(r().Abs(a), r().Mul(whole(new(big.Int).Div(steps.Num(), steps.Denom())), big.NewRat(25, 2))),
		} {
			if got := out[fmt.Sprint("v", j)]; exact(got).Cmp(want) != 0 {
				t.Fatalf("%s of %s is %s, want %s", expressions[j], records[i], got, want.FloatString(40))
			}
		}
		if b.Sign() != 0 && a.Sign() != 0 {
			if ratio, _ := r().Quo(exact(out["v8"]), r().Quo(a, b)).Float64(); ratio < 1-1e-15 || ratio > 1+1e-15 {
				t.Fatalf("a / b of %s is %s", records[i], out["v8"])
			}
		}
	}
}
