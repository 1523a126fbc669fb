package conformance

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/testbroker"
)

// These tests are of the brokers that keep a log, in which a source has a position.

// shard opens one of two, on a host of its own.
func (r *rig) shard(i int, options string) *reader {
	r.Helper()
	r.env.Shard, r.env.Shards, r.env.Dir = i, 2, r.TempDir()
	return r.source(options, nil)
}

// trim deletes the first so many records that the log ever had, as retention would.
func (r *rig) trim(n int) {
	r.Helper()
	if kafka, ok := r.broker.(*testbroker.Kafka); ok {
		r.check(kafka.Cluster().DeleteRecords("t", 0, int64(n)))
	} else {
		r.check(r.stream().Purge(r.ctx, jetstream.WithPurgeSequence(uint64(n+1))))
	}
}

// replace deletes the log and creates it again.
func (r *rig) replace() {
	r.Helper()
	switch broker := r.broker.(type) {
	case *testbroker.Kafka:
		r.check(broker.Cluster().DeleteTopic("t"))
		r.check(broker.Cluster().CreateTopic("t", 1, nil))
	case *testbroker.NATS:
		r.check(broker.Client().DeleteStream(r.ctx, "t"))
		_, err := broker.Client().CreateStream(r.ctx, jetstream.StreamConfig{Name: "t", Subjects: []string{"t"}})
		r.check(err)
	}
}

// expire deletes the application's group or consumer.
func (r *rig) expire() {
	r.Helper()
	if r.kind.name == "kafka" {
		_, err := kadm.NewClient(r.kafkaClient()).DeleteGroup(r.ctx, "weir-app")
		r.check(err)
	} else {
		r.check(r.stream().DeleteConsumer(r.ctx, "weir-app"))
	}
}

// everyShard opens two, and reads until they have n records between them. It commits those and closes both.
func (r *rig) everyShard(options string, n int) (records []string) {
	r.Helper()
	type piece struct {
		shard   int
		records []string
		mark    connector.Mark
	}
	r.env.Shards = 2
	var shards [2]*reader
	pieces, ended := make(chan piece, 1000), make(chan bool)
	before := r.log.count("msg=reading")
	for _, i := range []int{1, 0} {
		r.env.Shard = i
		shards[i] = r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), options), nil)
		go func() {
			defer func() { ended <- true }()
			for more, err := shards[i].next(100); err == nil; more, err = shards[i].next(100) {
				pieces <- piece{i, more, shards[i].mark}
			}
		}()
	}
	r.awaitLog("msg=reading", before+2)
	for len(records) < n && r.ctx.Err() == nil {
		select {
		case p := <-pieces:
			records = append(records, p.records...)
			shards[p.shard].commitAt(p.mark)
		case <-r.ctx.Done():
		}
	}
	r.awaitBroker()
	for _, shard := range shards {
		shard.Stop()
		<-ended
	}
	for _, shard := range shards {
		r.check(shard.Close())
	}
	return sorted(records)
}

func TestAGapIsCountedOnceThroughRestarts(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		r.broker.Publish("t", numbered(0, 10)...)
		r.trim(1) // before the application's time
		first := r.source("", nil)
		first.take(2)
		first.wantLost(0)
		first.finish()
		r.trim(8)
		var counted connector.Mark
		for _, from := range []connector.Mark{nil, first.mark, nil} { // each dies before its checkpoint
			again := r.source("", from)
			r.equal(again.take(1), numbered(8, 9))
			again.wantLost(5)
			counted = again.mark
			r.check(again.Close())
		}
		marked := r.source("", counted)
		r.equal(marked.take(1), numbered(9, 10))
		marked.wantLost(0)
		marked.finish()
		r.broker.Publish("t", "1")
		unmarked := r.source("", nil)
		r.equal(unmarked.take(1), []string{"1"})
		unmarked.wantLost(0)
	})
}

func TestAGapThatNoRecordFollowsIsCountedOnce(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		r.check(r.source("", nil).Close())
		r.broker.Publish("t", numbered(0, 10)...)
		r.trim(10)
		source := r.source("", nil)
		source.skipUntil(func() bool { return source.lost > 0 })
		source.wantLost(10)
		source.finish()
		r.broker.Publish("t", "1")
		again := r.source("", nil)
		again.take(1)
		again.wantLost(0)
	})
}

