package order

import (
	"fmt"
	"strings"
	_ "time/tzdata" // a zone's name must mean something on every host

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/field"
)

// times reads the event time of records, as aggregate would.
type times struct {
	name   string // of the field, as the one member that would have its whole path
	reader *field.Reader
	parser *eventtime.Parser
}

func (o *Options) newTimes() (*times, error) {
	path, err := fieldpath.Parse(o.By)
	if err != nil {
		return nil, strict.At("by", err)
	}
	zone, err := eventtime.LoadZone(o.TimeZone)
	if err != nil {
		return nil, strict.At("time_zone", err)
	}
	parser, err := eventtime.NewParser(o.TimeLayout, zone)
	if err != nil {
		return nil, strict.At("time_layout", err)
	}
	return &times{name: strings.Join(path, "."), reader: field.NewReader(path), parser: parser}, nil
}

func (t *times) of(record []byte, csv bool) (int64, error) {
	if err := t.reader.Read(record); err != nil {
		return 0, fmt.Errorf("order cannot read its time: %w", err)
	}
	value := t.reader.Value(0)
	if value.Kind() == field.Missing {
		value = t.lookalike(record, csv)
	}
	if value == nil {
		return 0, fmt.Errorf("order: %s is missing%s", t.name, spelling.Hint(t.name, names(record)))
	}
	nanos, err := t.parser.Parse(value)
	if err != nil {
		return 0, fmt.Errorf("order: %s %w", t.name, err)
	}
	return nanos, nil
}

func names(record []byte) (all []string) {
	for name := range field.Parse(record).Members() {
		text, _ := name.Text()
		all = append(all, string(text))
	}
	return all
}

// lookalike returns the member named by the whole path or, in a CSV row, the one that differs from that only in case.
func (t *times) lookalike(record []byte, csv bool) field.Value {
	var folded []field.Value
	for name, value := range field.Parse(record).Members() {
		if name.Is(t.name) {
			return value
		}
		if text, _ := name.Text(); csv && strings.EqualFold(string(text), t.name) {
			folded = append(folded, value)
		}
	}
	if len(folded) != 1 {
		return nil
	}
	return folded[0]
}
