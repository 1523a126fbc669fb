package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|edl-v10|epl-v20)([.-].*)?$`)

// notices gathers the licences of all that is linked into the program or its built-ins, as most of them demand.
func (r release) notices(env []string) ([]byte, error) {
	listed, err := r.run(env, "go", "list", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./tools/weir", "./operators/...")
	if err != nil {
		return nil, err
	}
	goRoot, err := r.run(nil, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	folders := map[string]string{"Go": goRoot, "uPlot": filepath.Join(r.root, "host/dashboard/web/uplot")}
	for line := range strings.SplitSeq(listed, "\n") {
		if module, dir, ok := strings.Cut(line, "\t"); ok {
			folders[module] = dir
		}
	}
	text := []byte("The weir program contains the works below. A module's source is at its path, at the version given.\n")
	for _, work := range slices.Sorted(maps.Keys(folders)) {
		terms, err := readNotices(folders[work])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", work, err)
		}
		text = fmt.Appendf(text, "\n======== %s\n%s", work, terms)
	}
	return text, nil
}

func readNotices(dir string) (terms []byte, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || !noticeName.MatchString(entry.Name()) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		terms = fmt.Appendf(terms, "\n%s", data)
	}
	if terms == nil {
		return nil, fmt.Errorf("%s holds no licence", dir)
	}
	return terms, nil
}
