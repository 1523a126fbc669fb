package spec

import (
	"strings"
	"testing"
)

func TestWhatMovesWithoutBeingTold(t *testing.T) {
	const kafka = "kafka: {brokers: kafka.lab:9092, topic: t"
	for source, stays := range map[string]string{
		"{" + kafka + "}}":                                                          "",
		"{" + kafka + ", tls: true}}":                                               "",
		"{jetstream: {url: nats://nats.lab, stream: S}}":                            "",
		"{file: in, host: [a, b]}\nrejected: bad":                                   "",
		"[{file: in, host: [a, b]}, {" + kafka + "}}]":                              "",
		"[{file: in, host: [a, b]}, {file: more, host: [b, a]}]":                    "",
		"{kafka: {brokers: localhost:9092, topic: t}, host: [a, b]}":                "",
		"{kafka: {brokers: [kafka.lab:9092, localhost:9092], topic: t}}":            "loopback",
		`{jetstream: {url: "nats://[::1]:4222", stream: S}}`:                        "loopback",
		"{jetstream: {url: nats://0.0.0.0, stream: S}}":                             "loopback",
		"{jetstream: {url: tls://nats.lab, stream: S, token: {env: T}}}":            "secret",
		"{" + kafka + ", tls: true, sasl: plain, username: u, password: {env: P}}}": "secret",
		"{" + kafka + ", tls: {ca: ca.pem}}}":                                       "certificate",
		"{" + kafka + "}, pace: {trace: rates.csv}}":                                "paced by a file",
		"{" + kafka + "}}\nrejected: bad":                                           "sets records aside",
		"{" + kafka + "}, host: a}":                                                 "names only a",
		"{file: in}":                                                                "is a file",
		"[{file: in, host: [a, b]}, {file: more}]":                                  "",
		"[{file: in, host: [a, b]}, {kafka: {brokers: localhost:9092, topic: t}}]":  "loopback",
		"{http: 127.0.0.1:80}":                                                      "keeps its records",
		`{file: "-"}`:                                                               "pipe",
	} {
		d := compiled(t, "name: n\nsink: {file: out}\nsource: "+source)
		d.Ingresses[0] = "a"
		if got := d.Stays(); !strings.Contains(got, stays) || (got == "") != (stays == "") || d.MayEnter("b") != (stays == "") {
			t.Errorf("%s: want %q, got %q", source, stays, got)
		}
	}
	for sink, portable := range map[string]bool{
		"{" + kafka + "}}": true,
		"{jetstream: {url: nats://nats.lab, subject: s}}":                    true,
		"{http: https://hooks.lab/x}":                                        true,
		"{http: http://127.0.0.1:8080/x}":                                    false,
		"{http: {secret_url: {env: U}}}":                                     false,
		"{http: {url: https://hooks.lab/x, secret_headers: {K: {file: k}}}}": false,
		"{mqtt: {url: mqtt://mqtt.lab, topic: t}}":                           false,
		"{file: out}": false,
	} {
		if got := compiled(t, "name: n\nsource: {file: in}\nsink: "+sink).Steps[0].Sink.Portable; got != portable {
			t.Errorf("%s: portable is %v", sink, got)
		}
	}
}

func TestAListOfHostsIsRefusedWhereItCannotHold(t *testing.T) {
	for text, want := range map[string]string{
		"source: {http: 127.0.0.1:80, host: [a, b]}\nsink: {file: out}":                  ":1: this source keeps the records",
		"source: {file: \"-\", host: [a, b]}\nsink: {file: out}":                         "a pipe cannot be read again",
		"source: {file: in}\nsink: {file: \"-\", host: [a, b]}":                          ":2: a pipe belongs to one host",
		"source: {file: in, host: []}\nsink: {file: out}":                                "lists no host",
		"source: {file: in, host: [a, a]}\nsink: {file: out}":                            "lists a twice",
		"source: [{file: in, host: [a, b]}, {file: x, host: [a, c]}]\nsink: {file: out}": "share one host",
	} {
		wantFault(t, "n.yaml", text, want)
	}
}