func TestAGapIsCountedWhileTheSourceRuns(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		source := r.source("", nil)
		const sent = 36 // which is more than a source holds unread
		for i := range sent {
			r.broker.Publish("t", fmt.Sprintf("%d%300000s", i, ""))
		}
		r.trim(sent - 1)
		read := len(source.until(fmt.Sprint(sent - 1)))
		source.wantLost(int64(sent - read))
		if read == sent {
			r.Error("nothing was lost, so nothing was tested")
		}
	})
}

func TestALogThatIsMadeAnewIsReadFromItsStart(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		source, sink := r.source("start: latest", nil), r.sink("")
		r.check(r.deliver(sink, numbered(0, 5)...))
		source.take(5)
		source.commit()
		r.replace()
		r.check(r.deliver(sink, numbered(10, 20)...))
		r.equal(source.take(10), numbered(10, 20))
		source.wantLost(0)
		source.finish()

		r.broker.Publish("t", numbered(20, 24)...)
		behind := r.source("start: latest", source.mark)
		behind.take(1)
		r.check(behind.Close())
		r.replace()
		r.broker.Publish("t", numbered(30, 60)...)
		after := r.source("start: latest", behind.mark)
		r.equal(after.take(30), numbered(30, 60))
		after.wantLost(3)
	})
}

func TestAMarkOutlivesAnExpiredPosition(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 2} {
		t.Run(fmt.Sprint(shards), func(t *testing.T) {
			each(t, shardedKinds, defaults, func(r *rig) {
				r.env.Shards = shards
				r.broker.Publish("t", "0")
				idle := r.source("start: latest", nil)
				idle.skipUntil(func() bool { return idle.mark != nil })
				idle.finish()
				r.expire()
				r.broker.Publish("t", "1")
				r.equal(r.source("start: latest", idle.mark).take(1), []string{"1"})
			})
		})
	}
}

func TestStartAtATime(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		r.broker.Publish("t", "1")
		at := time.Now().Truncate(time.Millisecond).Add(200 * time.Millisecond)
		start := "start: " + at.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)
		early := r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), start), nil)
		r.awaitLog("msg=reading", 1)
		if time.Now().Before(at) {
			r.Error("it started early")
		}
		r.broker.Publish("t", "2", "3")
		r.equal(early.take(2), []string{"2", "3"})
		r.env.App = "late"
		late := r.source(start, nil)
		r.equal(late.take(2), []string{"2", "3"})
		late.wantLost(0)
		r.env.App = "all"
		r.equal(r.source("start: 1900-01-01T00:00:00Z", nil).take(1), []string{"1"})
	})
}

func TestARestartRewindsOnceToWhereTheApplicationFirstStarted(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		r.broker.Publish("t", numbered(0, 5)...)
		r.check(r.source("start: latest", nil).Close())
		r.broker.Publish("t", numbered(5, 10)...)
		run := func(restart, start string, from, to int, lost int64) {
			r.Helper()
			r.env.Restart = restart
			source := r.source("start: "+start, nil)
			r.equal(source.take(to-from), numbered(from, to))
			source.wantLost(lost)
			source.finish()
		}
		run("", "latest", 5, 10, 0)
		run("one", "latest", 5, 7, 0)
		run("one", "latest", 7, 8, 0)
		run("", "earliest", 8, 10, 0)
		run("two", "latest", 5, 10, 0)
		run("three", "earliest", 0, 10, 0)
		r.trim(2)
		run("four", "earliest", 2, 10, 2)
	})
}

func TestARestartRewindsEveryShardOnce(t *testing.T) {
	each(t, shardedKinds, testbroker.Options{Partitions: 3}, func(r *rig) {
		r.broker.Publish("t", numbered(0, 30)...)
		r.equal(r.everyShard("", 30), numbered(0, 30))
		r.env.Restart = "one"
		r.equal(r.everyShard("", 30), numbered(0, 30))
		r.broker.Publish("t", numbered(30, 40)...)
		r.equal(r.everyShard("", 10), numbered(30, 40))
	})
}
