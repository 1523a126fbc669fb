package decode

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRows(t *testing.T) {
	checkExamples(t, "in.csv", []example{
		{name: "quotes", input: "a,b\n\"x, \"\"y\"\"\", \"z\" \n5\" disk,\"l1\r\nl2\"\n\\,\x01\n",
			records: list(`2: {"a":"x, \"y\"","b":"z"}`, `3: {"a":"5\" disk","b":"l1\r\nl2"}`, `5: {"a":"\\","b":"\u0001"}`)},
		{name: "short and long rows", input: "a,b,c\n1,2\n3,4,5\n6,7,8,9\n1,2,3,,\n",
			records: list(`3: {"a":3,"b":4,"c":5}`, `5: {"a":1,"b":2,"c":3}`), rejected: list("2: 1,2", "4: 6,7,8,9"), says: "2 cells, but the header has 3"},
		{name: "short rows of words first", input: "a,b,c\nx,y\nz,w\np,q,r\n",
			records: list(`4: {"a":"p","b":"q","c":"r"}`), rejected: list("2: x,y", "3: z,w")},
		{name: "long row of words first", input: "name,city\nBo,Paris,France\nAl,Rome\n",
			records: list(`3: {"name":"Al","city":"Rome"}`), rejected: list("2: Bo,Paris,France")},
		{name: "unclosed quote up to the end", input: "a,b\n1,\"x\n2,y\n3,z",
			records: list(`3: {"a":2,"b":"y"}`, `4: {"a":3,"b":"z"}`), rejected: list(`2: 1,"x`), says: "quote is not closed"},
		{name: "unclosed quote up to the next", input: "a,b\n1,\"x\n2,y\n3,\"z\"\n",
			records: list(`3: {"a":2,"b":"y"}`, `4: {"a":3,"b":"z"}`), rejected: list(`2: 1,"x`)},
		{name: "unclosed quote that closes into a misfit", input: "a,b\n0,w\n\"1,x\n2,5\"\n",
			records: list(`2: {"a":0,"b":"w"}`, `4: {"a":2,"b":"5\""}`), rejected: list(`3: "1,x`)},
		{name: "broken row of several lines", input: "a,b\n0,w\n1,\"x\n2,y\nz\",and,more\n3,v\n",
			records: list(`2: {"a":0,"b":"w"}`, `6: {"a":3,"b":"v"}`), rejected: list("3: 1,\"x\n2,y\nz\",and,more")},
		{name: "stray quotes between tabs", input: "a\tb\tc\n0\tw\t0\n1\t\"x\t2\n3\ty\t4\n5\t6\"\t7\n", says: "quotes: none",
			records: list(`2: {"a":0,"b":"w","c":0}`, `3: {"a":1,"b":"\"x","c":2}`, `4: {"a":3,"b":"y","c":4}`, `5: {"a":5,"b":"6\"","c":7}`)},
		{name: "perhaps stray quotes", input: "a,b\n1,\"x\n2,y\"\n", records: list(`2: {"a":1,"b":"x\n2,y"}`), says: "quotes: none"},
		{name: "guards", input: "\"'@a\",b\n\"'=1\",'=2\n\"''-x\",\"'tis\"\n", records: list(`2: {"@a":"=1","b":"'=2"}`, `3: {"@a":"'-x","b":"'tis"}`)},
		{name: "empty rows", input: "a,b\n1,2\n,\n\"\",\"\"\n\"\",\n", records: list(`2: {"a":1,"b":2}`, `5: {"a":null,"b":null}`)},
		{name: "text after a quote", input: "a\tb\n1\t2\n\"Hi\" there\t3\n", records: list(`2: {"a":1,"b":2}`),
			rejected: list("3: \"Hi\" there\t3"), says: "quotes: none"},
		{name: "no quotes", input: "a\tb\n\"Hi\" there\t3\n", opts: Options{Quotes: "none"}, records: list(`2: {"a":"\"Hi\" there","b":3}`)},
		{name: "single quotes", input: "a,b\n'it''s, so',3\n", opts: Options{Quotes: "single"}, records: list(`2: {"a":"it's, so","b":3}`)},
		{name: "spaces", input: "a   b\n 1  \"x y\" \n", opts: Options{Delimiter: "space"}, records: list(`2: {"a":1,"b":"x y"}`)},
		{name: "joined files", input: "a,b\n1,2\n\ufeffa,b\n3,4\n", records: list(`2: {"a":1,"b":2}`, `4: {"a":3,"b":4}`), says: "repeats the header"},
		{name: "empty cells", input: "a,b,c\n,\"\",1\n", opts: Options{Text: Words{"b"}}, records: list(`2: {"a":null,"b":"","c":1}`)},
		{name: "missing", input: "a;b;c;d\nNA;-200,0;-2000;NAN\n", opts: Options{Missing: Words{"NA", "-200"}},
			records: list(`2: {"a":null,"b":null,"c":-2000,"d":"NAN"}`)},
		{name: "text", input: "a,b\n1.50, 2\n", opts: Options{Text: Words{"*"}}, records: list(`2: {"a":"1.50","b":" 2"}`)},
		{name: "units", input: "k,v\n,ppm\nx,1\ny,2\n", records: list(`3: {"k":"x","v":1}`, `4: {"k":"y","v":2}`), rejected: list("2: ,ppm"), says: "looks like units", fileOnly: true},
		{name: "perhaps units", input: "k,v\nw,ppm\nx,1\ny,2\n", records: list(`2: {"k":"w","v":"ppm"}`, `3: {"k":"x","v":1}`, `4: {"k":"y","v":2}`), says: "names or units", fileOnly: true},
		{name: "misspelt text column", input: "zip,b\n1,2\n", opts: Options{Text: Words{"Zip"}}, records: list(`2: {"zip":1,"b":2}`), says: `did you mean \"zip\"`},
	})
}

