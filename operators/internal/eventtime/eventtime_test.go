package eventtime

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func parser(t *testing.T, layout, zoneName string) *Parser {
	t.Helper()
	zone, err := LoadZone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	p, err := NewParser(layout, zone)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// padded gives a value the spare capacity that a field.Reader does.
func padded(value string) []byte { return []byte(value + strings.Repeat("1", 32))[:len(value)] }

func TestForms(t *testing.T) {
	for _, c := range []struct{ layout, zone, value, want string }{
		{"", "", `"2023-11-16T18:17:03Z"`, "2023-11-16T18:17:03Z"},
		{"", "", `"2023-11-16 18:17:03.97996"`, "2023-11-16T18:17:03.97996Z"},
		{"", "Asia/Tokyo", `"2023-11-16t18:17:03,5+05:30"`, "2023-11-16T12:47:03.5Z"},
		{"", "", `"2023-11-16 18:17:03.1234567891 -0100"`, "2023-11-16T19:17:03.123456789Z"},
		{"", "", `"2023-11-16T18:17:03\u002b01"`, "2023-11-16T17:17:03Z"},
		{"", "", `" 2023/1/6 8:17 UTC"`, "2023-01-06T08:17:00Z"},
		{"", "", `"2016-12-31T23:59:60Z"`, "2016-12-31T23:59:59Z"},
		{"", "+08:00", `"2024-02-29"`, "2024-02-28T16:00:00Z"},
		{"", "Europe/Rome", `"2024-07-01 12:00:00"`, "2024-07-01T10:00:00Z"},
		{"", "Europe/Rome", `"2024-01-01 12:00:00"`, "2024-01-01T11:00:00Z"},
		{"", "", `1700000000`, "2023-11-14T22:13:20Z"},
		{"", "", `1700000000123`, "2023-11-14T22:13:20.123Z"},
		{"", "", `1700000000123456`, "2023-11-14T22:13:20.123456Z"},
		{"", "", `1700000000123456789`, "2023-11-14T22:13:20.123456789Z"},
		{"", "", `1700000000.123456789`, "2023-11-14T22:13:20.123456789Z"},
		{"", "", `1.7e12`, "2023-11-14T22:13:20Z"},
		{"", "", `"1700000000"`, "2023-11-14T22:13:20Z"},
		{"", "", `-0.5`, "1969-12-31T23:59:59.5Z"},
		{"unix_ms", "", `1500`, "1970-01-01T00:00:01.5Z"},
		{"%d/%m/%Y %H.%M.%S", "Europe/Rome", `"03/04/2024 18.00.00"`, "2024-04-03T16:00:00Z"},
		{"%m/%d/%y %I:%M %p", "", `"3/4/24 6:05 PM"`, "2024-03-04T18:05:00Z"},
		{"%d/%b/%Y:%T %z", "", `"10/Oct/2000:13:55:36 -0700"`, "2000-10-10T20:55:36Z"},
		{"%F %H:%M:%S.%f", "", `"2024-01-02 03:04:05.25"`, "2024-01-02T03:04:05.25Z"},
		{"%FT%T.000+00:00", "", `"2024-03-04T05:06:07.000+00:00"`, "2024-03-04T05:06:07Z"},
		{"%F %T %Z", "Europe/Istanbul", `"2024-03-04 05:06:07 +03"`, "2024-03-04T02:06:07Z"},
		{"%F %T %Z", "Europe/Rome", `"2024-03-04 05:06:07 GMT"`, "2024-03-04T05:06:07Z"},
		{"%F %T %z %Z", "", `"2024-03-04 05:06:07 +0000 WET"`, "2024-03-04T05:06:07Z"},
		{"%Y%m%d", "", `20240131`, "2024-01-31T00:00:00Z"},
		{"02.01.2006 15:04", "", `"03.04.2024 10:30"`, "2024-04-03T10:30:00Z"},
	} {
		p := parser(t, c.layout, c.zone)
		for range 2 { // the second time it may be remembered
			nanos, err := p.Parse(padded(c.value))
			if got := time.Unix(0, nanos).UTC().Format(time.RFC3339Nano); err != nil || got != c.want {
				t.Errorf("%+v: got %s, %v", c, got, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ layout, value, want string }{
		{"", ``, "is missing"}, {"", `null`, "is missing"}, {"", `true`, "time_layout"}, {"", `""`, "time_layout"},
		{"", `"03/04/2024"`, "day or the month first; say which with time_layout"},
		{"", `"2023-02-29 00:00:00"`, "not a time"}, {"", `"2023-01-01T24:00:00Z"`, "not a time"},
		{"", `"2023-01-01T00:00:00Zx"`, "not a time"}, {"", `"9999-12-31"`, "years"}, {"", `1e30`, "years"}, {"", `99999999999`, "years"},
		{"unix", `"noon"`, "not a number"}, {"%d/%m/%Y", `"12/31/2024"`, "does not fit"}, {"%F %T %Z", `"2024-01-01 00:00:00 EST"`, "time_zone"},
		{"%F %T %Z", `"2024-01-01 00:00:00 GMT+3"`, "time_zone"}, {"%F %T %Z", `"2024-01-01 00:00:00 +03"`, "time_zone"},
	} {
		if _, err := parser(t, c.layout, "").Parse(padded(c.value)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestLayoutsThatWouldMisreadAreRefused(t *testing.T) {
	for layout, want := range map[string]string{
		"%FT%T+02:00": `"+02:00" cannot be fixed text`, "%Y-%m-01": "fixed text", "Mon %F": "fixed text",
		"%F %T:%f": "must follow a point", "%F %T%f": "must follow a point",
	} {
		if _, err := NewParser(layout, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", layout, err, want)
		}
	}
}

// A parser that remembers must agree with a fresh one, on good times and damaged ones.
func TestMemoryChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	layouts := []string{time.RFC3339, time.RFC3339Nano, time.DateTime, "2006-01-02 15:04:05.000", "2006-01-02T15:04:05,0 -0700", "2006-01-02 15:04"}
	zones := []*time.Location{time.UTC, time.FixedZone("", 3600), time.FixedZone("", -3600)}
	p := parser(t, "", "+02:00")
	for i := range 30_000 {
		wall := time.Date(2024, 5, 6, 7, 8, 0, random.IntN(70e3)*1e6+random.IntN(2)*random.IntN(1e6), zones[random.IntN(9)/4])
		value := padded(strconv.Quote(wall.Format(layouts[i/50%len(layouts)])))
		if random.IntN(4) == 0 {
			value[1+random.IntN(len(value)-2)] = "069:.,Z+ x"[random.IntN(10)]
		}
		got, err := p.Parse(value)
		if want, wantErr := parser(t, "", "+02:00").Parse(value); got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s: got %d, %v; want %d, %v", value, got, err, want, wantErr)
		}
	}
}
