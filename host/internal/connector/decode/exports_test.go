package decode

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestQuotesAndLineEndsInEveryCombination(t *testing.T) {
	type rows = []map[string]string
	for text, want := range map[string]rows{
		"site,depth\nweir,3":                         {{"site": "weir", "depth": "3"}},
		"site,town,code\nweir,\"Ely, Cambs\",0042\n": {{"site": "weir", "town": "Ely, Cambs", "code": "0042"}},
		"x,y,z\n7,\"\",\"\"\n8,9,10":                 {{"x": "7", "y": "", "z": ""}, {"x": "8", "y": "9", "z": "10"}},
		"x,y\n7,\"say \"\"when\"\" now\"\n8,9\n":     {{"x": "7", "y": `say "when" now`}, {"x": "8", "y": "9"}},
		"x,y\n7,\"{\"\"at\"\": [1.5, 2]}\"\n":        {{"x": "7", "y": `{"at": [1.5, 2]}`}},
		"x,y\n7,8\n\"two \nlines\",9\n10,11\n":       {{"x": "7", "y": "8"}, {"x": "two \nlines", "y": "9"}, {"x": "10", "y": "11"}},
		"x,y\n7,\"up \n\"\"and\"\" \ndown\"\n8,9\n":  {{"x": "7", "y": "up \n\"and\" \ndown"}, {"x": "8", "y": "9"}},
		"x,y\n7,8\n9,ŋ":                              {{"x": "7", "y": "8"}, {"x": "9", "y": "ŋ"}},
	} {
		wanted, _ := json.Marshal(want)
		for end, escaped := range map[string]string{"\n": `\n`, "\r\n": `\r\n`} {
			var want, got rows
			_ = json.Unmarshal([]byte(strings.ReplaceAll(string(wanted), `\n`, escaped)), &want)
			for _, live := range []bool{false, true} {
				read := readEveryWay(t, Input{Name: "in", Live: live}, strings.ReplaceAll(text, "\n", end), Options{Text: Words{"*"}})
				array := "[" + strings.Join(read.bare(), ",") + "]"
				got = nil
				if json.Unmarshal([]byte(array), &got) != nil || !reflect.DeepEqual(got, want) || strings.Contains(array, "null") {
					t.Errorf("%q:\n%v\nwant %q", text, read, want)
				}
			}
		}
	}
}

// The export has semicolons, decimal commas, dotted times, a code for what is missing, spare columns and empty rows at its end.
func TestASpreadsheetsExportOfAYearsReadings(t *testing.T) {
	const hours = 9000
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	text.WriteString("Date;Time;CO(GT);S1.raw(CO);T;;\r\n")
	wantSum, wantCount := 0.0, 0
	for hour := range hours {
		co := "-200"
		if tenths := random.IntN(100); tenths > 15 {
			co = strings.TrimSuffix(fmt.Sprintf("%d,%d", tenths/10, tenths%10), ",0")
			wantSum += float64(tenths) / 10
			wantCount++
		}
		fmt.Fprintf(&text, "%02d/03/2021;%02d.00.00;%s;%d;%d,%04d;;\r\n", 1+hour/24%28, hour%24, co, 900+random.IntN(900), random.IntN(30), random.IntN(10000))
	}
	text.WriteString(strings.Repeat(";;;;;;\r\n", 100))

	got := read(t, "in.csv", text.String(), Options{Missing: Words{"-200"}})
	sum, count := 0.0, 0
	for _, record := range got.bare() {
		var row struct {
			CO *float64 `json:"CO(GT)"`
		}
		if err := json.Unmarshal([]byte(record), &row); err != nil {
			t.Fatal(err)
		}
		if row.CO != nil {
			sum += *row.CO
			count++
		}
	}
	if len(got.records) != hours || count != wantCount || math.Abs(sum-wantSum) > 1e-6 || got.rejected != nil || got.log != "" {
		t.Errorf("%d rows, %d with CO, sum %v, set aside %q, log %q", len(got.records), count, sum, got.rejected, got.log)
	}
}