func TestTotals(t *testing.T) {
	const rows = "k,v,w\nx,0.1,1\ny,0.2,\n"
	records := list(`2: {"k":"x","v":0.1,"w":1}`, `3: {"k":"y","v":0.2,"w":null}`)
	and := func(more ...string) []string { return slices.Concat(records, more) }
	checkExamples(t, "in.csv", []example{
		{name: "sums", input: rows + "Total,0.30,1\n", records: records, says: "in.csv:4: skipped the last row"},
		{name: "some sums, and notes", input: rows + "\nTOTAL:,,1\r\n,,\r\nSource: us\n", records: records, rejected: list("7: Source: us")},
		{name: "other numbers", input: rows + "Total,0.3,2", records: records, rejected: list("4: Total,0.3,2"), says: "not the columns' sums"},
		{name: "no numbers", input: rows + "Total,,\n", records: records, rejected: list("4: Total,,")},
		{name: "not last", input: rows + "Total,0.3,1\nz,1,1\n", records: and(`4: {"k":"Total","v":0.3,"w":1}`, `5: {"k":"z","v":1,"w":1}`)},
		{name: "joined files", input: rows + "Total,0.3,1\n\ufeffk,v,w\nz,5,5\nTotal,5,5\n", records: and(`6: {"k":"z","v":5,"w":5}`)},
		{name: "declared text", input: rows + "Total,0.3,1\n", opts: Options{Text: Words{"k"}}, records: and(`4: {"k":"Total","v":0.3,"w":1}`)},
		{name: "quoted on purpose", input: rows + "\"Total\",0.3,1\n", records: and(`4: {"k":"Total","v":0.3,"w":1}`)},
		{name: "all in quotes", input: "\"k\";\"v\"\n\"x\";\"1.000,5\"\n\"Total\";\"1.000,5\"\n", records: list(`2: {"k":"x","v":1000.5}`)},
		{name: "missing values", input: "k,v\nx,-200\ny,1\nTotal,1\n", opts: Options{Missing: Words{"-200"}}, records: list(`2: {"k":"x","v":null}`, `3: {"k":"y","v":1}`)},
	})
}

func TestLaterHeaders(t *testing.T) {
	const rows, first = "a,b,c\n1,2,3\n", `2: {"a":1,"b":2,"c":3}`
	checkExamples(t, "in.csv", []example{
		{name: "another order", input: rows + "C, a ,b\n6,4,5\na,b,c\n7,8,9\n", records: list(first, `4: {"c":6,"a":4,"b":5}`, `6: {"a":7,"b":8,"c":9}`)},
		{name: "more columns", input: rows + "z,a,b,c\n0,4,5,6\n", records: list(first, `4: {"z":0,"a":4,"b":5,"c":6}`)},
		{name: "fewer columns", input: rows + "c,a\n6,4\n", records: list(first, `4: {"c":6,"a":4}`)},
		{name: "names as data", input: rows + "a,b,\na,a,b\na,b,x\n\"a\",b,c\n",
			records: list(first, `3: {"a":"a","b":"b","c":null}`, `4: {"a":"a","b":"a","c":"b"}`, `5: {"a":"a","b":"b","c":"x"}`, `6: {"a":"a","b":"b","c":"c"}`)},
		{name: "renamed", input: "a,b\n1,2\nb,a\n4,3\na,b\n5,6\n", opts: Options{Header: 1, Columns: Words{"x", "y"}},
			records: list(`2: {"x":1,"y":2}`, `4: {"y":4,"x":3}`, `6: {"x":5,"y":6}`)},
	})
}

