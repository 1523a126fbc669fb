package aggregate

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
)

type function int

// Those up to avgOf have margins under shedding. Those up to maxOf do not depend on order, so the partial folds them.
const (
	countOf function = iota
	countIfOf
	sumOf
	avgOf
	minOf
	maxOf
	firstOf
	lastOf
	argMinOf
	argMaxOf
	stddevOf
	quantileOf
	distinctOf
	approxDistinctOf
)

// load is how the partial fills a slot from an argument.
type load int

const (
	asPresence  load = iota // counts what is not null
	asCondition             // counts what holds
	asNumber                // counts and adds numbers
	asRank                  // a number or a time
	asJSON                  // anything
)

var functions = [...]struct {
	name, example string
	loads         []load
	// words is the size of its state in a group's row.
	words int
}{
	countOf:          {"count", "price", []load{asPresence}, slotWords},
	countIfOf:        {"count_if", "price > 10", []load{asCondition}, slotWords},
	sumOf:            {"sum", "price", []load{asNumber}, slotWords},
	avgOf:            {"avg", "price", []load{asNumber}, slotWords},
	minOf:            {"min", "price", []load{asRank}, heldWords},
	maxOf:            {"max", "price", []load{asRank}, heldWords},
	firstOf:          {"first", "price", []load{asJSON}, heldWords},
	lastOf:           {"last", "price", []load{asJSON}, heldWords},
	argMinOf:         {"arg_min", "item, price", []load{asJSON, asRank}, 2 * heldWords},
	argMaxOf:         {"arg_max", "item, price", []load{asJSON, asRank}, 2 * heldWords},
	stddevOf:         {"stddev", "price", []load{asNumber}, spreadWords},
	quantileOf:       {"quantile", "price, 0.95", []load{asNumber}, 1},
	distinctOf:       {"count_distinct", "user", []load{asJSON}, 1},
	approxDistinctOf: {"approx_count_distinct", "user", []load{asJSON}, 1},
}

// otherNames are what people try for our functions.
var otherNames = map[string]string{
	"mean": "avg", "average": "avg", "median": "quantile", "percentile": "quantile", "std": "stddev", "stddev_samp": "stddev",
	"distinct": "count_distinct", "min_by": "arg_min", "max_by": "arg_max",
}

// measure is what a group keeps, for one value or more.
type measure struct {
	function  function // avg is kept as sum
	arguments []string
	call      string // as saved state names it
	name      string // of its first value
	slot      int    // its first in a cell
	state     int    // its first word in a row
}

// direction is 1 for a function that looks for the greatest, and -1 for the least.
func (m *measure) direction() int {
	if m.function == maxOf || m.function == argMaxOf {
		return 1
	}
	return -1
}

// value is a field of the output.
type value struct {
	name     string
	function function
	measure  int // or ofRecords
	quantile float64
	// lag is how many records back running looks for the measure's argument, or 0.
	lag int
}

// ofRecords stands for the measure of count(), which every group has.
const ofRecords = -1

func (q *query) addValue(entry config.Entry) error {
	call := strings.TrimSpace(config.Text(entry.Value))
	name, inside, opened := strings.Cut(call, "(")
	inside, closed := strings.CutSuffix(inside, ")")
	if !opened || !closed || closesEarly(inside) {
		return errors.New("must be one function, such as count() or avg(price), not " + spelling.Excerpt(entry.Value) +
			"; to work with the results, put a select after the aggregate")
	}
	name = strings.ToLower(strings.TrimSpace(name))
	if name == "lag" {
		return q.addLag(entry.Name, call)
	}
	f, err := functionNamed(name)
	if err != nil {
		return err
	}
	if q.running && f == approxDistinctOf { // a sketch takes too long to read for each record
		f = distinctOf
	}
	v := value{name: entry.Name, function: f, measure: ofRecords}
	if inside = strings.TrimSpace(inside); f != countOf || inside != "" && inside != "*" {
		arguments, err := v.parseArguments(call, inside)
		if err != nil {
			return err
		}
		v.measure = q.addMeasure(v, arguments)
	}
	q.values = append(q.values, v)
	return nil
}

// maxLag is the furthest back that lag looks.
const maxLag = 1_000_000

func (q *query) addLag(name, call string) error {
	if !q.running {
		return errors.New("lag is for the built-in running, which adds values to each record")
	}
	_, arguments, _ := expr.SplitCall(call)
	v := value{name: name, function: lastOf, lag: 1}
	if len(arguments) == 2 {
		v.lag, _ = strconv.Atoi(arguments[1]) // 0 if it is no number
	}
	if len(arguments) == 0 || len(arguments) > 2 || v.lag < 1 || v.lag > maxLag {
		return errors.New("lag is used as in lag(price) or lag(price, 2), with a whole number from 1 to " + strconv.Itoa(maxLag))
	}
	v.measure = q.addMeasure(v, arguments[:1])
	q.values = append(q.values, v)
	return nil
}

// closesEarly reports whether the inside of a call is really that of two, as in sum(a) / sum(b).
func closesEarly(inside string) bool {
	before, _, found := strings.Cut(inside, ")")
	return found && !strings.ContainsAny(before, "(`'\"")
}

func functionNamed(name string) (function, error) {
	var names []string
	for _, f := range functions {
		names = append(names, f.name)
	}
	if i := slices.Index(names, name); i >= 0 {
		return function(i), nil
	}
	return 0, errors.New("unknown function " + strconv.Quote(name) + spelling.HintOrList(cmp.Or(otherNames[name], name), "functions", names))
}

// parseArguments returns those that are expressions.
func (v *value) parseArguments(call, inside string) ([]string, error) {
	f := &functions[v.function]
	wrong := errors.New(f.name + " is used as in " + f.name + "(" + f.example + ")")
	if v.function == countOf && strings.HasPrefix(strings.ToLower(inside), "distinct ") {
		return nil, errors.New("write count_distinct(" + inside[len("distinct "):] + ")")
	}
	_, arguments, ok := expr.SplitCall(call)
	if !ok { // a field's name may have a lone quote
		arguments = []string{inside}
	}
	if len(arguments) != strings.Count(f.example, ",")+1 || inside == "" {
		return nil, wrong
	}
	if v.function == quantileOf {
		var err error
		v.quantile, err = strconv.ParseFloat(strings.TrimSpace(arguments[1]), 64)
		if inRange := v.quantile >= 0 && v.quantile <= 1; err != nil || !inRange {
			return nil, errors.New(wrong.Error() + ", with a number from 0 to 1")
		}
	}
	return arguments[:len(f.loads)], nil
}

func (q *query) addMeasure(v value, arguments []string) int {
	f := v.function
	if f == avgOf {
		f = sumOf
	}
	i := slices.IndexFunc(q.measures, func(m measure) bool { return m.function == f && slices.Equal(m.arguments, arguments) })
	if i >= 0 {
		return i
	}
	call := functions[f].name + "(" + spellArguments(arguments...) + ")"
	q.measures = append(q.measures, measure{function: f, arguments: arguments, call: call, name: v.name, slot: q.slots, state: q.rowWidth})
	q.slots += len(arguments)
	q.rowWidth += functions[f].words
	return len(q.measures) - 1
}

// spellArguments leaves out the spaces outside quotes that mean nothing, so that state outlives a change of them.
func spellArguments(arguments ...string) string {
	text := envelope.Labels(arguments)
	if strings.ContainsAny(text, "`'\"") {
		return text
	}
	text = strings.Join(strings.Fields(text), " ")
	for _, sign := range strings.Split("+-*/%<>=!(),", "") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, " "+sign, sign), sign+" ", sign)
	}
	return text
}
