package spec

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/strict"
)

var (
	validName = regexp.MustCompile(`^[\pL\pN]([\pL\pM\pN._-]*[\pL\pM\pN_-])?$`)
	notInName = regexp.MustCompile(`[^\pL\pM\pN._-]+`)
	// deviceName matches what Windows does not allow as a file's name.
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// CheckName checks that a name is safe in paths, labels and logs. What says what it names.
func CheckName(what, name string) error {
	switch {
	case len(name) > maxName:
		return fmt.Errorf("%s %.20q… is longer than %d bytes", what, name, maxName)
	case !validName.MatchString(name):
		return fmt.Errorf("%s %q must start with a letter or digit, hold only those, '-', '_' and '.', and not end in '.'", what, name)
	case deviceName.MatchString(name):
		return fmt.Errorf("%s %q is reserved for a device on Windows; choose another", what, name)
	}
	return nil
}

func checkOptionalName(key, name string) error {
	if name == "" {
		return nil
	}
	return strict.At(key, CheckName(key, name))
}

// defaultName makes a name from a file's.
func defaultName(file string) string {
	base := filepath.Base(file)
	name := notInName.ReplaceAllString(strings.TrimSuffix(base, filepath.Ext(base)), "-")
	name = strings.Trim(strings.ToValidUTF8(name[:min(len(name), maxName)], ""), "._-")
	if CheckName("name", name) != nil {
		return "app"
	}
	return name
}
