//go:build !linux

package files

import "os"

func writersOf(*os.File) writers { return unknownWriters }