func TestALayoutOutlivesARotation(t *testing.T) {
	for _, opts := range []Options{{}, {Header: 1}} {
		old := NewReader(Input{Reader: strings.NewReader("site;v\nwest;1,5\n"), Name: "log"}, opts)
		drain(t, old, 10, &outcome{}, nil)
		for input, want := range map[string]string{
			"north;1,234\n": `{"site":"north","v":1.234}`, "north;NA\n": `{"site":"north","v":"NA"}`, "5\nnorth;\n": `{"site":"north","v":null}`,
			"site;v\nnorth;2\n": `{"site":"north","v":2}`, "v;site\n2;north\n": `{"v":2,"site":"north"}`,
			"town;w\nnorth;2\n": `{"town":"north","w":2}`, "site,v\nnorth,2\n": `{"site":"north","v":2}`,
		} {
			got := readFrom(t, Input{Reader: strings.NewReader(input), Name: "log", Live: true, Before: new(old.State())}, opts, 10)
			if !slices.Equal(got.bare(), list(want)) {
				t.Errorf("%q:\n%v", input, got)
			}
		}
	}
}

func TestHeadless(t *testing.T) {
	got := readFrom(t, Input{Reader: strings.NewReader("x;2,5\n"), Headless: true}, Options{Format: CSV}, 10)
	if !slices.Equal(got.records, list(`1: {"column1":"x","column2":2.5}`)) {
		t.Fatal(got)
	}
}

// Rows taken one at a time never go the fast way.
func TestTheFastWayAgreesWithTheSlow(t *testing.T) {
	t.Parallel()
	cells := strings.Split(`0|-0|7|-12|007|1.5|-0.25|2,5|1.234|1,234|1.|.5|-|1e5|12345678|1234567890123.45678|1234567890123456789|-200|-200.0|NA|`+
		`1234567.5|123456.7|-123456.7|0.000001|123456789012345|-123456789012345|1234567890123456|12345678.5|abcdefgh|abcdefghijklmnop|abcdefghijklmno |1é||| |x|a|b|c|Total|a word that is longer than a block|é|é |\ufeffx|2024-01-31|12:30|5-|1/2%|$5| 1|1 |x |"x"|"1.5"|"2,5"|""|"a""b"|"'=1"|"x" |x"y|\|3fa9`, "|")
	cells = append(cells, "\xe9", "\ufeffa", "x\ty", "\"x\ny\"", "\x00")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 400 {
		delimiter, end := pick(",", ";", "\t"), pick("\n", "\n", "\r\n", "\r")
		header := strings.Split(pick("a,b,c", "a", ",a,b", "a,b,,", "a,a name that is longer than two blocks", "1,2,3"), ",")
		input := strings.Join(header, delimiter) + end
		for range 40 {
			row := make([]string, len(header)+random.IntN(20)/19)
			for i := range row {
				row[i] = pick(cells[:7+random.IntN(len(cells)-6)]...)
			}
			input += strings.Join(row, delimiter) + end
		}
		opts := Options{Header: 1, Decimal: pick("", "", "point", "comma"), Missing: strings.Fields(pick("", "", "NA -200")), Text: strings.Fields(pick("", "", "b"))}
		var outcomes [2]outcome
		var sums [2][]float64
		for i, limit := range []int{1, 1000} {
			r := NewReader(Input{Reader: strings.NewReader(input), Name: "in.csv"}, opts)
			drain(t, r, limit, &outcomes[i], nil)
			sums[i] = r.State().Sums
		}
		if !outcomes[1].equal(&outcomes[0]) || !slices.EqualFunc(sums[0], sums[1], func(a, b float64) bool { return math.Abs(a-b) <= 1e-12*math.Abs(a)+1e-2 }) {
			t.Fatalf("%q with %+v:\n%v%v\nwant\n%v%v", input, opts, &outcomes[1], sums[1], &outcomes[0], sums[0])
		}
	}
}

