package keying

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	_ "time/tzdata" // a zone's name must mean something on every host

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// fields reads records' keys and times.
type fields struct {
	// paths has the key's fields, of which there are keys, and then any time's.
	paths         []field.Path
	keys          int
	reader, table *field.Reader
	parser        *eventtime.Parser
	key           []byte

	doubts      []string
	toldNumbers bool
}

// Check returns what is wrong with a stage's key and time, pinned to the setting.
func Check(k *deployment.Keyed) error {
	_, err := newFields(k)
	return err
}

func newFields(k *deployment.Keyed) (*fields, error) {
	f := &fields{keys: len(k.Key)}
	for _, name := range k.Key {
		path, err := fieldpath.Parse(name)
		if slices.ContainsFunc(f.paths, func(p field.Path) bool { return slices.Equal(p, path) }) {
			err = fmt.Errorf("the key has %s twice", name)
		}
		if err != nil {
			return nil, strict.At("key", err)
		}
		f.paths = append(f.paths, path)
	}
	if err := f.addTime(k); err != nil {
		return nil, err
	}
	f.reader = field.NewLenientReader(field.Dotted, f.paths...)
	f.table = field.NewLenientReader(field.AnyCase, f.paths...)
	return f, nil
}

func (f *fields) addTime(k *deployment.Keyed) error {
	if k.Time == "" {
		if k.TimeLayout != "" || k.TimeZone != "" {
			return errors.New("time_layout and time_zone need time, the field that they describe")
		}
		return nil
	}
	path, err := fieldpath.Parse(k.Time)
	if err != nil {
		return strict.At("time", err)
	}
	f.paths = append(f.paths, path)
	zone, err := eventtime.LoadZone(k.TimeZone)
	if err != nil {
		return strict.At("time_zone", err)
	}
	f.parser, err = eventtime.NewParser(k.TimeLayout, zone)
	return strict.At("time_layout", err)
}

var sharedKey = []byte("null")

// read returns a record's key, which is valid until the next call, and its time or keyed.Never.
func (f *fields) read(record []byte, csv bool) (key []byte, at int64, err error) {
	if len(f.paths) == 0 {
		return sharedKey, keyed.Never, nil
	}
	reader := f.reader
	if csv {
		reader = f.table
	}
	if err := reader.Read(record); err != nil {
		return nil, 0, fmt.Errorf("%s cannot be read: %w", f.subject(0), err)
	}
	key, err = f.readKey(reader, record, csv)
	if err != nil || f.parser == nil {
		return key, keyed.Never, err
	}
	value := reader.Value(f.keys)
	if value.Kind() == field.Missing {
		return nil, 0, f.errMissing(f.keys, record)
	}
	at, err = f.parser.Parse(value)
	if err != nil {
		return nil, 0, fmt.Errorf("%s %w", f.subject(f.keys), err)
	}
	return key, at, nil
}

func (f *fields) readKey(reader *field.Reader, record []byte, csv bool) ([]byte, error) {
	if f.keys == 0 {
		return sharedKey, nil
	}
	// The usual key is its own canonical form.
	if _, form, _ := reader.Decimal(0); f.keys == 1 && field.Form(form) == field.FormText && len(reader.Value(0)) <= keyed.MaxKey {
		return reader.Value(0), nil
	}
	key := f.key[:0]
	for i := range f.keys {
		value := reader.Value(i)
		switch kind := value.Kind(); {
		case kind == field.Missing:
			return nil, f.errMissing(i, record)
		case kind == field.Null:
			return nil, fmt.Errorf("%s has no value", f.subject(i))
		case len(value) > keyed.MaxKey:
			return nil, errLongKey
		}
		key = append(key, ',')
		start := len(key)
		key = keyed.AppendCanonical(key, value)
		if csv && !f.toldNumbers && value.Kind() == field.Number && !bytes.Equal(key[start:], value) {
			f.toldNumbers = true
			f.doubts = append(f.doubts, fmt.Sprintf("%s holds %.40s, which is the same key as %.40s; if they differ, name the column under the source's text", f.subject(i), value, key[start:]))
		}
	}
	key[0] = '['
	key = append(key, ']')
	f.key = key
	if f.keys == 1 {
		key = key[1 : len(key)-1]
	}
	if len(key) > keyed.MaxKey {
		return nil, errLongKey
	}
	return key, nil
}

var errLongKey = fmt.Errorf("the key is longer than the limit of %d bytes", keyed.MaxKey)

// subject names the i-th field.
func (f *fields) subject(i int) string {
	if i < f.keys {
		return "the key's field " + fieldpath.Format(f.paths[i])
	}
	return "the time field " + fieldpath.Format(f.paths[i])
}

func (f *fields) errMissing(i int, record []byte) error {
	var names []string
	for name := range field.Parse(record).Members() {
		text, _ := name.Text()
		names = append(names, string(text))
	}
	return fmt.Errorf("%s is missing%s", f.subject(i), spelling.Hint(strings.Join(f.paths[i], "."), names))
}

// takeDoubts returns the warnings since it was last called. Each kind is given once.
func (f *fields) takeDoubts() []string {
	doubts := f.doubts
	f.doubts = nil
	for f.parser != nil {
		doubt := f.parser.Doubt()
		if doubt == "" {
			break
		}
		doubts = append(doubts, f.subject(f.keys)+" "+doubt)
	}
	return doubts
}
