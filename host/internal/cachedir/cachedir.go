// Package cachedir finds the folder for files that Weir can make again.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Path creates and returns the cache folder named sub. It lies in WEIR_CACHE if
// that is set, else in the user's cache folder, else in a temporary folder.
func Path(sub string) (string, error) {
	if root := os.Getenv("WEIR_CACHE"); root != "" {
		dir, err := create(root, sub)
		if err != nil {
			return "", fmt.Errorf("WEIR_CACHE: %w", err)
		}
		return dir, nil
	}
	if root, err := os.UserCacheDir(); err == nil {
		if dir, err := create(filepath.Join(root, "weir"), sub); err == nil {
			return dir, nil
		}
	}
	root, err := temporary()
	if err != nil {
		return "", fmt.Errorf("no folder for the cache; set WEIR_CACHE: %w", err)
	}
	return create(root, sub)
}

// temporary returns a folder that no other user can write to, since the cache
// holds machine code. Later runs find the same one unless its name was taken.
var temporary = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("weir-cache-%d", os.Getuid()))
	_ = os.Mkdir(dir, 0o700) // whether it was made now or earlier, it is checked next
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && private(info) {
		return dir, nil
	}
	return os.MkdirTemp("", "weir-cache-")
})

func create(root, sub string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(root, sub))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir, nil
}