func TestHeaders(t *testing.T) {
	checkExamples(t, "in.csv", []example{
		{name: "empty input", input: ""},
		{name: "header alone", input: "a,b\n"},
		{name: "header and blank lines", input: "a,b\r\n\r\n", says: "no row follows", fileOnly: true},
		{name: "wrong encoding", input: "a,b\n1,2\n", opts: Options{Encoding: "utf-16"}, says: "no row follows", fileOnly: true},
		{name: "wrong delimiter", input: "a,b\n1,x\n", opts: Options{Delimiter: ";"}, records: list(`2: {"a,b":"1,x"}`), says: "if ',' is between its names"},
		{name: "title and header alone", input: "Report\na,b\n"},
		{name: "duplicate names", input: "a,a,a_2,a\n1,2,3,4\n", records: list(`2: {"a":1,"a_3":2,"a_2":3,"a_4":4}`), says: "two columns"},
		{name: "empty names", input: ",a,b,\n0,x,y,\n1,x,y,z\n", records: list(`2: {"column1":0,"a":"x","b":"y"}`, `3: {"column1":1,"a":"x","b":"y","column4":"z"}`)},
		{name: "name of two lines", input: "\"a\nb\",c\n1,2\n", records: list(`3: {"a\nb":1,"c":2}`)},
		{name: "years", input: "GDP\nland,2019,2020\nx,1,2\n", records: list(`3: {"land":"x","2019":1,"2020":2}`)},
		{name: "commas in names", input: "T, C;p, hPa\n1,5;2,5\n", records: list(`2: {"T, C":1.5,"p, hPa":2.5}`)},
		{name: "semicolons in cells", input: "id,tags\n1,a;b\n2,c;d\n", records: list(`2: {"id":1,"tags":"a;b"}`, `3: {"id":2,"tags":"c;d"}`)},
		{name: "one column", input: "v\n1,5\n\n2,5\n", records: list(`2: {"v":1.5}`, `4: {"v":2.5}`)},
		{name: "one column of words", input: "name\nBo\nDoe, Jane\nAl\n", records: list(`2: {"name":"Bo"}`, `3: {"name":"Doe, Jane"}`, `4: {"name":"Al"}`)},
		{name: "one column with a title", input: "My title\n\nv\n1\n", records: list(`4: {"v":1}`)},
		{name: "labels above", input: "Station:,North\nExported:,2024-01-31\n\nt,a,b\nx,1,2\n", records: list(`5: {"t":"x","a":1,"b":2}`), says: "set header"},
		{name: "pairs above", input: "Station,North\nUnit,ppm\n\nt,a\nx,1\n", records: list(`5: {"t":"x","a":1}`), fileOnly: true},
		{name: "comments above", input: "# made by x, y\n# on z, w\na,b\n1,2\n", records: list(`4: {"a":1,"b":2}`)},
		{name: "title with a comma", input: "Air, daily\na,b\n1,2\n", records: list(`3: {"a":1,"b":2}`)},
		{name: "empty row below", input: "a,b\n\nx,NA\ny,1\n", records: list(`3: {"a":"x","b":"NA"}`, `4: {"a":"y","b":1}`)},
		{name: "Excel's hint", input: "sep=:\r\na:b\r\n1:2\r\n", records: list(`3: {"a":1,"b":2}`)},
		{name: "no header", input: "1,2.5\n3,4\n", fails: true, says: "name its columns with columns"},
		{name: "no header above words", input: "x,2.5\ny,4\n", fails: true, says: "name its columns with columns"},
		{name: "perhaps no header", input: "x,2\ny,4\n", records: list(`2: {"x":"y","2":4}`), says: "name its columns with columns"},
		{name: "columns", input: "1;2,5\n3;4\n", opts: Options{Columns: Words{"a", "b"}}, records: list(`1: {"a":1,"b":2.5}`, `2: {"a":3,"b":4}`)},
		{name: "columns renamed", input: "T\r\nx,y\r\n3,4\r\n", opts: Options{Header: 2, Columns: Words{"a", "b"}}, records: list(`3: {"a":3,"b":4}`)},
		{name: "header given", input: "a,b\r\n1,2\r\n3,4\r\n", opts: Options{Header: 2}, records: list(`3: {"1":3,"2":4}`)},
		{name: "header past the end", input: "a,b\n", opts: Options{Header: 5}, fails: true, says: "header is line 5"},
		{name: "unclosed quote in the header", input: "\"a,b\n1,2\n", fails: true, says: "line 1: the header has a quote"},
	})
}

