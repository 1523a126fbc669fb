package provenance

import "github.com/weir/weir/internal/sampling"

// Design returns how the batch's records were chosen, if its header does not say all.
func (t Table) Design() (*sampling.Design, bool) {
	text, found := t.Meta(0, sampling.MetaName)
	if !found {
		return nil, false
	}
	design := new(sampling.Design)
	return design, design.Read(text)
}

// WithDesign returns a copy of the table with another design, which every origin shares, or with none.
func (t Table) WithDesign(design *sampling.Design) Table {
	inputs, rest := t.cut()
	table := Table(nil).with(inputs)
	for len(rest) > 0 {
		var name, runs, values []byte
		name, rest = rest.cut()
		runs, rest = rest.cut()
		values, rest = rest.cut()
		if string(name) != sampling.MetaName {
			table = table.with(name).with(runs).with(values)
		}
	}
	if design == nil {
		return table
	}
	c := column{values: design.Append(nil)}
	c.addRun(0, 0, uint32(len(c.values)))
	return table.with([]byte(sampling.MetaName)).with(c.runs).with(c.values)
}
