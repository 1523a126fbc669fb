package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// Files as people have them, from the source to the sink.
func TestValuesInFiles(t *testing.T) {
	t.Parallel()
	sum := func(of string) string { return `{service: aggregate, config: {values: {s: "sum(` + of + `)"}}}` }
	filter := func(where string) string { return `{service: filter, config: {where: '` + where + `'}}` }
	cases := []struct {
		file, text, stages, want string
		rejected                 int64
	}{
		{"booleans.csv", "k,ok\na,true\nb,false\nc,FALSE\n", filter("ok == false") + "," + sum("1"), `{"s":2}`, 0},
		{"padded.csv", "hour,v\n08,1\n09,2\n10,4\n11,8\n", filter("hour < 11") + "," + sum("v"), `{"s":7}`, 0},
		{"terms.csv", "k,v\na,08\nb,09.5\nc,10\nd,004.56\ne,NA\n", sum("v"), `{"s":32.06}`, 0},
		{"counters.csv", "k,v\na,18446744073709551615\nb,1\n", sum("v"), `{"s":18446744073709551616}`, 0},
		{"dirty.csv", "k,temp\na,12.5\nb,13 C\nc,about 14\n", filter("temp > 0"), `{"k":"a","temp":12.5}`, 2},
		{"capitals.csv", "Station,CO\na,1\nb,2\n", filter("co > 1"), `{"Station":"b","CO":2}`, 0},
		{
			"two-columns.csv", "date,time\n2024-03-05,01:10\n", `{service: select, config: {fields: {t: 'time(concat(date, " ", time))'}}}`,
			`{"t":"2024-03-05T01:10:00Z"}`, 0,
		},
		{"named.csv", "k,v\na,1\n", `{service: select, config: {fields: {own: 'ends_with(meta("file"), "named.csv")'}}}`, `{"own":true}`, 0},
		{"capitals.jsonl", `{"CO":2} {"co":3}`, filter("co > 1"), `{"co":3}`, 0},
		{"quoted.jsonl", `{"v":"19.5"} {"v":"20.5"}`, sum("v"), `{"s":40}`, 0},
		{"peers.jsonl", `{"peers":[{"v":1},{"v":5}]} {"peers":[{"v":2}]}`, sum("peers[0].v"), `{"s":3}`, 0},
		{"dotted.jsonl", `{"log.level":"error"} {"log.level":"info"}`, filter(`log.level == "error"`), `{"log.level":"error"}`, 0},
		{"nulls.jsonl", `{"id":1} {"id":2,"err":"disk"} {"id":4,"err":null}`, filter("err == null") + "," + sum("id"), `{"s":5}`, 0},
		{"prices.jsonl", `{"p":0.1,"q":3} {"p":1.1,"q":3} {"p":19.99,"q":3}`, `{service: select, config: {fields: {x: p * q}}},` + sum("x"), `{"s":63.57}`, 0},
		{"statuses.jsonl", `{"status":200} {"status":404}`, `{service: select, config: {fields: {bad: status >= 400}}},` + sum("bad"), `{"s":1}`, 0},
		{
			"times.jsonl", `{"ts":"2024-03-05T01:30:00+02:00"} {"ts":"2024-03-05T00:00:00.5Z"}`, filter(`ts >= "2024-03-05T00:00:00Z"`),
			`{"ts":"2024-03-05T00:00:00.5Z"}`, 0,
		},
		{"wrapped.json", `{"features":[{"mag":1.5},{"mag":4.2}]}`, `{service: explode, config: {field: features, as: f}},` + sum("f.mag"), `{"s":5.7}`, 0},
	}
	c := newCluster(t, 1, func(*host.Config) {})
	for i, v := range cases {
		if strings.HasSuffix(v.file, ".jsonl") {
			v.text = strings.ReplaceAll(v.text, "} {", "}\n{")
		}
		c.append(v.file, v.text)
		c.deploy("h1", fmt.Sprintf("{name: app%d, source: {file: %s}, stages: [%s], sink: {file: %s.out}}", i, v.file, v.stages, v.file))
	}
	for i, v := range cases {
		app := c.awaitEnd("h1", fmt.Sprint("app", i))
		if got := c.read(v.file + ".out"); got != v.want+"\n" || app.State != status.Done || app.Rejected != v.rejected {
			t.Errorf("%s gave %q and set aside %d, want %s and %d", v.file, got, app.Rejected, v.want, v.rejected)
		}
	}
}

// The instance that sees the records need not be the one that sees the end, nor the one that finds a rare field.
func TestAMissingFieldIsReportedOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, func(config *host.Config) { config.MaxBatch = 1 })
	c.append("in.jsonl", strings.Repeat(`{"v":1}`+"\n", 20)+`{"v":1,"seldom":1}`+"\n")
	c.deploy("h1", `{name: app, source: {file: in.jsonl}, stages: [{service: filter, config: {where: zzz > 0 or seldom > 0}}], sink: {file: out}}`)
	c.awaitEnd("h1", "app")
	lines, err := c.via("h1").Logs(t.Context(), "app", time.Time{})
	c.must(err)
	logged := fmt.Sprint(lines)
	if strings.Count(logged, `no record so far has the field "zzz"`) != 1 || strings.Contains(logged, `field "seldom"`) {
		t.Errorf("logged %s", logged)
	}
}
