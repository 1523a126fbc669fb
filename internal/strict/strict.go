// Package strict reads YAML or JSON into structs and refuses whatever it does
// not understand, naming the file, the line and the cause.
//
// Keys come from `json` tags, so a decoded struct also round-trips through
// encoding/json. Embedded structs are inline, and a null value is the same as
// an absent key. A json.RawMessage takes any value, with its key order and the
// digits of its numbers kept. Further tags:
//
//	strict:"required"   the key must be present
//	strict:"oneOrList"  a slice that may also be written as its only element
//	strict:"line"       an int that receives the line on which the mapping starts
//	strict:"-"          not a key of the file
//	enum:"a,b"          the values that a string may have
//	doc:"..."           the description in the JSON Schema
package strict

import "reflect"

// Limits on a file. Each is far above what a person writes.
const (
	// MaxFile is the size of the largest file, in bytes.
	MaxFile = 16 << 20
	// maxMarks bounds the punctuation, and so the values, each of which takes the parser some 200 bytes.
	// A mebibyte of JSON has fewer.
	maxMarks = 600_000
	// maxDirectives bounds the %TAG lines, which the parser compares each with all.
	maxDirectives = 100
	// maxDepth bounds nesting, and with it an alias that contains itself.
	maxDepth = 100
	// maxExpansion bounds the bytes that aliases may add, counting nodeCost for each value.
	maxExpansion = 8 << 20
	nodeCost     = 32
)

// Validator is a type that checks itself once it is decoded. See [At].
// An embedded struct is checked only through the Validate of the struct that holds it.
type Validator interface{ Validate() error }

// Defaulter is a struct that sets its defaults before its keys are decoded.
type Defaulter interface{ SetDefaults() }

// Shorthand is a struct that may be written as the value of one of its keys:
// if ShorthandKey returns "rate", then `5000` means `{rate: 5000}`.
type Shorthand interface{ ShorthandKey() string }

// Decode reads one document into a value. The file is only named in errors, which are of type [*Error].
func Decode[T any](file string, data []byte, into *T) error {
	root, err := parse(data)
	if err == nil {
		err = decode(root, reflect.ValueOf(into).Elem(), field{})
	}
	if err != nil {
		err.File = file
		return err
	}
	return nil
}
