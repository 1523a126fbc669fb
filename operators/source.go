// Package operators holds the built-in services. Each folder is a main package
// written with the SDK, and runs as Wasm like any other operator.
// docs/builtins.md describes them.
package operators

import "embed"

// Source holds the built-ins' code, from which a host builds their modules.
//
//go:embed spin stateful stateless internal
var Source embed.FS
