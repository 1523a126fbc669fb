// Package text is the one place where bytes become text: by the byte-order
// mark, else the declared encoding, else as UTF-8. Bytes that are not UTF-8
// pass unchanged, so that the caller can say where they are.
package text

import (
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewDecoder converts a stream to UTF-8. Without a declaration, pass [encoding.Nop].
func NewDecoder(declared encoding.Encoding) transform.Transformer {
	return unicode.BOMOverride(declared.NewDecoder())
}

// Decode converts the whole of a file or a message that declares no encoding.
func Decode(data []byte) []byte {
	decoded, _, _ := transform.Bytes(NewDecoder(encoding.Nop), data) // no decoder that it picks can fail
	return decoded
}
