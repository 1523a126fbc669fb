package eventtime

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/sdk/field"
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

var forms = []struct{ layout, zone, value, want string }{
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
	{"", "", `20240305`, "2024-03-05T00:00:00Z"},
	{"", "", `"20240305"`, "2024-03-05T00:00:00Z"},
	{"", "", `202403050112`, "2024-03-05T01:12:00Z"},
	{"", "", `20240305011234`, "2024-03-05T01:12:34Z"},
	{"", "", `"20240305T011234.5+0100"`, "2024-03-05T00:12:34.5Z"},
	{"", "", `"20240305 01:12"`, "2024-03-05T01:12:00Z"},
	{"", "", `2024030501`, "2034-02-20T06:41:41Z"},
	{"", "", `"05.03.2024"`, "2024-03-05T00:00:00Z"},
	{"", "", `"5.3.2024, 1:2:3"`, "2024-03-05T01:02:03Z"},
	{"", "", `"2024.03.05"`, "2024-03-05T00:00:00Z"},
	{"", "", `"2024-3-5 1:2:3"`, "2024-03-05T01:02:03Z"},
	{"", "", `"5 Mar 2024"`, "2024-03-05T00:00:00Z"},
	{"", "", `"05-MAR-2024 13:00"`, "2024-03-05T13:00:00Z"},
	{"", "", `"5th Sept. 2024"`, "2024-09-05T00:00:00Z"},
	{"", "", `"05Mar2024"`, "2024-03-05T00:00:00Z"},
	{"", "", `"March 5, 2024"`, "2024-03-05T00:00:00Z"},
	{"", "", `"Mar 5, 2024, 12:30\u202fAM"`, "2024-03-05T00:30:00Z"},
	{"", "", `"Tuesday, March 5th 2024 at 3pm"`, "2024-03-05T15:00:00Z"},
	{"", "", `"05/Mar/2024:10:00:00 +0100"`, "2024-03-05T09:00:00Z"},
	{"", "", `"[05/Mar/2024:10:00:00 +0000]"`, "2024-03-05T10:00:00Z"},
	{"", "", `"Tue, 05 Mar 2024 10:00:00 GMT"`, "2024-03-05T10:00:00Z"},
	{"", "", `"Tue Mar  5 10:00:00 2024"`, "2024-03-05T10:00:00Z"},
	{"", "", `"Tue Mar 05 10:00:00 +0200 2024"`, "2024-03-05T08:00:00Z"},
	{"", "", `"2024-03-05 10:00:00 +0100 CET"`, "2024-03-05T09:00:00Z"},
	{"", "", `"2024-03-05 10:00 GMT+8"`, "2024-03-05T02:00:00Z"},
	{"", "", `"2024-12-31 24:00"`, "2025-01-01T00:00:00Z"},
	{"", "", `"2024-03-04T24:00:00.000Z"`, "2024-03-05T00:00:00Z"},
	{"", "", `"2024-03-05 01:12:34:977"`, "2024-03-05T01:12:34.977Z"},
	{"", "Asia/Shanghai", `20240305`, "2024-03-04T16:00:00Z"},
	{"", "Europe/Rome", `"2024-10-27 02:30 CEST"`, "2024-10-27T00:30:00Z"},
	{"", "Europe/Rome", `"2024-10-27 02:30 CET"`, "2024-10-27T01:30:00Z"},
	{"unix", "", `20240305`, "1970-08-23T06:18:25Z"},
	{"excel", "", `45356`, "2024-03-05T00:00:00Z"},
	{"excel", "+01:00", `"45356.08333"`, "2024-03-05T01:00:00Z"},
	{"excel", "", `45356.0503932060`, "2024-03-05T01:12:33.973Z"},
	{"excel", "", `1`, "1900-01-01T00:00:00Z"},
	{"%F %T:%f", "", `"2024-03-05 01:12:34:977"`, "2024-03-05T01:12:34.977Z"},
	{"%Y%m%d%H%M%S%f", "", `20240305011234977`, "2024-03-05T01:12:34.977Z"},
	{"%F %T.%f", "", `"2024-03-05 01:12:34.123456789"`, "2024-03-05T01:12:34.123456789Z"},
	{"%F %T.%f", "", `"2024-03-05 01:12:34"`, "2024-03-05T01:12:34Z"},
	{"%d.%m.%Y %T", "", `"01.03.2024 01:12:34,1234567"`, "2024-03-01T01:12:34.1234567Z"},
	{"%-d/%-m/%Y %R", "", `"29/2/2024  24:00"`, "2024-03-01T00:00:00Z"},
	{"%FT%T+02:00", "", `"2024-03-05T03:00:00+02:00"`, "2024-03-05T01:00:00Z"},
	{"%FT%TZ", "Europe/Rome", `"2024-03-05T03:00:00Z"`, "2024-03-05T03:00:00Z"},
	{"%Y-%m-01", "", `"2024-03-01"`, "2024-03-01T00:00:00Z"},
	{"%G-W%V-%u", "", `"2024-W10-2"`, "2024-03-05T00:00:00Z"},
	{"%Y", "", `2024`, "2024-01-01T00:00:00Z"},
	{"%F %T", "", `"2016-12-31 23:59:60"`, "2017-01-01T00:00:00Z"},
	{"%F %T %Z", "Europe/Rome", `"2024-10-27 02:30:00 CEST"`, "2024-10-27T00:30:00Z"},
	{"%F %T %Z", "Europe/Rome", `"2024-03-04 05:06:07 UTC"`, "2024-03-04T05:06:07Z"},
	{"2006-01-02 15:04 MST", "Europe/Rome", `"2024-03-04 05:06 UTC"`, "2024-03-04T05:06:00Z"},
	{"02.01.2006 15:04", "", `"03.04.2024 10:30"`, "2024-04-03T10:30:00Z"},
}

