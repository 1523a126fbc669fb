package decode

import (
	"path/filepath"
	"strings"
)

// Extension returns a name's extension in lower case, looking past ".gz".
func Extension(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}
