//go:build !unix

package cachedir

import "io/fs"

// private cannot tell who owns a folder here, so a new one is made each run.
func private(fs.FileInfo) bool { return false }
