package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/testbroker"
)

var defaults testbroker.Options

func TestSourceRunsAheadOfCheckpoints(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		source, want := r.source("", nil), numbered(0, 3000) // brokers allow 20 to 1000 unacknowledged by default
		r.broker.Publish("t", want...)
		r.equal(source.take(len(want)), want)
		source.Stop()
		if _, err := source.next(1); !errors.Is(err, io.EOF) {
			r.Errorf("after Stop: %v", err)
		}
		source.commit()
	})
}

func TestSourceReopensAtItsMark(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		first, want := r.source("", nil), numbered(0, 300)
		r.broker.Publish("t", want...)
		first.take(100)
		first.commit()
		first.take(50)
		checkpointed := first.mark // the host dies before it can commit this one
		first.take(150)
		r.check(first.Close())

		second := r.source("", checkpointed)
		r.equal(second.take(150), want[150:])
	})
}

func TestSourceWithoutAMarkGoesOnFromTheLastCommit(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		first, want := r.source("", nil), numbered(0, 300)
		r.broker.Publish("t", want...)
		first.take(100)
		first.commit()
		first.take(200)
		r.awaitBroker()
		r.check(first.Close())

		if r.kind.name != "mqtt" { // whose records are in the host's spool
			r.env.Dir = r.TempDir()
		}
		r.equal(r.source("", nil).take(200), want[100:])
	})
}

func TestSourceOutlastsABrokerRestart(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		source, want := r.source("", nil), numbered(0, 600)
		r.broker.Publish("t", want[:300]...)
		got := source.take(100)
		r.broker.Stop()
		r.awaitLog("unavailable", 1)
		source.commitInOutage()
		r.broker.Start()
		r.broker.Publish("t", want[300:]...)
		r.awaitLog("available again", 1)
		if r.kind.name == "mqtt" {
			got = distinct(append(got, source.until(want[599])...))
		} else {
			got = append(got, source.take(500)...)
		}
		r.equal(got, want)
	})
}

func TestMessagesAreCheckedAsJSON(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		messages := []string{`{"v":12x}`, "{\n  \"v\": 1\n}\n", `{"v":007}`, "", "\"\xff\"", `{"v": 2}`, `{"v":NaN}`}
		source := r.source("", nil)
		r.broker.Publish("t", messages...)
		r.equal(source.take(3), []string{`{"v":1}`, `{"v": 2}`, `{"v":null}`})
		if len(source.rejected) != 4 || string(source.rejected[1].Bytes) != `{"v":007}` ||
			source.rejected[1].Position != source.rejected[0].Position+2 || !strings.Contains(source.rejected[1].Reason, "format: lines") {
			r.Errorf("rejected %+v", source.rejected)
		}
		source.commit()
		source.Stop()
		for err := error(nil); err == nil; {
			_, err = source.next(1)
		}
		r.check(source.Close())

		text := r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), "")+", format: lines", source.mark)
		r.broker.Publish("t", "GET /index.html\r\n")
		got := text.take(1)
		// The broker may see the new connection before the old one's acknowledgements, and repeat those messages.
		for r.kind.name == "mqtt" && slices.ContainsFunc(messages, func(m string) bool { return strings.TrimSpace(m) == got[0] }) {
			got = text.take(1)
		}
		r.equal(got, []string{"GET /index.html"})
	})
}

func TestStartAtTheLatestIsRemembered(t *testing.T) {
	each(t, shardedKinds, defaults, func(r *rig) {
		r.broker.Publish("t", numbered(0, 10)...)
		r.check(r.source("start: latest", nil).Close())
		r.broker.Publish("t", numbered(10, 20)...)
		r.equal(r.source("start: latest", nil).take(10), numbered(10, 20))
	})
}

func TestSourceTellsEachRecordsTopicAndTime(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		r.env.Metadata = true
		source := r.source("", nil)
		r.broker.Publish("t", "1", "no JSON", "2")
		source.take(2)
		for _, m := range source.metadata[:2] {
			if m.Topic != "t" || time.Since(m.Time).Abs() > time.Hour {
				r.Errorf("got %+v", m)
			}
		}
	})
}

func TestSourcePassesOverItsApplicationsOwnMessages(t *testing.T) {
	each(t, []kind{natsKind, mqttKind}, defaults, func(r *rig) {
		r.env.Self = "mine"
		source := r.source("", nil)
		r.check(r.deliver(r.sink(""), "1"))
		r.env.Self = "another's"
		r.check(r.deliver(r.sink(""), "2"))
		r.equal(source.take(1), []string{"2"})
		source.wantLost(0)
	})
}

func TestSinkLosesNothingWhileTheBrokerIsDown(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		want := numbered(0, 900)
		sink := r.sink("")
		r.check(r.deliver(sink, want[:300]...))
		release := r.broker.Hold()
		r.write(sink, want[300:600]...) // the broker stores some, but its answers are lost
		r.broker.Stop()
		release()
		r.write(sink, want[600:]...)
		r.awaitLog("unavailable", 1)
		r.broker.Start()
		r.check(sink.Flush(r.ctx))
		r.equal(r.published(len(want)), want)
		r.awaitLog("available again", 1)
		if r.kind.name == "jetstream" {
			r.equal(r.broker.Await("t", func(m []string) bool { return len(m) >= len(want) }), want)
		}
	})
}

