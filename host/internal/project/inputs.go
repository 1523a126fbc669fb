package project

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file finds what a build depends on. Data and results often lie beside the
// source code, and source code may lie elsewhere, so the folder's content does not tell.

// settings are the variables that change what a compiler makes.
var settings = []string{"GOFLAGS", "GOEXPERIMENT", "GOWASM", "RUSTFLAGS", "WASI_SDK_PATH", "WEIR_CFLAGS"}

// digest changes with the inputs, with the files that a build would pick up beside them, and with Weir itself.
// edited is when one of those files was last written. An input may be a pattern in its last element.
func (j job) digest(inputs []string) (digest string, edited time.Time) {
	sum := sha256.New()
	for _, name := range settings {
		fmt.Fprintf(sum, "%q\n", os.Getenv(name))
	}
	program, _ := os.Executable()
	if info, err := os.Stat(program); err == nil {
		fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano())
	}
	paths := matching(j.dir, slices.Concat(j.language.sources, j.language.configs, []string{j.language.manifest})...)
	for _, input := range inputs {
		paths = append(paths, input)
		if dir, pattern := filepath.Split(input); strings.HasPrefix(pattern, "*") {
			for _, name := range matching(dir, pattern) {
				paths = append(paths, dir+name)
			}
		}
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(j.dir, path)
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, j.scratch) {
			continue
		}
		content, _ := os.ReadFile(path) // The compiler will say why not.
		fmt.Fprintf(sum, "%q %x\n", path, sha256.Sum256(content))
		if !writtenByBuild(info) && info.ModTime().After(edited) {
			edited = info.ModTime()
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), edited
}

func writtenByBuild(info fs.FileInfo) bool {
	return info.Name() == "Cargo.lock" || info.Name() == "package-lock.json"
}

// goFiles lists, of each package, its module's file, its source code, and what it embeds.
const goFiles = `{{if not .Standard}}{{with .Module}}{{.GoMod}}{{end}}
{{.Dir}}/*.go
{{.Dir}}/*.s
{{range .EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .EmbedPatterns}}{{$.Dir}}/{{.}}
{{$.Dir}}/{{.}}/*
{{end}}{{end}}`

func goInputs(ctx context.Context, j job) ([]string, error) {
	command, err := j.goCommand(ctx, goTags, "list", "-deps", "-f", goFiles)
	if err != nil {
		return nil, err
	}
	command.Stdout = nil
	listed, err := command.Output()
	return strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' }), err
}

func rustInputs(_ context.Context, j job) ([]string, error) {
	rules, err := os.ReadFile(j.rules())
	inputs := prerequisites(string(rules))
	for _, input := range inputs {
		if crate, isRoot := strings.CutSuffix(input, filepath.Join("src", "lib.rs")); isRoot {
			inputs = append(inputs, crate+"Cargo.toml")
		}
	}
	return inputs, err
}

func cInputs(ctx context.Context, j job) ([]string, error) {
	args, err := j.clangArgs()
	if err != nil {
		return nil, err
	}
	rules, err := j.ask(ctx, clangPath(), append(args, "-MM")...)
	return prerequisites(rules), err
}

var (
	ruleWord   = regexp.MustCompile(`(?:\\ |\S)+`)
	ruleEscape = strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$")
)

// prerequisites returns those of a compiler's rules for make.
func prerequisites(rules string) (paths []string) {
	for _, word := range ruleWord.FindAllString(rules, -1) {
		if word != `\` && !strings.HasSuffix(word, ":") {
			paths = append(paths, ruleEscape.Replace(word))
		}
	}
	return paths
}

var relativeImport = regexp.MustCompile(`\b(?:from|import)\s*["'](\.[^"']*)["']`)

// assemblyScriptInputs follows the imports, of which the compiler gives no list. Those of packages are in package-lock.json.
func assemblyScriptInputs(_ context.Context, j job) (inputs []string, _ error) {
	inputs = matching(j.dir, j.language.sources...)
	for i := 0; i < len(inputs); i++ {
		source, _ := os.ReadFile(filepath.Join(j.dir, inputs[i])) // Of two spellings, one does not exist.
		for _, match := range relativeImport.FindAllSubmatch(source, -1) {
			name := filepath.Join(filepath.Dir(inputs[i]), strings.TrimSuffix(string(match[1]), ".ts"))
			for _, path := range []string{name + ".ts", filepath.Join(name, "index.ts")} {
				if !slices.Contains(inputs, path) {
					inputs = append(inputs, path)
				}
			}
		}
	}
	return inputs, nil
}
