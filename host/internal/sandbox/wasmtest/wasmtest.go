// Package wasmtest assembles small WebAssembly modules for tests, so that a
// misbehaving operator needs no toolchain. It checks nothing.
package wasmtest

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// Module is a module to assemble. Types are written as in "ii:I": parameters,
// a colon and results, with i for i32, I for i64 and v for v128.
type Module struct {
	Imports   []Import
	Functions []Function // numbered after the imports
	Tables    []Code
	Pages     int // of memory, which is exported unless this is 0
	Globals   []Code
	Start     Code // the index of the start function
	Elements  []Code
	Data      []Code
}

// Import is an imported function.
type Import struct{ Module, Name, Type string }

// Function is a function with four i32 locals after its parameters. Its name is
// in the name section, and is exported unless it begins with a dollar sign.
type Function struct {
	Name, Type string
	Body       Code
}

// Header begins every module.
const Header = "\x00asm\x01\x00\x00\x00"

// Bytes assembles the module. Function i has type i.
func (m Module) Bytes() []byte {
	var types, imports, functions, memories, exports, bodies, names []Code
	for i, f := range m.Imports {
		types = append(types, signature(f.Type))
		imports = append(imports, Join(Sized(f.Module), Sized(f.Name), Code{0}, U32(i)))
	}
	for _, f := range m.Functions {
		index := U32(len(types))
		types, functions = append(types, signature(f.Type)), append(functions, index)
		bodies = append(bodies, Sized(Join(Code{1, 4, 0x7f}, f.Body, End)))
		names = append(names, Join(index, Sized(f.Name)))
		if !strings.HasPrefix(f.Name, "$") {
			exports = append(exports, Join(Sized(f.Name), Code{0}, index))
		}
	}
	if m.Pages > 0 {
		memories = append(memories, Join(Code{0}, U32(m.Pages)))
		exports = append(exports, Join(Sized("memory"), Code{2, 0}))
	}
	return Join(Code(Header), Section(1, Vector(types...)), Section(2, Vector(imports...)),
		Section(3, Vector(functions...)), Section(4, Vector(m.Tables...)), Section(5, Vector(memories...)),
		Section(6, Vector(m.Globals...)), Section(7, Vector(exports...)), Section(8, m.Start),
		Section(9, Vector(m.Elements...)), Section(12, U32(len(m.Data))), Section(10, Vector(bodies...)),
		Section(11, Vector(m.Data...)), Section(0, Join(Sized("name"), Section(1, Vector(names...)))))
}

func signature(text string) Code {
	params, results, _ := strings.Cut(strings.NewReplacer("i", "\x7f", "I", "\x7e", "v", "\x7b").Replace(text), ":")
	return Join(Code{0x60}, Sized(params), Sized(results))
}

// Code is a piece of a module in the binary format.
type Code []byte

// Join concatenates pieces.
func Join(pieces ...Code) Code { return slices.Concat(pieces...) }

// Repeat returns n copies of c.
func Repeat(n int, c ...Code) Code { return bytes.Repeat(Join(c...), n) }

// U32 encodes a count or an index.
func U32(n int) Code { return binary.AppendUvarint(nil, uint64(n)) }

// Sized precedes content with its length.
func Sized[T string | Code](content T) Code { return append(U32(len(content)), content...) }

// Vector precedes items with their number.
func Vector(items ...Code) Code { return Join(U32(len(items)), Join(items...)) }

// Section encodes a section, or nothing if there is no content.
func Section(id byte, content Code) Code {
	if len(content) == 0 {
		return nil
	}
	return Join(Code{id}, Sized(content))
}
