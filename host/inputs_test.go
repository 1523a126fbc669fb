package host_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/internal/testbroker"
	"github.com/weir/weir/host/status"
)

const someHour = 1709600400

func written(n int64) func(status.App) bool { return func(a status.App) bool { return a.Written >= n } }

func TestOrderMergesFilesOfEveryFormatAndSaysWhereEachRecordWas(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, nil)
	c.append("air-a.csv", "TS,v\n05.03.2024 01:00,1\n05.03.2024 03:00,4\nnever,0\n")
	c.append("air-[b].csv", "ts,V\n2024-03-05 02:00,2\n2024-03-05 04:00,x\n")
	c.append("wind.jsonl", `{"ts":"2024-03-05T01:00:00Z","v":3}`+"\n{\n"+`{"ts":"2024-03-05T09:00:00Z","V":5}`+"\n")
	c.deploy("h1", `{name: app, source: [{name: air, file: air-*.csv}, {name: wind, file: wind.jsonl}], order: {by: ts, time_zone: Europe/Rome},
		stages: [{service: select, hosts: h2, config: {fields: {v: v + 0, from: meta("source"), b: 'ends_with(meta("file"), "[b].csv")'}}}],
		rejected: bad, sink: {file: out}}`)
	c.awaitEnd("h1", "app")
	wantSame(t, "out", c.read("out"), `{"v":1,"from":"air","b":false}
{"v":2,"from":"air","b":true}
{"v":3,"from":"wind","b":false}
{"v":4,"from":"air","b":false}
{"v":null,"from":"wind","b":false}
`)
	var places []string
	for line := range strings.Lines(c.read("bad")) {
		var r struct {
			Source   string
			Position int
		}
		c.must(json.Unmarshal([]byte(line), &r))
		places = append(places, fmt.Sprint(strings.TrimPrefix(r.Source, c.path("")), ":", r.Position))
	}
	if slices.Sort(places); !slices.Equal(places, []string{"/air-[b].csv:3", "/air-a.csv:4", "/wind.jsonl:2"}) {
		t.Errorf("set aside %q:\n%s", places, c.read("bad"))
	}
}

func TestOrderGivesTheSameThroughCrashesAndChanges(t *testing.T) {
	t.Parallel()
	const records = 12_000
	c := newCluster(t, 1, func(config *host.Config) { config.MaxBatch = 37 })
	kafka := testbroker.NewKafka(t, testbroker.Options{Topics: []string{"in"}, Partitions: 2})
	var want strings.Builder
	var files [2]strings.Builder
	var messages []string
	for i := range records {
		line := fmt.Sprintf(`{"ts":%d,"i":%d}`, someHour+i/6, i)
		if input := i % 4; input < 2 {
			fmt.Fprintln(&files[input], line)
		} else {
			messages = append(messages, line)
		}
	}
	for second := range records / 6 {
		for input := range 4 {
			for i := second * 6; i < second*6+6; i++ {
				if i%4 == input {
					fmt.Fprintf(&want, `{"ts":%d,"i":%d}`+"\n", someHour+second, i)
				}
			}
		}
	}
	c.append("in-0.jsonl", files[0].String())
	c.append("in-1.jsonl", files[1].String())
	app := fmt.Sprintf(`{name: app, source: [{file: in-*.jsonl}, {kafka: {brokers: %q, topic: in}}], order: {by: ts, idle: IDLE}, sink: {file: out}}`, kafka.Addr())
	c.deploy("h1", strings.Replace(app, "IDLE", "1h", 1))

	// Each third ends with records held back for the partitions, which the next run has to find again.
	third := len(messages) / 3
	kafka.Publish("in", messages[:third]...)
	c.await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed > records/4 })
	c.crash("h1")
	c.start("h1")
	kafka.Publish("in", messages[third:2*third]...)
	c.await("h1", "app", "the second third", written(records/2))
	c.deploy("h1", strings.Replace(app, "IDLE", "2h", 1))
	kafka.Publish("in", messages[2*third:]...)
	c.await("h1", "app", "all but the last", written(records-6))
	c.deploy("h1", strings.Replace(app, "IDLE", "50ms", 1))
	c.await("h1", "app", "every record", written(records))
	wantSame(t, "out", c.read("out"), want.String())
}

func TestAMessagesMetadataReachesExpressions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	kafka := testbroker.NewKafka(t, testbroker.Options{Topics: []string{"in"}})
	client := kafka.Client()
	defer client.Close()
	publish := func(records ...*kgo.Record) { c.must(client.ProduceSync(t.Context(), records...).FirstErr()) }
	app := fmt.Sprintf(`{name: app, source: {kafka: {brokers: %q, topic: in}}, stages: [STAGES], sink: {file: out}}`, kafka.Addr())
	c.deploy("h1", strings.Replace(app, "STAGES", "", 1))
	publish(&kgo.Record{Topic: "in", Value: []byte(`{"n":0}`)})
	c.await("h1", "app", "the first record", written(1))

	c.deploy("h1", strings.Replace(app, "STAGES", `{service: filter, config: {where: n > 1}},
		{service: select, config: {add: {topic: meta("topic"), key: meta("key"), at: meta("time"), id: meta("header.x-id")}}}`, 1))
	at := time.Now().Truncate(time.Second).UTC()
	publish(&kgo.Record{Topic: "in", Value: []byte(`{"n":1}`), Key: []byte("dropped")},
		&kgo.Record{Topic: "in", Value: []byte(`{"n":2}`), Key: []byte(`a"b`), Timestamp: at, Headers: []kgo.RecordHeader{{Key: "X-Id", Value: []byte("7")}}},
		&kgo.Record{Topic: "in", Value: []byte(`{"n":3}`), Timestamp: at})
	c.await("h1", "app", "every record", written(3))
	wantSame(t, "out", c.read("out"), strings.ReplaceAll(`{"n":0}
{"n":2,"topic":"in","key":"a\"b","at":"AT","id":"7"}
{"n":3,"topic":"in","key":null,"at":"AT","id":null}
`, "AT", at.Format(time.RFC3339)))
}

func TestWhatAModuleDrawsAtItsStartBelongsToItsApplication(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, nil)
	const saltAt = 64
	salted := w.Operator{OnRecord: w.EmitValue(w.Load(w.I32(saltAt), 0))}.Module()
	salted.Set(w.Function{Name: "weir_configure", Type: "ii:i", Body: w.Call(w.Random, w.I32(saltAt), w.I32(4))})
	c.append("salted.wasm", string(salted.Bytes()))
	c.append("in", "x\n")
	run := func(name, where string, options host.DeployOptions) string {
		_, err := c.tryDeploy("h1", fmt.Sprintf("{name: %s, source: {file: in}, stages: [{module: salted.wasm, hosts: %s}], sink: {file: %[1]s}}", name, where), options)
		c.must(err)
		c.awaitEnd("h1", name)
		return c.read(name)
	}
	first := run("one", "h1", host.DeployOptions{})
	if again := run("one", "h2", host.DeployOptions{Restart: true}); again != first {
		t.Errorf("drew %q, and on another host after a redeploy %q", first, again)
	}
	if other := run("two", "h1", host.DeployOptions{}); other == first {
		t.Errorf("two applications drew %q", first)
	}
}
