package conformance

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weir/weir/host/internal/testbroker"
)

func TestMQTTWaitsForRoomInItsSpool(t *testing.T) {
	t.Parallel()
	r := mqttKind.rig(t, defaults)
	source, want := r.source("spool: 64KiB", nil), numbered(0, 8000)
	r.broker.Publish("t", want...)
	var got []string
	for len(got) < len(want) {
		got = append(got, source.take(500)...)
		source.commit()
	}
	r.equal(got, want)
}

func TestMQTTSessionHoldsMessagesForAnotherHost(t *testing.T) {
	t.Parallel()
	r := mqttKind.rig(t, defaults)
	r.check(r.source("", nil).Close())
	r.broker.Publish("t", "{}", ` {"a": 1}`, "[2]")
	r.env.Dir = t.TempDir()
	r.equal(r.source("topic_field: topic", nil).take(3), []string{`{"topic":"t"}`, `{"topic":"t","a":1}`, `{"topic":"t","value":[2]}`})
}

func TestMQTTSinkSpreadsOverConnections(t *testing.T) {
	t.Parallel()
	r := mqttKind.rig(t, defaults)
	want := numbered(0, 1000)
	r.check(r.deliver(r.sink("connections: 4"), want...))
	r.equal(sorted(r.published(len(want))), want)
}

func mqttRig(t *testing.T, settings ...string) *rig {
	t.Helper()
	t.Parallel()
	return mqttKind.rig(t, testbroker.Options{Settings: settings})
}

func (r *rig) subscribe(options, beside string) *reader {
	r.Helper()
	r.env.Dir = r.TempDir()
	before := r.log.count("msg=subscribed")
	source := r.openSource(fmt.Sprintf("mqtt: {url: 'mqtt://%s', %s}, %s", r.broker.Addr(), options, beside), nil)
	r.awaitLog("msg=subscribed", before+1)
	return source
}

// publishNames publishes to each topic its name.
func (r *rig) publishNames(topics ...string) (records []string) {
	r.Helper()
	for _, topic := range topics {
		records = append(records, `"`+topic+`"`)
		r.broker.Publish(topic, `"`+topic+`"`)
	}
	return records
}

func TestMQTTReadsOnceWhatSeveralFiltersMatch(t *testing.T) {
	r := mqttRig(t)
	source := r.subscribe("topic: ['farm/#', farm/+/temp, a/+/c, a/b/+, x, x]", "")
	r.publishNames("a/other/other")
	want := r.publishNames("farm/barn/temp", "farm/barn/temp", "a/b/c", "a/b/d", "a/d/c", "x", "farm")
	r.equal(source.take(len(want)), want)
}

func TestMQTTEndsTheSubscriptionsOfAnEarlierTopic(t *testing.T) {
	t.Parallel()
	for _, topics := range [][2]string{{"a/#", "a/b"}, {"a/b", "a/+"}} {
		t.Run(topics[0], func(t *testing.T) {
			r := mqttRig(t)
			r.check(r.subscribe("client_id: mine, topic: [old, '"+topics[0]+"']", "").Close())
			r.publishNames("old")
			want := r.publishNames("a/b", "a/b")
			source := r.subscribe("client_id: mine, topic: [end, '"+topics[1]+"']", "")
			r.awaitLog("ended an earlier subscription", 2)
			r.publishNames("old")
			r.equal(source.take(2), want)
			r.check(source.Close())

			// Nothing is queued for this one, so it first meets the old subscription beside the new.
			r.check(r.subscribe("client_id: other, topic: '"+topics[0]+"'", "").Close())
			source = r.subscribe("client_id: other, topic: [end, '"+topics[1]+"']", "")
			want = r.publishNames("a/b")
			r.awaitLog("ended an earlier subscription", 3)
			want = append(want, r.publishNames("a/b", "a/b", "end")...)
			r.equal(source.take(len(want)), want)
		})
	}
}

func TestMQTTReadsRetainedMessagesOnlyIfAsked(t *testing.T) {
	r := mqttRig(t)
	r.check(r.deliver(r.sink("retain: true"), "1"))
	plain, asking := r.subscribe("topic: t", ""), r.subscribe("topic: t, client_id: other, retained: true", "")
	r.check(r.deliver(r.sink("retain: true"), "2"))
	r.equal(plain.take(1), []string{"2"})
	r.equal(asking.take(2), []string{"1", "2"})
}

