// Count counts the records with each value of a text field. It is stateful: at
// the end of the input it emits the counts, in order of first appearance.
//
//	config: {by: sensor}
package main

import (
	"errors"
	"fmt"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

func init() { sdk.RegisterStateful(setup) }

type counter struct {
	reader *field.Reader
	counts map[string]*int
	keys   []string // a map's order would differ from run to run
}

func setup(config []byte) (sdk.Operator, error) {
	by, ok := field.Get(config, "by").Text()
	if !ok {
		return sdk.Operator{}, errors.New("the config needs by, the name of a field")
	}
	c := &counter{reader: field.NewReader(field.Path{string(by)}), counts: map[string]*int{}}
	return sdk.Operator{Record: c.record, EndInput: c.report}, nil
}

func (c *counter) record(record []byte, _ *sdk.Output) error {
	if err := c.reader.Read(record); err != nil {
		return err
	}
	text, ok := c.reader.Value(0).Text()
	if !ok {
		return errors.New("the key is missing or is not text")
	}
	count := c.counts[string(text)]
	if count == nil {
		key := string(text) // a copy, since the record does not outlive the call
		count = new(int)
		c.counts[key], c.keys = count, append(c.keys, key)
	}
	*count++
	return nil
}

func (c *counter) report(out *sdk.Output) error {
	for _, key := range c.keys {
		row := field.AppendString([]byte(`{"key":`), []byte(key))
		out.Emit(fmt.Appendf(row, `,"count":%d}`, *c.counts[key]))
	}
	return nil
}

func main() {}