func TestNumbers(t *testing.T) {
	for cell, want := range map[string]string{
		"0": "0", "-0": "-0", "1.50": "1.50", "-.5": "-0.5", "+5": "5", "+1.5": "1.5", "\u22123": "-3", " 7 ": "7",
		"1e5": "1e5", "1.5E-07": "1.5E-07", "2,5e3": "2.5e3", "0,123": "0.123", "1234,567": "1234.567",
		"1,234.5": "1234.5", "1.234,5": "1234.5", "1,234,567": "1234567", "1 234,5": "1234.5", "1\u00a0234": "1234", "1'234.5": "1234.5",
		"9223372036854775807": "9223372036854775807", "0.12345678901234567890123": "0.12345678901234567890123",
		"08123": "", "00": "", "-01.5": "", "18446744073709551615": "18446744073709551615", "18446744073709551616": "", "-9223372036854775809": "", "+4915112345678": "", "600 123 456": "", "1e999": "", "1e-999": "", "123456e7": "",
		"192.168.100.200": "", "1.2.3": "", "18.00.00": "", "1,23,4": "", "5.": "", "-": "", ".": "", "+-1": "", "--1": "", "NaN": "", "0x1F": "", "1_000": "", "12%": "", "true": "",
	} {
		if want == "" {
			quoted, _ := json.Marshal(cell)
			want = string(quoted)
		}
		got := read(t, "in.csv", "k;v\nx;"+cell+"\n", Options{})
		if strings.Join(got.bare(), "") != `{"k":"x","v":`+want+"}" {
			t.Errorf("%q: want %s, got %v", cell, want, got)
		}
	}
}

func TestNumbersInDisguiseAreMentioned(t *testing.T) {
	for cell, want := range map[string]bool{"(0.75)": true, "0.75-": true, "12 %": true, "$5": true, "5,50 €": true, "２．５": true, "(none)": false, "-": false, "é": false} {
		if got := read(t, "in.csv", "k;v\nx;"+cell+"\n", Options{}); strings.Contains(got.log, "is kept as text") != want {
			t.Errorf("%q: %v", cell, got)
		}
	}
}

func TestDecimalMarks(t *testing.T) {
	checkExamples(t, "in.csv", []example{
		{name: "ambiguous", input: "a,b\n\"1,234\",x\n5,y\n", records: list(`3: {"a":5,"b":"y"}`), rejected: list(`2: "1,234",x`), says: "set decimal: comma or decimal: point"},
		{name: "declared comma", input: "a;b\n1,234;1.234\n", opts: Options{Decimal: "comma"}, records: list(`2: {"a":1.234,"b":1234}`)},
		{name: "declared point", input: "a;b;c\n1,234;1.234;1,2\n", opts: Options{Decimal: "point"}, records: list(`2: {"a":1234,"b":1.234,"c":"1,2"}`)},
		{name: "kept as text", input: "a;b\n1,234;1\n", opts: Options{Text: Words{"a"}}, records: list(`2: {"a":"1,234","b":1}`)},
		{name: "settled by the row", input: "a;b\n1,234;2,5\n", records: list(`2: {"a":1.234,"b":2.5}`)},
		{name: "settled by a row above", input: "a;b\n2,5;1\n1.234;1\n", records: list(`2: {"a":2.5,"b":1}`, `3: {"a":1234,"b":1}`), says: "set decimal: point"},
		{name: "settled by a row below", input: "a;b\n1,234;1\n2,5;1\n", records: list(`2: {"a":1.234,"b":1}`, `3: {"a":2.5,"b":1}`), fileOnly: true},
		{name: "thousands among points", input: "a,b\n\"1,234\",2.5\n", records: list(`2: {"a":1234,"b":2.5}`), says: "set decimal: comma"},
		{name: "both marks seen", input: "a;b\n2,5;1.5\n1,234;1\n", records: list(`2: {"a":2.5,"b":1.5}`), rejected: list("3: 1,234;1")},
		{name: "doubtful point", input: "a;b\n1.234;1\n", records: list(`2: {"a":1.234,"b":1}`), says: "set decimal: comma"},
		{name: "quoted comma", input: "a,b\n\"2,5\",1\n", records: list(`2: {"a":2.5,"b":1}`), says: "set decimal: point"},
		{name: "list among points", input: "a,b\n\"2,5\",1.5\n", records: list(`2: {"a":"2,5","b":1.5}`)},
	})
}