func TestMQTTGivesEveryRecordItsTopic(t *testing.T) {
	r := mqttRig(t)
	source, text := r.subscribe("topic: t, topic_field: at", ""), r.subscribe("topic: t, client_id: text, topic_field: at", "format: lines")
	r.broker.Publish("t", "19.5", "ON\n", `{"v":12x}`, "\ufeff"+`{"v":1,"\u0061t":"mine"}`, `[{"v":2}, {"v":3}]`)
	r.equal(source.take(5), []string{`{"at":"t","value":19.5}`, `{"at":"t","value":"ON"}`, `{"at":"t","v":1}`, `{"at":"t","v":2}`, `{"at":"t","v":3}`})
	if len(source.rejected) != 1 || string(source.rejected[0].Bytes) != `{"v":12x}` {
		t.Errorf("rejected %+v", source.rejected)
	}
	r.equal(text.take(2), []string{`{"at":"t","value":19.5}`, `{"at":"t","value":"ON"}`})
}

func TestMQTTSplitsArraysAsFilesDo(t *testing.T) {
	r := mqttRig(t)
	source, keeping := r.subscribe("topic: t", ""), r.subscribe("topic: t, client_id: keeping", "array: keep")
	messages := []string{`[{"v":1},{"v":2}]`, "[]", "[1,2]"}
	r.broker.Publish("t", messages...)
	r.equal(source.take(3), []string{`{"v":1}`, `{"v":2}`, "[1,2]"})
	r.equal(keeping.take(3), messages)
}

func TestMQTTSinkSetsAsideWhatIsOverALimitThatTheBrokerDoesNotState(t *testing.T) {
	r := mqttRig(t, "message_size_limit 100")
	sink, large := r.sink(""), strings.Repeat("x", 200)
	for range 2 {
		if refused := r.write(sink, "1", large, "22"); len(refused) != 1 || refused[0].Origin != 1 || string(refused[0].Bytes) != large {
			t.Fatalf("refused %+v", refused)
		}
	}
	r.check(r.deliver(sink, "3"))
	r.equal(r.broker.Await("t", func(m []string) bool { return len(m) >= 5 }), []string{"1", "22", "1", "22", "3"})
}

// oddBroker stands for those that do what mosquitto does not. It answers each packet as it is told.
func (r *rig) oddBroker(answer func(packets.Packet) string) (url string) {
	r.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	r.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for packet, err := packets.ReadPacket(conn); err == nil; packet, err = packets.ReadPacket(conn) {
					_, _ = conn.Write([]byte(answer(packet.Content)))
				}
			}()
		}
	}()
	return "mqtt://" + listener.Addr().String()
}

func TestMQTTNamesABrokerThatIsTooOld(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	options := fmt.Sprintf("mqtt: {url: '%s', topic: t}", r.oddBroker(func(packets.Packet) string { return "\x20\x02\x00\x01" }))
	_, err := r.openSource(options, nil).next(1)
	r.wantError(err, "only MQTT 3.1.1")
	r.wantError(r.deliver(r.openSink(options), "1"), "only MQTT 3.1.1")
}

func TestMQTTTellsOfAShortenedSession(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	url := r.oddBroker(func(p packets.Packet) string {
		if _, ok := p.(*packets.Connect); ok {
			return "\x20\x08\x00\x00\x05\x11\x00\x00\x00\x1e" // with a Session Expiry Interval of 30
		}
		return ""
	})
	r.openSource(fmt.Sprintf("mqtt: {url: '%s', topic: t}", url), nil)
	r.awaitLog("granted=30s", 1)
}

func TestMQTTSinkSetsAsideWhatABrokerHangsUpOver(t *testing.T) {
	t.Parallel()
	r, taken := newRig(t), make(chan string, 100)
	url := r.oddBroker(func(p packets.Packet) string {
		switch p := p.(type) {
		case *packets.Connect:
			return "\x20\x03\x00\x00\x00"
		case *packets.Publish:
			if len(p.Payload) > 5 {
				return "\xe0\x02\x95\x00"
			}
			taken <- string(p.Payload)
			return string([]byte{0x40, 2, byte(p.PacketID >> 8), byte(p.PacketID)})
		}
		return ""
	})
	refused := r.write(r.openSink(fmt.Sprintf("mqtt: {url: '%s', topic: t}", url)), "1", "too large", "2", "much too large")
	if len(refused) != 2 || refused[0].Origin != 1 || refused[1].Origin != 3 {
		t.Errorf("refused %+v", refused)
	}
	var got []string
	for len(taken) > 0 {
		got = append(got, <-taken)
	}
	r.equal(distinct(got), []string{"1", "2"})
}
