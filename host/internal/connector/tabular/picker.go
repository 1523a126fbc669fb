package tabular

import "github.com/weir/weir/sdk/field"

// Picker leaves a record only the fields that a sink's option columns names.
type Picker struct {
	reader *field.Reader
	// names are as they start a member.
	names  [][]byte
	picked []byte
}

// NewPicker returns nil, which leaves records as they are, if there are no columns.
func NewPicker(columns []string) *Picker {
	if len(columns) == 0 {
		return nil
	}
	p := new(Picker)
	var paths []field.Path
	for _, name := range columns {
		paths = append(paths, field.Path{name})
		p.names = append(p.names, append(field.AppendString(nil, []byte(name)), ':'))
	}
	p.reader = field.NewReader(append(paths, field.Path{})...)
	return p
}

// Pick returns the fields in their order, with absent in place of one that is missing, unless that is "".
// The result is valid until the next call. What is no JSON object stays as it is.
func (p *Picker) Pick(record []byte, absent string) []byte {
	if p == nil || p.reader.Read(record) != nil || p.reader.Value(len(p.names)).Kind() != field.Object {
		return record
	}
	p.picked = append(p.picked[:0], '{')
	for i, name := range p.names {
		value := p.reader.Value(i)
		if len(value) == 0 {
			value = field.Value(absent)
		}
		if len(value) > 0 && len(p.picked) > 1 {
			p.picked = append(p.picked, ',')
		}
		if len(value) > 0 {
			p.picked = append(append(p.picked, name...), value...)
		}
	}
	p.picked = append(p.picked, '}')
	return p.picked
}
