// Dist builds the release archives and their checksums. Run it with "make dist".
// The same commit and the same version of Go give the same bytes.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const versionVariable = "github.com/weir/weir/tools/internal/cli.version"

var (
	allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	// shipped is what goes beside the program, as far as git tracks it.
	shipped = []string{"CHANGELOG.md", "LICENSE", "README.md", "docs", "examples"}
	// plainBuild overrides whatever the user has set for their own builds.
	plainBuild   = []string{"CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0"}
	validVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)
)

func main() {
	log.SetFlags(0)
	targets := flag.String("targets", "", "build only these, such as linux/amd64,darwin/arm64")
	version := flag.String("version", "", "the version; by default what git describe says")
	out := flag.String("out", "dist", "the folder for the archives")
	flag.Parse()
	chosen, err := parseTargets(*targets)
	if err == nil {
		err = publish(".", *out, *version, chosen)
	}
	if err != nil {
		log.Fatal("dist: ", err)
	}
}

func parseTargets(list string) ([]string, error) {
	targets := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return nil, fmt.Errorf("unknown target %q; the targets are %s", target, strings.Join(allTargets, ", "))
		}
	}
	if len(targets) == 0 {
		return allTargets, nil
	}
	return targets, nil
}

// release is one version of a checkout.
type release struct {
	root, version string
	// date is that of every file: the commit's.
	date time.Time
}

func publish(root, out, version string, targets []string) error {
	r, err := newRelease(root, version)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o750); err != nil {
		return err
	}
	if _, err := r.run(nil, "go", "generate", "./host/internal/builtin"); err != nil {
		return err
	}
	for _, target := range targets {
		name, data, err := r.archive(target)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), data, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		log.Printf("%s  %.1f MiB", filepath.Join(out, name), float64(len(data))/(1<<20))
	}
	return writeChecksums(out, r.prefix())
}

func newRelease(root, version string) (r release, err error) {
	r = release{root: root, version: version}
	if version == "" {
		r.version, err = r.run(nil, "git", "describe", "--tags", "--always", "--dirty", "--abbrev=12")
		if err != nil {
			return r, err
		}
	}
	if !validVersion.MatchString(r.version) {
		return r, fmt.Errorf("the version %q cannot be part of a file's name", r.version)
	}
	committed, err := r.run(nil, "git", "log", "-1", "--no-show-signature", "--format=%ct")
	if err != nil {
		return r, err
	}
	seconds, err := strconv.ParseInt(committed, 10, 64)
	r.date = time.Unix(seconds, 0).UTC()
	return r, err
}

func (r release) prefix() string { return "weir_" + r.version + "_" }

func (r release) archive(target string) (name string, data []byte, err error) {
	system, processor, _ := strings.Cut(target, "/")
	env, folder := []string{"GOOS=" + system, "GOARCH=" + processor}, r.prefix()+system+"_"+processor
	program, err := r.compile(env)
	if err != nil {
		return "", nil, err
	}
	notices, err := r.notices(env)
	if err != nil {
		return "", nil, err
	}
	files, err := r.trackedFiles()
	if err != nil {
		return "", nil, err
	}
	files = append(files, file{"THIRD_PARTY_LICENSES", 0o644, notices})
	if system == "windows" {
		data, err = packZip(folder, r.date, append(files, file{"weir.exe", 0o755, program}))
		return folder + ".zip", data, err
	}
	data, err = packTar(folder, r.date, append(files, file{"weir", 0o755, program}))
	return folder + ".tar.gz", data, err
}

func (r release) compile(env []string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "weir-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "weir")
	_, err = r.run(env, "go", "build", "-tags=release", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid= -X "+versionVariable+"="+r.version, "-o", program, "./tools/weir")
	if err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}

func (r release) trackedFiles() (files []file, err error) {
	names, err := r.run(nil, "git", append([]string{"ls-files", "-z", "--"}, shipped...)...)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join(r.root, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	return files, nil
}

// run returns what a command prints, trimmed.
func (r release) run(env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.Command(program, args...)
	command.Dir = r.root
	command.Stderr = &stderr
	command.Env = slices.Concat(os.Environ(), plainBuild, env)
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// writeChecksums covers every archive of the version, so that targets can be built in several runs.
func writeChecksums(dir, prefix string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		if entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}
