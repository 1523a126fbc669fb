package main

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// sketches-go can write its sketches as protocol buffers. Weir never does, and
// that runtime would make a module several times as large and slow to start.

var protobufUse = regexp.MustCompile(`sketchpb|Proto(WithStoreProvider)?\b|CollectionBuilder`)

func isProtobuf(importPath string) bool {
	return strings.HasPrefix(importPath, "google.golang.org/protobuf/") || strings.HasSuffix(importPath, "/sketchpb")
}

// readWithoutProtobuf returns a Go file less the declarations that need protocol buffers.
func readWithoutProtobuf(name string) ([]byte, error) {
	source, err := os.ReadFile(name)
	if err != nil || !protobufUse.Match(source) {
		return source, err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	text := func(n ast.Node) []byte { return source[n.Pos()-file.FileStart : n.End()-file.FileStart] }
	blank := func(n ast.Node) { copy(text(n), bytes.Repeat([]byte{' '}, len(text(n)))) }
	ast.Inspect(file, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.FuncDecl, *ast.Field:
			if protobufUse.Match(text(n)) {
				blank(n)
			}
			return false
		}
		return true
	})
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		unused := spec.Name == nil && !bytes.Contains(source, []byte(path.Base(imported)+"."))
		if isProtobuf(imported) || unused {
			blank(spec)
		}
	}
	return slices.Concat([]byte("// Changed for Weir: what needs protocol buffers is left out.\n\n"), source), nil
}
