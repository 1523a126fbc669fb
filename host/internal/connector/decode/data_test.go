package decode

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// publicData is a folder of other people's data sets beside the repository.
const publicData = "../../../../../shared/data"

func readPublic(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(publicData, name))
	if os.IsNotExist(err) {
		t.Skip("the public data sets are absent")
	} else if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestCSVSpectrum(t *testing.T) {
	for _, name := range strings.Fields(`comma_in_quotes empty empty_crlf escaped_quotes json newlines
		newlines_crlf quotes_and_newlines simple simple_crlf utf8`) {
		var want, got []map[string]string
		if err := json.Unmarshal([]byte(readPublic(t, "csv-spectrum/json/"+name+".json")), &want); err != nil {
			t.Fatal(err)
		}
		for _, live := range []bool{false, true} {
			read := readEveryWay(t, Input{Name: "in", Live: live}, readPublic(t, "csv-spectrum/csvs/"+name+".csv"), Options{Text: Words{"*"}})
			array := "[" + strings.Join(read.bare(), ",") + "]"
			if got = nil; json.Unmarshal([]byte(array), &got) != nil || !reflect.DeepEqual(got, want) || strings.Contains(array, "null") {
				t.Errorf("%s:\n%v\nwant %q", name, read, want)
			}
		}
	}
}

func TestUCIAirQuality(t *testing.T) {
	got := read(t, "in.csv", readPublic(t, "uci-air-quality/AirQualityUCI.csv"), Options{Missing: Words{"-200"}})
	sum, count := 0.0, 0
	for _, record := range got.bare() {
		var row struct {
			CO *float64 `json:"CO(GT)"`
		}
		if err := json.Unmarshal([]byte(record), &row); err != nil {
			t.Fatal(err)
		}
		if row.CO != nil {
			sum, count = sum+*row.CO, count+1
		}
	}
	if mean := sum / float64(count); len(got.records) != 9357 || count != 7674 || math.Abs(mean-2.15275) > 1e-5 || got.rejected != nil || got.log != "" {
		t.Errorf("%d rows, %d with CO, mean %v, set aside %q, log %q", len(got.records), count, mean, got.rejected, got.log)
	}
}
