package strict

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/spelling"
)

// decode fills the addressable value v from n, and validates it.
func decode(n *yaml.Node, v reflect.Value, f field) *Error {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return decode(n, v.Elem(), f)
	}
	if err := fill(n, v, f); err != nil {
		return err
	}
	if validator, ok := reflect.TypeAssert[Validator](v.Addr()); ok {
		if err := validator.Validate(); err != nil {
			return &Error{Line: locate(n, err), Err: err}
		}
	}
	return nil
}

func fill(n *yaml.Node, v reflect.Value, f field) *Error {
	switch {
	case readsText(v.Type()):
		return fillText(n, v, f)
	case readsJSON(v.Type()) && !f.oneOrList:
		return fillJSON(n, v, f)
	case v.Kind() == reflect.Struct:
		return fillStruct(n, v, f)
	case v.Kind() == reflect.Slice:
		return fillSlice(n, v, f)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return fillMap(n, v, f)
	case v.Kind() == reflect.String:
		return fillString(n, v, f)
	case v.Kind() == reflect.Bool:
		truth, ok := boolean(n)
		if !ok {
			return mismatch(n, f, "true or false")
		}
		v.SetBool(truth)
		return nil
	case v.CanFloat(), v.CanInt(), v.CanUint():
		return fillNumber(n, v, f)
	}
	return errorAt(n, "%s: a %v cannot be decoded", f.subject(), v.Type())
}

func mismatch(n *yaml.Node, f field, want string) *Error {
	return errorAt(n, "%s must be %s, not %s", f.subject(), want, describe(n))
}

func fillText(n *yaml.Node, v reflect.Value, f field) *Error {
	if n.Kind != yaml.ScalarNode || isNull(n) {
		return mismatch(n, f, "a single value")
	}
	target, _ := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
	if err := target.UnmarshalText([]byte(n.Value)); err != nil {
		return errorAt(n, "%s: %w", f.subject(), err)
	}
	return nil
}

func fillJSON(n *yaml.Node, v reflect.Value, f field) *Error {
	var out bytes.Buffer
	if err := writeJSON(&out, n); err != nil {
		return err
	}
	if err := json.Unmarshal(out.Bytes(), v.Addr().Interface()); err != nil {
		return errorAt(n, "%s: %w", f.subject(), err)
	}
	return nil
}

func fillString(n *yaml.Node, v reflect.Value, f field) *Error {
	if n.Kind == yaml.SequenceNode && len(n.Content) == 1 && isNull(n.Content[0]) {
		return errorAt(n, `%s: a dash alone needs quotes: "-"`, f.subject())
	}
	if n.Kind != yaml.ScalarNode || isNull(n) {
		return mismatch(n, f, "text")
	}
	if len(f.enum) > 0 && !slices.Contains(f.enum, n.Value) {
		return errorAt(n, "%s must be one of %s, not %q%s",
			f.subject(), strings.Join(f.enum, ", "), spelling.Excerpt(n.Value), spelling.Hint(n.Value, f.enum))
	}
	v.SetString(n.Value)
	return nil
}

func fillNumber(n *yaml.Node, v reflect.Value, f field) *Error {
	digits, ok := number(n)
	if !ok && notFinite.MatchString(n.Value) {
		return mismatch(n, f, "a finite number")
	} else if !ok {
		return mismatch(n, f, "a number")
	}
	const exact = 1 << 53 // a float64 holds every whole number up to this
	x, err := strconv.ParseFloat(digits, 64)
	if !v.CanFloat() && x != math.Trunc(x) {
		return mismatch(n, f, "a whole number")
	} else if math.Abs(x) < exact {
		digits = strconv.FormatFloat(x, 'f', -1, 64) // 1e3 is whole too
	}
	signed, signedErr := strconv.ParseInt(digits, 10, 64)
	unsigned, unsignedErr := strconv.ParseUint(digits, 10, 64)
	switch {
	case v.CanFloat() && err == nil && !v.OverflowFloat(x):
		v.SetFloat(x)
	case v.CanInt() && signedErr == nil && !v.OverflowInt(signed):
		v.SetInt(signed)
	case v.CanUint() && unsignedErr == nil && !v.OverflowUint(unsigned):
		v.SetUint(unsigned)
	default:
		return errorAt(n, "%s: %s is out of range", f.subject(), spelling.Excerpt(n.Value))
	}
	return nil
}

