package connector

import (
	"os"
	"path/filepath"
	"strings"
)

// Resolve makes a path of an application's file absolute, given the file's absolute folder.
// "~/" is the user's home. An empty path stays empty.
func Resolve(dir string, path *string) {
	if *path == "" || filepath.IsAbs(*path) {
		return
	}
	if rest, ok := strings.CutPrefix(*path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			dir = home
			*path = rest
		}
	}
	*path = filepath.Join(dir, *path)
}
