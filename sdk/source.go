//go:build !wasm

package sdk

import (
	"embed"
	"io/fs"

	"github.com/weir/weir/sdk/internal/sourcefs"
)

// The patterns leave out what cargo and npm put in their folders.
//
//go:embed *.go abi field keyed internal c rust/*.toml rust/src assemblyscript/*.*
var embedded embed.FS

// Source holds this folder's files, apart from its tests, so that Weir can
// build modules and start new operators without a checkout or a network.
var Source fs.FS = sourcefs.WithoutTests(embedded)
