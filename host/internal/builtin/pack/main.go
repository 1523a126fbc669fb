// Pack writes libraries.zip: the source and licences of the libraries that the
// built-ins may import, at the versions in go.mod, laid out as a module's vendor
// folder. Run it with "go run ./pack" in the folder above.
package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var libraries = []string{
	"github.com/DataDog/sketches-go/ddsketch",
	"github.com/axiomhq/hyperloglog",
	"github.com/itchyny/timefmt-go",
}

// listed is what "go list" says of a package.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	Module          *struct{ Path, Version, Dir, GoVersion string }
}

func main() {
	archive, err := pack()
	if err == nil {
		err = os.WriteFile("libraries.zip", archive, 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func pack() ([]byte, error) {
	files, err := gather()
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := w.Create(name)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return archive.Bytes(), err
}

// gather returns the archive's files by name.
func gather() (map[string][]byte, error) {
	packages, err := list()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	goMod := []byte("module github.com/weir/weir\n\ngo 1.26\n\n")
	var modules []byte
	for _, p := range packages {
		m := p.Module
		if licence := path.Join("vendor", m.Path, "LICENSE"); files[licence] == nil {
			if files[licence], err = os.ReadFile(filepath.Join(m.Dir, "LICENSE")); err != nil {
				return nil, err
			}
			goMod = fmt.Appendf(goMod, "require %s %s\n", m.Path, m.Version)
			modules = fmt.Appendf(modules, "# %s %s\n## explicit", m.Path, m.Version)
			if m.GoVersion != "" {
				modules = fmt.Appendf(modules, "; go %s", m.GoVersion)
			}
			modules = append(modules, '\n')
		}
		modules = fmt.Appendln(modules, p.ImportPath)
		for _, name := range p.GoFiles {
			if files[path.Join("vendor", p.ImportPath, name)], err = readWithoutProtobuf(filepath.Join(p.Dir, name)); err != nil {
				return nil, err
			}
		}
	}
	files["go.mod"] = goMod
	files["vendor/modules.txt"] = modules
	return files, nil
}

// list returns the packages that the libraries need in Wasm, in order.
func list() ([]listed, error) {
	cmd := exec.Command("go", append([]string{"list", "-deps", "-json=ImportPath,Dir,GoFiles,Module"}, libraries...)...)
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		if p.Module != nil && !isProtobuf(p.ImportPath) {
			packages = append(packages, p)
		}
	}
	slices.SortFunc(packages, func(a, b listed) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	return packages, nil
}