func TestForms(t *testing.T) {
	for _, c := range forms {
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
		{"", `"2023-02-29 00:00:00"`, "calendar"}, {"", `"2023-01-01T24:00:01Z"`, "not a time"},
		{"", `20240230`, "without separators"}, {"", `"13/04/2024"`, "month first"}, {"", `"05.03.24"`, "month first"}, {"", `"03.15.2024"`, "month first"},
		{"", `"31 Apr 2024"`, "calendar"}, {"", `"March 2024"`, "not a time"}, {"", `"2024-03-05 10:00 EST"`, "time_zone"}, {"", `"2024-03-05 13:00 PM"`, "not a time"},
		{"%d/%m/%Y", `"30/02/2024"`, "calendar"}, {"%Y%m%d", `20230431`, "calendar"}, {"%Y-%j", `"2023-366"`, "calendar"}, {"%F %R", `"2024-03-05 24:30"`, "does not fit"},
		{"excel", `0.5`, "does not fit"}, {"excel", `1700000000`, "years"}, {"excel", `"NaN"`, "does not fit"},
		{"", `"2023-01-01T00:00:00Zx"`, "not a time"}, {"", `"9999-12-31"`, "years"}, {"", `1e30`, "years"}, {"", `99999999999`, "years"},
		{"unix", `"noon"`, "not a number"}, {"%d/%m/%Y", `"12/31/2024"`, "does not fit"}, {"%F %T %Z", `"2024-01-01 00:00:00 EST"`, "time_zone"},
		{"%F %T %Z", `"2024-01-01 00:00:00 GMT+3"`, "does not fit"}, {"%F %T %Z", `"2024-01-01 00:00:00 +03"`, "time_zone"},
	} {
		if _, err := parser(t, c.layout, "").Parse(padded(c.value)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestLayoutsThatWouldMisreadAreRefused(t *testing.T) {
	for layout, want := range map[string]string{
		"%Y-%m-%d %H:%m": "month twice", "%Y-%M-%d %H:%M": "minute twice", "%F %d": "day twice", "%F %T %I": "hour twice", "%y %F": "year twice",
		"%Y-%M-%d": "no month", "%d/%m": "year", "yyyy-MM-dd": "year", "%F %Q": "unknown directive", "%F %": "unknown directive",
		"2006-01-02 15:01": "month twice", "2006-01-02 15:04:04": "minute twice",
	} {
		if _, err := NewParser(layout, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", layout, err, want)
		}
	}
}

// A parser that remembers must agree with a fresh one, on good times and damaged ones.
func TestMemoryChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	layouts := []string{time.RFC3339, time.RFC3339Nano, time.DateTime, "2006-01-02 15:04:05.000", "2006-01-02T15:04:05,0 -0700", "2006-01-02 15:04", "2006-01-02 03:04:05 PM"}
	zones := []*time.Location{time.UTC, time.FixedZone("", 3600), time.FixedZone("", -3600)}
	p := parser(t, "", "+02:00")
	for i := range 30_000 {
		wall := time.Date(2024, 5, 6, 7, 8, 0, random.IntN(70e3)*1e6+random.IntN(2)*random.IntN(1e6), zones[random.IntN(9)/4])
		value := padded(strconv.Quote(wall.Format(layouts[i/50%len(layouts)])))
		if random.IntN(4) == 0 {
			value[1+random.IntN(len(value)-2)] = "02469:.,Z+ x"[random.IntN(12)]
		}
		got, err := p.Parse(value)
		if want, wantErr := parser(t, "", "+02:00").Parse(value); got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s: got %d, %v; want %d, %v", value, got, err, want, wantErr)
		}
	}
}

func TestWhatCouldMeanTwoThingsIsSaidOnce(t *testing.T) {
	for _, c := range []struct{ layout, zone, value, want, says string }{
		{"", "", `45356`, "1970-01-01T12:35:56Z", "1970; set time_layout"},
		{"", "", `"12.5"`, "1970-01-01T00:00:12.5Z", "1970; set time_layout"},
		{"unix", "", `45356`, "1970-01-01T12:35:56Z", ""},
		{"", "Europe/Rome", `"2024-10-27 02:30:00"`, "2024-10-27T01:30:00Z", "came twice in Europe/Rome"},
		{"%F %R", "America/New_York", `"2024-11-03 01:30"`, "2024-11-03T06:30:00Z", "time_zone"},
		{"", "America/New_York", `"2024-03-10 02:30"`, "2024-03-10T07:30:00Z", "never came"},
		{"", "Europe/Rome", `"2024-10-27 03:00:00"`, "2024-10-27T02:00:00Z", ""},
	} {
		p := parser(t, c.layout, c.zone)
		for _, says := range []string{c.says, ""} {
			nanos, err := p.Parse(padded(c.value))
			if got, doubt := string(Append(nil, nanos)), p.Doubt(); err != nil || got != c.want || !strings.Contains(doubt, says) || (doubt == "") != (says == "") {
				t.Errorf("%+v: got %s, %v, %q", c, got, err, doubt)
			}
		}
	}
}

func TestSpellingsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	layouts := []string{time.DateTime, "2006/1/2 15:4:5", "02.01.2006 15:04:05", "January 2, 2006 3:04:05 PM", time.ANSIC, "20060102T150405", time.RFC1123Z}
	for _, name := range []string{"", "Europe/London", "Australia/Lord_Howe", "America/Sao_Paulo"} {
		p := parser(t, "", name)
		for i := range 20_000 {
			at := time.Unix(minSeconds+secondsPerDay+random.Int64N(maxSeconds-minSeconds-2*secondsPerDay), 0).In(p.zone.location)
			text := at.Format(layouts[i%len(layouts)])
			nanos, err := p.Parse(padded(strconv.Quote(text)))
			// A repeated hour has two right answers, and an old offset has seconds that the text drops.
			got := time.Unix(0, nanos).In(p.zone.location)
			if _, offset := at.Zone(); err != nil || offset%60 == 0 && got.Format(time.DateTime) != at.Format(time.DateTime) {
				t.Fatalf("%s in %q: got %v, %v", text, name, got, err)
			}
		}
	}
}

