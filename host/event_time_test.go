package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/testbroker"
	"github.com/weir/weir/host/status"
)

// counts gives the rows of windows that each hold n records.
func counts(n, windows int) string { return strings.Repeat(fmt.Sprintf(`{"n":%d}`+"\n", n), windows) }

func countBy(config string) string {
	return "stages: [{service: aggregate, config: {values: {n: count()}, time: ts, " + config + "}}, {service: select, config: {fields: [n]}}], sink: {file: out}"
}

func ticks(from, to int) (lines []string) {
	for second := from; second < to; second++ {
		lines = append(lines, fmt.Sprintf(`{"ts":%d,"pad":"%040d"}`, someHour+second, 0))
	}
	return lines
}

func TestABacklogInSeveralPartitionsHasNoLateRecords(t *testing.T) {
	t.Parallel()
	const partitions, minutes = 3, 300 // more than one fetch takes of a partition
	c := newCluster(t, 1, nil)
	kafka := testbroker.NewKafka(t, testbroker.Options{Topics: []string{"in"}, Partitions: partitions})
	var messages []string
	for _, line := range ticks(0, minutes*60+30) {
		messages = append(messages, line, line, line)
	}
	kafka.Publish("in", messages...)
	c.deploy("h1", fmt.Sprintf("{name: app, source: {kafka: {brokers: %q, topic: in}}, %s}", kafka.Addr(), countBy("window: 1m")))
	c.await("h1", "app", "every whole window", written(minutes))
	wantSame(t, "out", c.read("out"), counts(partitions*60, minutes))
}

func TestAWindowWaitsForEveryFollowedFile(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"sources": "[{file: a.log, follow: true}, {file: b.log, follow: true}]",
		"pattern": "{file: '*.log', follow: true}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, nil)
			write := func(file string, from, to int) { c.append(file, strings.Join(ticks(from, to), "\n")+"\n") }
			write("a.log", 0, 630)
			c.append("b.log", "")
			c.deploy("h1", "{name: app, source: "+source+", "+countBy("window: 1m")+"}")
			c.await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == 630 })
			// Neither the end of a run nor the start of the next may pass for the end of an input.
			c.must(c.hosts["h1"].Shutdown(t.Context()))
			c.start("h1")
			write("b.log", 0, 330)
			c.await("h1", "app", "the windows that both have passed", written(5))
			wantSame(t, "out", c.read("out"), counts(120, 5))
		})
	}
}

func TestWithIdleAWindowClosesWhenItIsDue(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	c.append("a.log", fmt.Sprintf(`{"ts":%d}`+"\n", time.Now().Unix()))
	c.append("b.log", "")
	c.deploy("h1", "{name: app, source: [{file: a.log, follow: true}, {file: b.log, follow: true}], "+countBy("window: 100ms, idle: 200ms")+"}")
	c.await("h1", "app", "the window", written(1))
	wantSame(t, "out", c.read("out"), counts(1, 1))
}

func TestFilesOfTheSameHoursHaveNoLateRecords(t *testing.T) {
	t.Parallel()
	for _, config := range []string{"window: 1m", "window: 1m, lateness: 1s"} {
		c := newCluster(t, 1, nil)
		for _, file := range []string{"a.jsonl", "b.jsonl", "c.jsonl"} {
			c.append(file, strings.Join(ticks(0, 3000), "\n")+"\n")
		}
		c.deploy("h1", "{name: app, source: {file: '*.jsonl'}, "+countBy(config)+"}")
		c.awaitEnd("h1", "app")
		wantSame(t, config, c.read("out"), counts(180, 50))
	}
}
