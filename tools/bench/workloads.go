package main

import "fmt"

type workload struct {
	name  string
	needs []string
	run   func(*bench) error
}

// query is one job, written for each system.
type query struct {
	name string
	data dataset
	// stages is Weir's, and plain names the plain Go program's.
	stages, plain string
	// processors is Bento's, each followed by a comma.
	processors string
	// windowed queries have no form in Bento, whose windows follow the clock and drop recorded data.
	windowed bool
	guests   []string
	// goal is how many times as cheap as Bento Weir aims to be, or 0.
	goal float64
}

// A Bento guest cannot drop a record, so it empties it and this deletes it.
const dropEmpty = `{mapping: 'root = if content().length() == 0 { deleted() }'},`

func guestQuery(name, ours, theirs string, goal float64) query {
	return query{
		name: name, data: readings, plain: "filter", guests: []string{ours, theirs}, goal: goal,
		stages:     fmt.Sprintf(`{module: %s, config: {field: value, above: 900}}`, ours),
		processors: fmt.Sprintf(`{wasm: {module_path: %s}},`, theirs) + dropEmpty,
	}
}

var (
	passQuery   = query{name: "pass", data: readings, plain: "pass", goal: 4}
	goQuery     = guestQuery("go", goGuest, bentoGo, 15)
	filterQuery = query{
		name: "filter", data: readings, plain: "filter", goal: 8,
		stages:     `{service: filter, config: {where: value > 900}}`,
		processors: `{mapping: 'root = if this.value <= 900 { deleted() }'},`,
	}
	windowQuery = query{
		name: "window", data: readings, plain: "window", windowed: true,
		stages: `{service: aggregate, config: {by: sensor, values: {mean: avg(value)}, window: 10s, time: ts}}`,
	}
)

// bidQueries are some of Nexmark's over bids of four fields, to set beside Bento and plain Go.
var bidQueries = []query{
	{name: "q0", data: bids, plain: "pass"},
	{
		name: "q1", data: bids, plain: "q1",
		stages:     `{service: select, config: {fields: {auction: auction, bidder: bidder, price: price * 0.908, ts: ts}}}`,
		processors: `{mutation: 'root.price = this.price * 0.908'},`,
	},
	{
		name: "q2", data: bids, plain: "q2",
		stages:     `{service: filter, config: {where: auction % 123 == 0}}, {service: select, config: {fields: [auction, price]}}`,
		processors: `{mapping: 'root = if this.auction % 123 == 0 { {"auction": this.auction, "price": this.price} } else { deleted() }'},`,
	},
	{
		name: "q5", data: bids, plain: "q5", windowed: true,
		stages: `{service: aggregate, config: {by: auction, values: {bids: count()}, window: 10s, slide: 2s, time: ts}},
			{service: top, config: {k: 1, by: bids}}`,
	},
	{
		name: "q7", data: bids, plain: "q7", windowed: true,
		stages: `{service: aggregate, config: {values: {price: max(price)}, window: 10s, time: ts}}`,
	},
}

func workloads() (all []workload) {
	queries := []query{passQuery, guestQuery("rust", rustGuest, bentoRust, 10), goQuery, filterQuery, windowQuery}
	for _, q := range append(queries, bidQueries...) {
		needs := append([]string{native}, q.guests...)
		if !q.windowed {
			needs = append(needs, bento)
		}
		all = append(all, workload{q.name, needs, func(b *bench) error { return b.throughput(q) }})
	}
	for _, q := range airQueries {
		all = append(all, workload{q.name, nil, func(b *bench) error { return b.besideSQL(q) }})
	}
	for _, q := range nexmarkQueries() {
		all = append(all, workload{q.name, []string{generator}, func(b *bench) error { return b.besideSQL(q) }})
	}
	return append(all,
		workload{"hop", []string{bareQUIC}, (*bench).hop},
		workload{"cores", nil, (*bench).cores},
		workload{"scaling", nil, (*bench).scaling},
		workload{"start", []string{goGuest, bento, bentoGo}, (*bench).start},
		workload{"apps", nil, (*bench).manyApps},
		workload{"latency", nil, (*bench).latency},
		workload{"burst", []string{bento}, (*bench).burst},
		workload{"allocations", nil, (*bench).allocations},
	)
}

// weirApp writes an application, and returns its run. source and sink are the insides of YAML maps.
func (b *bench) weirApp(name, source, stages, sink string, flags ...string) (contender, error) {
	file := name + ".yaml"
	c := contender{program: weir, args: append([]string{"run", file, "--quiet"}, flags...), runs: b.repeats}
	return c, b.write(file, fmt.Sprintf("{source: {%s}, stages: [%s], sink: {%s}}\n", source, stages, sink))
}

// weirJob is weirApp from a file to a file.
func (b *bench) weirJob(name, source, stages string, flags ...string) (contender, error) {
	output := name + "-out.jsonl"
	c, err := b.weirApp(name, "file: "+source, stages, "file: "+output, flags...)
	c.output = output
	return c, err
}

// blockScanner has Bento read many lines as one message, which is several times as cheap as a message for each.
const blockScanner = `scanner: {lines: {custom_delimiter: "\n\n", max_buffer_size: 16777216}}`

func (b *bench) bentoApp(input, processors, output string) (contender, error) {
	const config = `http: {enabled: false}
logger: {level: error}
metrics: {none: {}}
input: {%s}
pipeline: {processors: [{unarchive: {format: lines}}, %s {archive: {format: lines}}]}
output: {%s}
`
	c := contender{program: bento, args: []string{"-c", "bento.yaml"}, runs: b.bentoRepeats}
	return c, b.write("bento.yaml", fmt.Sprintf(config, input, processors, output))
}

// bentoJob has no runs if Bento is left out or cannot run the query.
func (b *bench) bentoJob(q query, records int) (contender, error) {
	if q.windowed || !b.withBento() {
		return contender{}, nil
	}
	blocks, err := b.input(q.data, records, true)
	if err != nil {
		return contender{}, err
	}
	c, err := b.bentoApp(fmt.Sprintf("file: {paths: [%s], %s}", blocks, blockScanner), q.processors, "file: {path: bento.out, codec: lines}")
	c.output = "bento.out"
	return c, err
}

// warm runs the stages on one record, which leaves their modules compiled in the cache.
func (b *bench) warm(d dataset, stages string) error {
	input, err := b.input(d, 1, false)
	if err != nil {
		return err
	}
	c, err := b.weirJob("warm", input, stages)
	if err == nil {
		_, err = b.measure(c)
	}
	return err
}

// ready returns Weir's run of a query, with its input written and the cache warm.
func (b *bench) ready(q query, records int) (c contender, input string, err error) {
	if input, err = b.input(q.data, records, false); err != nil {
		return c, "", err
	}
	if err = b.warm(q.data, q.stages); err != nil {
		return c, "", err
	}
	c, err = b.weirJob("weir", input, q.stages)
	return c, input, err
}
