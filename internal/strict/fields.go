package strict

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is a struct field and what its tags say.
type field struct {
	key, doc                  string
	index                     []int
	typ                       reflect.Type
	enum                      []string
	required, oneOrList, line bool
}

// subject names the field in a message.
func (f field) subject() string {
	if f.key == "" {
		return "the file"
	}
	return f.key
}

// element describes the elements of a slice field.
func (f field) element() field {
	return field{key: "each item of " + f.subject(), enum: f.enum}
}

var fieldCache sync.Map // reflect.Type to []field

// fieldsOf lists a struct's fields, those of embedded structs included.
func fieldsOf(t reflect.Type) []field {
	cached, _ := fieldCache.Load(t)
	fields, ok := cached.([]field)
	if !ok {
		fields = collect(t)
		fieldCache.Store(t, fields)
	}
	return fields
}

func collect(t reflect.Type) []field {
	var all, own []field
	for sf := range t.Fields() {
		key, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
		options := strings.Split(sf.Tag.Get("strict"), ",")
		f := field{
			key: key, doc: sf.Tag.Get("doc"), index: sf.Index, typ: sf.Type,
			enum:      strings.FieldsFunc(sf.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
			required:  slices.Contains(options, "required"),
			oneOrList: slices.Contains(options, "oneOrList"),
			line:      slices.Contains(options, "line"),
		}
		switch {
		case slices.Contains(options, "-"), key == "-" && !f.line:
		case sf.Anonymous && key == "" && sf.Type.Kind() == reflect.Struct:
			for _, inner := range collect(sf.Type) {
				inner.index = slices.Concat(sf.Index, inner.index)
				all = append(all, inner)
			}
		case sf.IsExported() && (key != "" || f.line):
			all = append(all, f)
			own = append(own, f)
		}
	}
	return slices.DeleteFunc(all, func(f field) bool {
		_, shadowed := find(own, f.key)
		return shadowed && len(f.index) > 1
	})
}

func find(fields []field, key string) (field, bool) {
	for _, f := range fields {
		if f.key == key && !f.line {
			return f, true
		}
	}
	return field{}, false
}

func keysOf(fields []field) []string {
	var keys []string
	for _, f := range fields {
		if !f.line {
			keys = append(keys, f.key)
		}
	}
	return keys
}

var (
	textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()
	jsonUnmarshaler = reflect.TypeFor[json.Unmarshaler]()
)

func readsText(t reflect.Type) bool { return reflect.PointerTo(t).Implements(textUnmarshaler) }

// readsJSON reports whether t takes any value. A struct is always read by its tags.
func readsJSON(t reflect.Type) bool {
	return t.Kind() == reflect.Interface || t.Kind() != reflect.Struct && reflect.PointerTo(t).Implements(jsonUnmarshaler)
}
