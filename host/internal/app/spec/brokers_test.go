package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
)

// wantFault only parses, so the hosts that these tests name are never looked up.
func wantFault(t *testing.T, file, text, want string) {
	t.Helper()
	_, err := Parse(file, []byte(text))
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: %s\n got %v\nwant %q", file, text, err, want)
	}
}

func TestABrokersPositionNeedsANameOfItsOwn(t *testing.T) {
	t.Parallel()
	for key, source := range map[string]string{
		"group":     "kafka: {brokers: '127.0.0.1:1', topic: t, %s}",
		"consumer":  "jetstream: {url: 'nats://127.0.0.1:1', stream: t, %s}",
		"client_id": "mqtt: {url: 'mqtt://127.0.0.1:1', topic: t, %s}",
	} {
		text := func(option string) string {
			return "sink: {file: out}\nsource:\n- file: in\n- " + fmt.Sprintf(source, option) + "\n"
		}
		for _, file := range []string{"app.yaml", "north/app.yml", "App.json"} {
			wantFault(t, file, text(""), ":4: add `name:` to the application, or `"+key+"`")
			wantFault(t, file, text("")+"name: app", "")
			wantFault(t, file, text(key+": mine"), "")
		}
		wantFault(t, "alerts.yaml", text(""), "")
	}
	wantFault(t, "app.yaml", "source: {http: '127.0.0.1:1'}\nsink: {file: out}", "")
}

func TestSecretsDoNotCrossTheNetworkInClearUnasked(t *testing.T) {
	t.Parallel()
	const login = "username: ada, password: {env: P}"
	for _, end := range []string{
		"source: {kafka: {brokers: ['127.0.0.1:1', 'HOST:1'], topic: t, sasl: plain, " + login + ", TLS}}",
		"sink: {kafka: {brokers: 'HOST:1', topic: t, sasl: plain, " + login + ", TLS}}",
		"source: {jetstream: {url: 'nats://HOST', stream: t, " + login + ", TLS}}",
		"sink: {jetstream: {url: ['tls://127.0.0.1', 'nats://HOST'], subject: t, token: {env: P}, TLS}}",
		"sink: {jetstream: {url: 'nats://HOST', subject: t, credentials: {env: P}, TLS}}",
		"source: {mqtt: {url: 'mqtt://HOST', topic: t, " + login + ", TLS}}",
		"sink: {mqtt: {url: 'mqtt://HOST', topic: t, " + login + ", TLS}}",
		"source: {http: {listen: 'HOST:1', token: {env: P}, TLS}}",
		"sink: {http: {url: 'http://HOST/', token: {env: P}, TLS}}",
		"sink: {http: {url: 'http://HOST/', " + login + ", TLS}}",
		"sink: {http: {url: 'http://HOST/', secret_headers: {x-key: {env: P}}, TLS}}",
	} {
		other := "source: {file: in}\n"
		if strings.HasPrefix(end, "source") {
			other = "sink: {file: out}\n"
		}
		text := func(host, tls string) string {
			return other + strings.NewReplacer("HOST", host, "TLS", tls).Replace(end)
		}
		for _, host := range []string{"far.invalid", "192.0.2.1", "localhost.invalid", "[2001:db8::1]"} {
			wantFault(t, "a.yaml", text(host, ""), "in clear")
			wantFault(t, "a.yaml", text(host, "tls: false"), "")
		}
		for _, host := range []string{"LocalHost", "127.0.0.2", "[::1]"} {
			wantFault(t, "a.yaml", text(host, ""), "")
		}
	}
	for _, sink := range []string{
		"kafka: {brokers: 'far.invalid:1', topic: t, sasl: plain, tls: true, " + login + "}",
		"kafka: {brokers: 'far.invalid:1', topic: t, sasl: scram-sha-256, " + login + "}",
		"jetstream: {url: 'tls://far.invalid', subject: t, " + login + "}",
		"mqtt: {url: 'mqtts://far.invalid', topic: t, " + login + "}",
		"mqtt: {url: 'mqtt://far.invalid', topic: t, username: ada}",
		"http: {url: 'https://far.invalid', token: {env: P}}",
		"http: 'http://far.invalid'",
	} {
		wantFault(t, "a.yaml", "source: {file: in}\nsink: {"+sink+"}", "")
	}
	stored := &deployment.Sink{Options: []byte(`{"mqtt":{"url":"mqtt://far.invalid","topic":"t","username":"ada","password":{"env":"P"}}}`)}
	if _, err := SinkOf(stored); err != nil {
		t.Errorf("a stored application does not go on: %v", err)
	}
}

func TestStartIsAWordOrATimeWithItsZone(t *testing.T) {
	t.Parallel()
	for start, want := range map[string]string{"latest": "", "2024-07-01T00:00:00+02:00": "", "2024-07-01T00:00:00": ":2: start must be", "newest": ":2: start must be"} {
		wantFault(t, "a.yaml", "sink: {file: out}\nsource: {kafka: {brokers: '127.0.0.1:1', topic: t, start: "+start+"}}", want)
		wantFault(t, "a.yaml", "sink: {file: out}\nsource: {jetstream: {url: 'nats://127.0.0.1', stream: t, start: "+start+"}}", want)
	}
}

func TestASinkMayNotBeItsOwnSource(t *testing.T) {
	t.Parallel()
	const kafka, http = "source: {kafka: {brokers: 'localhost:1', topic: t}}\n", "source: {http: '127.0.0.1:1'}\n"
	wantFault(t, "a.yaml", kafka+"sink: {kafka: {brokers: '127.0.0.1:1', topic: t}}", ":2: this sink feeds the source")
	wantFault(t, "a.yaml", kafka+"sink: {kafka: {brokers: '127.0.0.1:2', topic: t}}", "")
	wantFault(t, "a.yaml", kafka+"sink: {kafka: {brokers: '127.0.0.1:1', topic: u}}", "")
	wantFault(t, "a.yaml", http+"sink: {http: 'http://localhost:1/in'}", ":2: this sink feeds the source")
	wantFault(t, "a.yaml", http+"sink: {http: 'http://localhost:1/in', host: other}", "")
}

func TestLeavesNamesWhatStaysOnTheBroker(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"kafka: {brokers: '127.0.0.1:1', topic: t}":                            "--delete --group weir-a",
		"jetstream: {url: 'nats://127.0.0.1:1', stream: s, consumer: a;b}":     "consumer rm s 'a;b'",
		"mqtt: {url: 'mqtt://127.0.0.1:1', topic: 't/#', client_id: \"it's\"}": `-L 'mqtt://127.0.0.1:1/t/#' -i 'it'\''s' -E`,
		"http: '127.0.0.1:1'": "",
	} {
		app, err := Parse("a.yaml", []byte("sink: {file: out}\nsource: {"+source+"}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := app.Sources[0].Leaves(app.Name); !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want it to end in %q", source, got, want)
		}
	}
}
