//go:build !weirlean

package sdk

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/weir/weir/sdk/field"
)

func jsonCodec[S any]() (codec[S], error) {
	if lost := lostInJSON(reflect.TypeFor[S](), "state", map[reflect.Type]bool{}); lost != "" {
		return codec[S]{}, errors.New("a key's state is stored as JSON, which cannot hold " + lost +
			"; change that, tag it `json:\"-\"` if it need not last, or give the type MarshalBinary and UnmarshalBinary")
	}
	return codec[S]{encode: func(state *S) ([]byte, error) { return json.Marshal(state) }, decode: decodeJSON[S]}, nil
}

// lostInJSON describes a part of a type that would not come back from its JSON, or returns "".
func lostInJSON(t reflect.Type, path string, seen map[reflect.Type]bool) string {
	if seen[t] || unmarshals[json.Unmarshaler](t) || unmarshals[encoding.TextUnmarshaler](t) {
		return ""
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		return lostInStruct(t, path, seen)
	case kind == reflect.Map && !namesMembers(t.Key()):
		return path + ", a map whose keys are neither text nor integers"
	case kind == reflect.Map, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Pointer:
		return lostInJSON(t.Elem(), path, seen)
	case kind == reflect.Interface && t.NumMethod() > 0, kind == reflect.Func, kind == reflect.Chan, kind == reflect.Complex64, kind == reflect.Complex128:
		return path + ", a " + t.String()
	}
	return ""
}

func lostInStruct(t reflect.Type, path string, seen map[reflect.Type]bool) string {
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Name == "_" || f.Tag.Get("json") == "-" {
			continue
		}
		if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
			return path + "." + f.Name + ", whose name is not exported"
		}
		if lost := lostInJSON(f.Type, path+"."+f.Name, seen); lost != "" {
			return lost
		}
	}
	return ""
}

func unmarshals[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func namesMembers(key reflect.Type) bool {
	kind := key.Kind()
	return kind == reflect.String || kind >= reflect.Int && kind <= reflect.Uintptr || unmarshals[encoding.TextUnmarshaler](key)
}

// decodeJSON allows new code to add fields, or to drop them. Both at once would silently reset a field that has been renamed.
func decodeJSON[S any](stored []byte, into *S) error {
	strict := json.NewDecoder(bytes.NewReader(stored))
	strict.DisallowUnknownFields()
	if strict.Decode(into) == nil && int(strict.InputOffset()) == len(stored) {
		return nil
	}
	var zero S
	*into = zero
	if err := json.Unmarshal(stored, into); err != nil {
		return err
	}
	again, err := json.Marshal(into)
	if err != nil {
		return err
	}
	if was, is := renamed(stored, again); was != "" {
		return errors.New("it has " + was + ", which the new type lacks, and not " + is + "; if the field was renamed, tag it `json:" + was +
			"`, and otherwise drop the one and add the other in two deploys")
	}
	return nil
}

// renamed finds an object that has lost a member and gained one, and returns their names.
func renamed(before, after field.Value) (was, is string) {
	now := map[string]field.Value{}
	for name, value := range after.Members() {
		now[strings.ToLower(string(name))] = value
	}
	for name, value := range before.Members() {
		folded := strings.ToLower(string(name))
		kept, found := now[folded]
		if !found {
			was = string(name)
		} else if was, is := renamed(value, kept); was != "" {
			return was, is
		}
		delete(now, folded)
	}
	for name := range after.Members() {
		if now[strings.ToLower(string(name))] != nil && was != "" {
			return was, string(name)
		}
	}
	for first := range before.Elements() {
		for kept := range after.Elements() {
			return renamed(first, kept)
		}
	}
	return "", ""
}