func fillSlice(n *yaml.Node, v reflect.Value, f field) *Error {
	items, item := n.Content, f.element()
	if n.Kind != yaml.SequenceNode {
		if !f.oneOrList {
			return mismatch(n, f, "a list")
		}
		items = []*yaml.Node{n}
		item = field{key: f.key, enum: f.enum}
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	for i, child := range items {
		v.Grow(1) // An item may be far larger than its text, so a bad one ends this early.
		v.SetLen(i + 1)
		if err := decode(child, v.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func fillMap(n *yaml.Node, v reflect.Value, f field) *Error {
	if n.Kind != yaml.MappingNode {
		return mismatch(n, f, "a mapping")
	}
	v.Set(reflect.MakeMap(v.Type()))
	for key, value := range pairs(n) {
		element := reflect.New(v.Type().Elem()).Elem()
		if err := decode(value, element, field{key: spelling.Excerpt(key.Value), enum: f.enum}); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key.Value).Convert(v.Type().Key()), element)
	}
	return nil
}

func fillStruct(n *yaml.Node, v reflect.Value, f field) *Error {
	if short, ok := reflect.TypeAssert[Shorthand](v.Addr()); ok && n.Kind != yaml.MappingNode {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: short.ShorthandKey(), Line: n.Line}
		n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, n}, Line: n.Line}
	}
	fields := fieldsOf(v.Type())
	if n.Kind != yaml.MappingNode {
		// What is there is not quoted: it may be a password written in place of {env: NAME}.
		return errorAt(n, "%s must be a mapping with keys such as %s", f.subject(), strings.Join(firstKeys(fields), ", "))
	}
	if defaulter, ok := reflect.TypeAssert[Defaulter](v.Addr()); ok {
		defaulter.SetDefaults()
	}
	var present []string
	for key, value := range pairs(n) {
		target, known := find(fields, key.Value)
		if !known {
			return unknownKey(key, fields)
		}
		if isNull(value) {
			continue
		}
		present = append(present, key.Value)
		if err := decode(value, v.FieldByIndex(target.index), target); err != nil {
			return err
		}
	}
	for _, target := range fields {
		if target.line {
			v.FieldByIndex(target.index).SetInt(int64(n.Line))
		} else if target.required && !slices.Contains(present, target.key) {
			return errorAt(n, "%s needs %q", f.subject(), target.key)
		}
	}
	return nil
}

func firstKeys(fields []field) []string {
	keys := keysOf(fields)
	return keys[:min(len(keys), 4)]
}

func unknownKey(key *yaml.Node, fields []field) *Error {
	if len(fields) == 0 {
		return errorAt(key, "unknown key %q; no keys belong here", spelling.Excerpt(key.Value))
	}
	return errorAt(key, "unknown key %q%s", spelling.Excerpt(key.Value), spelling.HintOrList(key.Value, "keys", keysOf(fields)))
}

// locate follows the keys that err is pinned to, as far as the file has them, and returns the line.
func locate(n *yaml.Node, err error) int {
	line := n.Line
	for {
		pin, ok := errors.AsType[*pinned](err)
		if !ok {
			return line
		}
		err = pin.error
		if i, notIndex := strconv.Atoi(pin.key); notIndex == nil && n.Kind == yaml.SequenceNode && i >= 0 && i < len(n.Content) {
			n = n.Content[i]
			line = n.Line
		} else if n.Kind == yaml.MappingNode {
			for key, value := range pairs(n) {
				if key.Value == pin.key {
					n = value
					line = key.Line
					break
				}
			}
		}
	}
}
