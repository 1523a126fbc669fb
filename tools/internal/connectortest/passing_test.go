//go:build unix

package connectortest

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/tools/internal/weirtest"
)

// A record gets a key and a header, and goes through every broker in turn.
func TestKeysAndHeadersArePassedOn(t *testing.T) {
	t.Parallel()
	addresses := strings.NewReplacer(
		"KAFKA", "brokers: '"+brokertest.NewKafka(t, 2, topics...).Addr()+"'",
		"NATS", "url: 'nats://"+brokertest.NewNATS(t, topics...).Addr()+"'",
		"MQTT", "url: 'mqtt://"+brokertest.NewMosquitto(t).Addr()+"'")
	const both = "pass: [key, headers]"
	run := func(name, text string) (*weirtest.Process, string) {
		dir := folder(t, "app.yaml", fmt.Sprintf("name: %s\n%s\n", name, addresses.Replace(text)))
		return start(t, dir), dir
	}
	first, _ := run("a", "source: {http: '127.0.0.1:0'}\nsink: {kafka: {KAFKA, topic: readings, key: station, pass: headers}}")
	second, _ := run("b", "source: {kafka: {KAFKA, topic: readings}}\nstages: [{service: select, config: {drop: [station]}}]\nsink: {jetstream: {NATS, subject: readings, "+both+"}}")
	run("c", "source: {jetstream: {NATS, stream: readings}}\nsink: {mqtt: {MQTT, topic: readings, "+both+"}}")
	fourth, _ := run("d", "source: {mqtt: {MQTT, topic: readings}}\nsink: {kafka: {KAFKA, topic: alerts, "+both+"}}")
	_, dir := run("e", "source: {kafka: {KAFKA, topic: alerts}}\nsink: {file: out.jsonl}\n"+
		`stages: [{service: select, config: {add: {key: meta("key"), trace: meta("header.x-trace"), order: meta("header.nats-rollup")}}}]`)
	fourth.Await("subscribed")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+first.Await(listening)[1],
		strings.NewReader(`{"n":1,"station":"two\nlines"}`+"\n"+`{"n":2,"station":"north"}`))
	weirtest.Check(t, err)
	request.Header.Set("X-Trace", "a b")
	request.Header.Set("Nats-Rollup", "all")
	response, err := http.DefaultClient.Do(request)
	weirtest.Check(t, err)
	weirtest.Check(t, response.Body.Close())
	second.Await("cannot be passed on")
	weirtest.Eventually(t, "the record", func() bool { return weirtest.Contents(filepath.Join(dir, "out.jsonl")) != "" })
	wantFile(t, dir, "out.jsonl", `{"n":2,"key":"north","trace":"a b","order":null}`+"\n")
}
