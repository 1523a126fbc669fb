package project

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/sdk"
)

// The templates end in .tmpl so that no tool takes them for part of Weir.
//
//go:embed all:templates
var templates embed.FS

const (
	goModule  = "github.com/weir/weir"
	goSDKFile = "module " + goModule + "\n\ngo 1.26.0\n"
)

// fileSet maps slash-separated paths to contents.
type fileSet map[string]string

// Kind is which operator New writes.
type Kind int

// A Stateless one passes every record on, a Stateful one counts them, and a Keyed one counts each sensor's.
const (
	Stateless Kind = iota
	Stateful
	Keyed
)

// New writes an operator, with a sample, a test and a copy of the SDK. It writes nothing if that would replace a file.
func New(dir string, language *Language, kind Kind) error {
	files, err := sdkFiles(language)
	if err != nil {
		return err
	}
	var key, reload string
	if kind == Keyed {
		key = " --key sensor"
		reload = " --reload"
	}
	fill := strings.NewReplacer(
		"{{key}}", key, "{{reload}}", reload,
		"{{name}}", Name(dir), "{{package}}", packageName(Name(dir)),
		"{{source}}", language.Source, "{{test}}", language.Test)
	folders := []string{"common", language.Name}
	if over, found := map[Kind]string{Stateful: "stateful/", Keyed: "keyed/"}[kind]; found {
		folders = append(folders, over+"common", over+language.Name)
	}
	for _, folder := range folders {
		found, err := readTree(templates, "templates/"+folder)
		if err != nil {
			return err
		}
		for name, text := range found {
			files[strings.TrimSuffix(name, ".tmpl")] = fill.Replace(text)
		}
	}
	if err := files.avoid(dir); err != nil {
		return err
	}
	return files.write(dir)
}

// avoid drops the optional files that dir already has, and refuses to replace any other.
func (files fileSet) avoid(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		target := filepath.Join(dir, filepath.FromSlash(name))
		_, err := os.Lstat(target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case name == "README.md" || name == ".gitignore":
			delete(files, name)
		default:
			return fmt.Errorf("%s already exists, so nothing was written; choose another folder", target)
		}
	}
	return nil
}

func (files fileSet) write(dir string) error {
	for name, text := range files {
		target := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// sdkFiles returns a language's SDK as an operator's folder holds it.
func sdkFiles(language *Language) (fileSet, error) {
	found, err := readTree(sdk.Source, language.sdk)
	if err != nil {
		return nil, err
	}
	files := fileSet{}
	for name, text := range found {
		if belongs(name, language) {
			files[path.Join(language.sdkHome, name)] = text
		}
	}
	if language.Name == "go" {
		files[sdkFolder+"/go.mod"] = goSDKFile
	}
	return files, nil
}

// belongs leaves out what only Weir itself needs: the SDK's own tests, and the
// Go code that embeds the other languages.
func belongs(name string, language *Language) bool {
	if language.Name == "go" {
		return (path.Ext(name) == ".go" || path.Ext(name) == ".s") && name != "source.go" && !strings.HasPrefix(name, "internal/sourcefs/")
	}
	return name != "Cargo.lock" && !strings.HasPrefix(name, "tests/") && !strings.HasPrefix(name, "target/")
}

func readTree(tree fs.FS, root string) (fileSet, error) {
	files := fileSet{}
	err := fs.WalkDir(tree, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[strings.TrimPrefix(name, root+"/")] = string(data)
		return err
	})
	return files, err
}

// matching returns the slash-separated paths below dir that match any pattern.
func matching(dir string, patterns ...string) []string {
	var names []string
	for _, pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(dir), pattern) // only a malformed pattern fails
		names = append(names, found...)
	}
	return names
}

var notInPackageName = regexp.MustCompile(`[^a-z0-9]+`)

// packageName makes a name that Go, Cargo and npm all accept. The prefix keeps
// it clear of their keywords, their standard libraries and the SDK's own name.
func packageName(name string) string {
	return strings.TrimSuffix(notInPackageName.ReplaceAllString("operator-"+strings.ToLower(name), "-"), "-")
}
