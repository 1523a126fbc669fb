package strict

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Forget clears the fields below a pointer that no file can set.
func Forget[T any](v *T) { forget(reflect.ValueOf(v)) }

func forget(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		forget(v.Elem())
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() != reflect.Uint8 && i < v.Len(); i++ {
			forget(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("strict") == "-" {
				value.SetZero()
			} else {
				forget(value)
			}
		}
	default:
	}
}

// Encode returns v's JSON as YAML that [Decode] reads back the same, with numbers' digits and keys' order.
func Encode[T any](v T) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	root, fault := parseJSON(data)
	if fault != nil {
		return nil, fault
	}
	unquote(root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

// unquote leaves it to the encoder to quote text, except where that and Decode would differ.
func unquote(n *yaml.Node) {
	unusual := func(r rune) bool { return r < ' ' || r > '~' }
	switch {
	case n.Kind != yaml.ScalarNode:
	case n.Tag == "!!null":
		n.Value = "null"
	case n.Tag == "!!float":
		n.Tag = ""
	case !jsonNumber.MatchString(n.Value) && n.Value != "<<" && !strings.ContainsFunc(n.Value, unusual):
		n.Style = 0
	}
	for _, child := range n.Content {
		unquote(child)
	}
}
