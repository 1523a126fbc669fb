//go:build weirasm

package field

// quick is in quick_wasm.s. See quick.go for what it does.
//
//go:noescape
func quick(r *Reader, records []Span, cells *Cell, stride uintptr) int
