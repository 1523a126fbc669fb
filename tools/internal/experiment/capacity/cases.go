package capacity

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// sampleBytes is about the size of each case's input, which is read over and over.
const sampleBytes = 4 << 20

// workload is the stages of an application, and the padding of its records.
type workload struct {
	name, stages string
	padding      int
}

var workloads = []workload{
	{name: "cheap", padding: 20, stages: `[{service: filter, config: {where: "celsius > 20"}}, {service: select, config: {fields: [sensor, celsius]}}]`},
	{name: "dear", padding: 20, stages: `[{service: spin, config: {rounds: 500, keep: 0.5}}, {service: spin, config: {rounds: 1500}}]`},
	{name: "stateful", padding: 20, stages: `[{service: aggregate, config: {by: sensor, values: {peak: max(celsius)}}}]`},
	{name: "large", padding: 30_000, stages: `[{service: spin, config: {rounds: 5000}}]`},
}

// CaseNames lists the cases.
func CaseNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

func (w workload) sample() (lines []byte) {
	random, pad := rand.New(rand.NewPCG(1, 2)), strings.Repeat("x", w.padding)
	for id := 0; len(lines) < sampleBytes; id++ {
		lines = fmt.Appendf(lines, `{"id":%d,"sensor":"s%d","celsius":%.1f,"pad":"%s"}`+"\n", id, random.IntN(2000), 40*random.Float64(), pad)
	}
	return lines
}

// application returns its file, which reads at a rate or, with 0, as fast as it can.
func (w workload) application(name string, rate float64) []byte {
	pace := ""
	if rate > 0 {
		pace = fmt.Sprintf(", pace: %f", rate)
	}
	return fmt.Appendf(nil, "name: %s\nsource: {file: sample.jsonl, repeat: forever%s}\nstages: %s\nsink: {stream: out, format: jsonl}\n", name, pace, w.stages)
}
