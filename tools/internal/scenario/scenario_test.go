package scenario

import (
	"fmt"
	"strings"
	"testing"
)

const sample = `version: 1
hosts:
  - {name: a, cpu: 2, net: 1e6, speed: 1.5}
  - {name: b, cpu: 1, services: [parse]}
  - {name: c, cpu: 1, services: []}
services:
  - {name: parse, cpu: 0.001, selectivity: 0.5, bytes: 40}
  - {name: count, cpu: 0.002, memory: 1048576, hash: ab12, stateful: true, warnings: [noisy], hosts: {a: 1}}
  - {name: unmeasured}
apps:
  - name: one
    rate: 100
    host: c
    weight: 2
    stages:
      - parse
      - split:
          - {weight: 3, stages: [count, parse]}
          - {stages: []}
`

func TestReadFlattensDepthFirst(t *testing.T) {
	p := must(Read("s.yaml", strings.NewReader(sample)))
	var got []string
	for _, s := range p.Apps[0].Stages {
		got = append(got, fmt.Sprintf("%q %d %v %v", s.Name, s.Parent, s.Hosts, s.Worth))
	}
	if want := `"parse" -1 [a b] 0; "count" 0 [a] 0; "parse" 1 [a b] 1.5; "" 0 [] 1`; strings.Join(got, "; ") != want {
		t.Errorf("got %s\nwant %s", strings.Join(got, "; "), want)
	}
	if a, b := p.Hosts[0], p.Hosts[1]; a.Net != 1e6 || a.Speed != 1.5 || b.Net != 0 || b.Speed != 1 {
		t.Errorf("hosts are %+v", p.Hosts)
	}
}

func TestWrongScenariosAreRefusedByNameAndLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"      - parse", "      - prase", `s.yaml:16: application "one": unknown service "prase"; did you mean "parse"?`},
		{"speed: 1.5", "services: [parse]", `s.yaml:18: application "one": no host offers service "count"`},
		{"cpu: 0.001", "cpu: -0.001", `s.yaml:7: service "parse": cpu is -0.001, but cannot be negative`},
		{"cpu: 0.001", "cpu: .nan", `s.yaml:7: service "parse": cpu is not a finite number`},
		{"      - parse", "      - {}", `s.yaml:16: application "one": a stage needs a service or a split`},
		{"cpu: 0.001", "cpu: 1ms", `s.yaml:7: service "parse": cpu is not a finite number; write one such as 0.002 or 1e7, with no unit`},
		{"cpu: 0.001", "cpu: NaN", `s.yaml:7: service "parse": cpu is not a finite number`},
		{"rate: 100", "rate: 1e300", `s.yaml:12: application "one": rate is 1e+300`},
		{"net: 1e6", "net: 0", `s.yaml:3: host "a": net is 0`},
		{"host: c", "host: cc", `s.yaml:13: application "one": unknown host "cc"; did you mean "c"?`},
		{"name: b", "name: a", `s.yaml:4: two hosts are named "a"`},
		{"services: []", "services: [cuont]", `s.yaml:5: host "c": unknown service "cuont"`},
		{"[count, parse]", "[unmeasured]", `s.yaml:18: application "one": service "unmeasured" has no cpu`},
		{"{stages: []}", "{stages: [{split: []}]}", `s.yaml:19: application "one": a split needs`},
		{"{stages: []}\n", "{stages: []}\n      - parse\n", `s.yaml:17: application "one": a split must be the last stage`},
		{"weight: 3", "weight: -3", `s.yaml:18: application "one": weight is -3`},
		{"selectivity", "selectivty", `s.yaml:7: unknown key "selectivty"; did you mean "selectivity"?`},
		{"version: 1", "version: 2", `s.yaml:1: version 2 is not known`},
	} {
		_, err := Read("s.yaml", strings.NewReader(strings.Replace(sample, c.old, c.new, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %s", c.new, err, c.want)
		}
	}
}
