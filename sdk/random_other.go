//go:build wasm && !weirrand

package sdk

// reseed does nothing without the linker's flag that random_wasm.go needs.
func reseed() {}
