package strict

import (
	"encoding/json"
	"path"
	"reflect"
)

// schema is the part of JSON Schema that describes what Decode accepts.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Additional is false or a *schema.
	Additional any         `json:"additionalProperties,omitempty"`
	Defs       definitions `json:"$defs,omitempty"`
}

type definitions map[string]*schema

// Schema returns a JSON Schema of the files that decode into a T, for editors.
// It knows keys and types, but not the rules in Validate methods.
func Schema[T any](title string) []byte {
	defs := definitions{}
	root := defs.of(reflect.TypeFor[T](), field{})
	root.Dialect = "https://json-schema.org/draft/2020-12/schema"
	root.Title = title
	root.Defs = defs
	text, _ := json.MarshalIndent(root, "", "  ") // a schema always encodes
	return append(text, '\n')
}

func (defs definitions) of(t reflect.Type, f field) *schema {
	zero := reflect.Zero(t)
	switch {
	case t.Kind() == reflect.Pointer:
		return defs.of(t.Elem(), f)
	case t == reflect.TypeFor[Size]():
		return &schema{Type: []string{"string", "integer"}}
	case readsText(t):
		return &schema{Type: []string{"string"}}
	case readsJSON(t) && !f.oneOrList:
		return &schema{}
	case t.Kind() == reflect.Struct:
		return defs.ofStruct(t)
	case t.Kind() == reflect.Slice:
		list := &schema{Type: []string{"array"}, Items: defs.of(t.Elem(), f.element())}
		if f.oneOrList {
			return &schema{AnyOf: []*schema{list.Items, list}}
		}
		return list
	case t.Kind() == reflect.Map:
		return &schema{Type: []string{"object"}, Additional: defs.of(t.Elem(), f.element())}
	case t.Kind() == reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case zero.CanFloat():
		return &schema{Type: []string{"number"}}
	case zero.CanInt(), zero.CanUint():
		return &schema{Type: []string{"integer"}}
	}
	return &schema{Type: []string{"string", "number"}, Enum: f.enum}
}

func (defs definitions) ofStruct(t reflect.Type) *schema {
	use := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Additional: false}
	object := use
	if t.Name() != "" {
		name := path.Base(t.PkgPath()) + "." + t.Name()
		use = &schema{Ref: "#/$defs/" + name}
		if defs[name] == nil {
			defs[name] = object
			defs.addProperties(object, t)
		}
	} else {
		defs.addProperties(object, t)
	}
	if short, ok := reflect.TypeAssert[Shorthand](reflect.New(t)); ok {
		f, _ := find(fieldsOf(t), short.ShorthandKey())
		return &schema{AnyOf: []*schema{defs.of(f.typ, f), use}}
	}
	return use
}

func (defs definitions) addProperties(object *schema, t reflect.Type) {
	for _, f := range fieldsOf(t) {
		if f.line {
			continue
		}
		property := defs.of(f.typ, f)
		property.Description = f.doc
		object.Properties[f.key] = property
		if f.required {
			object.Required = append(object.Required, f.key)
		}
	}
}