func TestSinkSendsAheadOfAcknowledgements(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		want, sink := numbered(0, 200), r.sink("")
		r.check(r.deliver(sink, want[0]))
		release := r.broker.Hold()
		defer release()
		for _, record := range want[1:] {
			r.write(sink, record)
		}
		r.published(map[string]int{"kafka": 2, "jetstream": 200, "mqtt": 20}[r.kind.name])
		soon, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
		defer cancel()
		if sink.Flush(soon) == nil {
			r.Error("Flush returned before the broker answered")
		}
		release()
		r.check(sink.Flush(r.ctx))
		r.equal(r.published(len(want)), want)
	})
}

func TestSinkSetsAsideWhatIsTooLarge(t *testing.T) {
	each(t, allKinds, testbroker.Options{MaxMessage: 2000}, func(r *rig) {
		var records []string
		for size := 1800; size <= 2020; size++ {
			records = append(records, strings.Repeat("x", size))
		}
		sink := r.sink("")
		refused := r.write(sink, append(records, "last")...)
		r.check(sink.Flush(r.ctx))
		taken := len(records) - len(refused)
		if taken == 0 || len(refused) == 0 || int(refused[0].Origin) != taken || string(refused[0].Bytes) != records[taken] {
			r.Fatalf("%d taken and %d refused", taken, len(refused))
		}
		r.equal(r.published(taken+1), append(slices.Clone(records[:taken]), "last"))
	})
}

func TestTLSAndPasswords(t *testing.T) {
	const password, wrong = "correct-horse", "battery-staple"
	certs, strangers, dir := testbroker.NewCerts(t), testbroker.NewCerts(t), t.TempDir()
	each(t, allKinds, testbroker.Options{Certs: certs, Username: "ada", Password: password}, func(r *rig) {
		login := func(ca, password string) string {
			file := filepath.Join(dir, r.kind.name+password[:3])
			r.check(os.WriteFile(file, []byte(password+"\n"), 0o600))
			options := fmt.Sprintf("tls: {ca: '%s', cert: '%s', key: {file: '%s'}}, username: ada, password: {file: '%s'}", ca, certs.CertFile, certs.KeyFile, file)
			if r.kind.name == "kafka" {
				options += ", sasl: scram-sha-512"
			}
			return options
		}
		source := r.source(login(certs.CertFile, password), nil)
		r.check(r.deliver(r.sink(login(certs.CertFile, password)), "1"))
		r.equal(source.take(1), []string{"1"})
		r.check(source.Close())

		if kafka, ok := r.broker.(*testbroker.Kafka); ok {
			r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), login(certs.CertFile, wrong)), nil)
			r.awaitLog("check tls, sasl and the password", 1) // kfake hangs up on a wrong password
			refuseLogins(kafka)
		}
		said := ""
		for options, want := range map[string]string{login(strangers.CertFile, password): "certificate", login(certs.CertFile, wrong): r.broker.Addr()} {
			r.env.Dir = r.TempDir()
			_, readErr := r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), options), nil).next(1)
			writeErr := r.deliver(r.sink(options), "2")
			r.wantError(readErr, want)
			r.wantError(writeErr, want)
			said += fmt.Sprint(readErr, writeErr)
		}
		if said += r.log.String(); strings.Contains(said, password) || strings.Contains(said, wrong) {
			r.Errorf("a password shows in %s", said)
		}
	})
}

func TestAMissingSecretFailsAtOpen(t *testing.T) {
	each(t, allKinds[1:], defaults, func(r *rig) {
		const options = "username: ada, password: {env: WEIR_TEST_NOT_SET}"
		app := r.parse(fmt.Sprintf(r.kind.source, r.broker.Addr(), options), fmt.Sprintf(r.kind.sink, r.broker.Addr(), options))
		_, err := app.Sources[0].Open(r.ctx, r.env, nil)
		r.wantError(err, "WEIR_TEST_NOT_SET is not set")
		_, err = app.Sink.Open(r.ctx, r.env, nil)
		r.wantError(err, "WEIR_TEST_NOT_SET is not set")
	})
}

// BenchmarkSink compares each sink's rate with and without 50 ms before every acknowledgement.
func BenchmarkSink(b *testing.B) {
	for _, k := range allKinds {
		for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
			b.Run(fmt.Sprint(k.name, "/", delay), func(b *testing.B) {
				r := k.rig(b, defaults)
				r.broker.SetDelay(delay)
				measureSink(b, r, r.sink(""))
			})
		}
	}
}

func BenchmarkMQTTSinkWith32Connections(b *testing.B) {
	r := mqttKind.rig(b, defaults)
	r.broker.SetDelay(50 * time.Millisecond)
	measureSink(b, r, r.sink("connections: 32"))
}

func BenchmarkSource(b *testing.B) {
	for _, k := range allKinds {
		b.Run(k.name, func(b *testing.B) {
			r := k.rig(b, defaults)
			r.check(r.source("", nil).Close())
			r.broker.Publish("t", numbered(0, b.N)...)
			b.ResetTimer()
			source := r.source("", nil)
			source.take(b.N)
			source.commit()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