func TestWholesLeavesOutDates(t *testing.T) {
	p := parser(t, "", "")
	day, _ := p.Parse(padded("20240305"))
	if low, high, _ := p.Wholes(20240305, day, day+secondsPerDay*1e9); low != high {
		t.Errorf("a date is among the counts from %d to %d", low, high)
	}
	if low, high, unit := p.Wholes(1700000000500, 1700000000e9, 1700000001e9); low != 1700000000000 || high != 1700000001000 || unit != 1e6 {
		t.Errorf("got %d to %d, times %d", low, high, unit)
	}
}

func TestFormat(t *testing.T) {
	nanos, _ := ISO([]byte("2024-03-05T01:02:03.25Z"))
	for layout, want := range map[string]string{
		"%F %-H:%M:%S.%f %%": "2024-03-05 9:02:03.250000 %", "%A, %e %B": "Tuesday,  5 March", "2006-01": "2024-03", "%Q": "", "yyyy": "",
	} {
		f, err := NewFormat(layout)
		if (err != nil) != (want == "") || err == nil && string(f.Append(nil, nanos, time.FixedZone("", 8*3600))) != want {
			t.Errorf("%s: got %s, %v", layout, f.Append(nil, nanos, time.UTC), err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"Tue Mar 5 1:2 2024", "Mar 5 1:", "[]", "20240305T", "2024-03-05 1:2 pm Z", "24:00", "-1.5e3"} {
		f.Add("", seed)
		f.Add("%F %T.%f %Z", seed)
	}
	f.Fuzz(func(t *testing.T, layout, text string) {
		p, err := NewParser(layout, time.UTC)
		if err != nil {
			return
		}
		if nanos, err := p.Parse(field.AppendString(nil, []byte(text))); err == nil && !inRange(time.Unix(0, nanos).Unix()) {
			t.Errorf("got %d", nanos)
		}
	})
}
