//go:build unix

package allow

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// lab allows mia lab/mia/weir, which has links to her own file and to noah's.
func lab(t *testing.T) (dir string, mia FS) {
	t.Helper()
	dir = RealPath(t.TempDir())
	for _, user := range []string{"mia", "noah"} {
		must(t, os.MkdirAll(dir+"/"+user+"/weir/sub", 0o700), os.WriteFile(dir+"/"+user+"/weir/file", []byte(user), 0o600))
	}
	own := dir + "/mia/weir/"
	must(t, os.Symlink(own+"file", own+"inside"), os.Symlink(dir+"/noah/weir/file", own+"absolute"),
		os.Symlink("../../noah/weir", own+"folder"), os.Symlink("../../noah/weir/new", own+"dangling"))
	folders, err := NewFolders([]string{dir + "/{user}/weir"}, nil)
	must(t, err)
	return dir, folders.For("mia")
}

func TestNoOperationLeavesTheFolder(t *testing.T) {
	t.Parallel()
	dir, mia := lab(t)
	own := dir + "/mia/weir/"
	for _, path := range []string{dir + "/noah/weir/file", own + "../../noah/weir/file", own + "folder/file", own + "folder/new", dir + "/mia/weir2", "file", "/dev/stdin"} {
		_, statErr := mia.Stat(path)
		_, lstatErr := mia.Lstat(path)
		_, readErr := mia.ReadFile(path)
		_, listErr := mia.ReadDir(filepath.Dir(path))
		for i, err := range []error{
			statErr, lstatErr, readErr, listErr, mia.Check(path), mia.WriteFile(path, nil, 0o600), mia.Truncate(path, 0), mia.Chmod(path, 0),
			mia.Mkdir(path, 0o700), mia.MkdirAll(path, 0o700), mia.Remove(path), mia.RemoveAll(path),
			mia.Rename(path, own+"taken"), mia.Rename(own+"file", path),
		} {
			if !errors.Is(err, ErrOutside) {
				t.Errorf("operation %d on %s gives %v", i, path, err)
			}
		}
	}
	for _, link := range []string{"absolute", "dangling"} {
		if mia.WriteFile(own+link, nil, 0o600) == nil || mia.Truncate(own+link, 0) == nil || mia.Chmod(own+link, 0) == nil {
			t.Errorf("the link %s was followed", link)
		}
		must(t, mia.Remove(own+link))
	}
	text, _ := os.ReadFile(dir + "/noah/weir/file")
	if entries, _ := os.ReadDir(dir + "/noah/weir"); string(text) != "noah" || len(entries) != 2 {
		t.Errorf("noah is left with %q in %v", text, entries)
	}
}

func TestWhatStaysWithinWorks(t *testing.T) {
	t.Parallel()
	dir, mia := lab(t)
	must(t, os.Symlink(dir, dir+"/other-name"))
	for _, path := range []string{"/mia/weir/inside", "/mia/weir/sub/../file", "/other-name/mia/weir/file"} {
		if text, err := mia.ReadFile(dir + path); string(text) != "mia" {
			t.Errorf("%s gives %q, %v", path, text, err)
		}
	}
	must(t, os.RemoveAll(dir+"/mia"))
	if _, err := mia.Stat(dir + "/mia/weir/a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a folder that is yet to be made gives %v", err)
	}
	must(t, mia.MkdirAll(dir+"/mia/weir/a", 0o700), mia.Rename(dir+"/mia/weir/a", dir+"/mia/weir/b"), mia.WriteFile(os.DevNull, nil, 0))
}

func TestAUsersFolderMayNotBeALink(t *testing.T) {
	t.Parallel()
	dir, mia := lab(t)
	must(t, os.RemoveAll(dir+"/mia/weir"), os.Symlink("../noah/weir", dir+"/mia/weir"))
	_, readErr := mia.ReadFile(dir + "/mia/weir/file")
	// As if the link had come just after the path was resolved.
	_, openErr := mia.confined.folders[0].open(false)
	if !errors.Is(readErr, ErrOutside) || !errors.Is(openErr, ErrOutside) {
		t.Errorf("got %v and %v", readErr, openErr)
	}
}

func TestTheHostsOwnFilesCannotBeAllowed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	data := []string{dir + "/weir/data"}
	for _, allowed := range []string{dir, dir + "/weir/data", dir + "/weir/data/{user}", ""} {
		if _, err := NewFolders([]string{allowed}, data); err == nil {
			t.Errorf("%q is allowed", allowed)
		}
	}
	folders, err := NewFolders([]string{dir + "/{user}"}, data)
	must(t, err, folders.For("mia").Check(dir+"/mia/x"), folders.For("").Check(data[0]))
	_, envErr := folders.For("mia").Getenv("PATH")
	if folders.For("weir").Check(data[0]) == nil || (Folders{}).For("mia").Check(dir) == nil || envErr == nil {
		t.Error("a user reaches the data folder, a folder by default, or a variable")
	}
}

var goesRound = regexp.MustCompile(`\b(os\.(Open\w*|Create\w*|Read\w+|WriteFile|L?[sS]tat|Remove\w*|Rename|Mkdir\w*|Truncate|L?[cC]h(mod|own|times|dir)|Link|Symlink|` +
	`DirFS|CopyFS|Getenv|LookupEnv|Environ|ExpandEnv)|filepath\.(Walk\w*|Glob)|(syscall|unix)\.Open\w*|statefile\.\w+|tls\.LoadX509KeyPair|doublestar\.FilepathGlob)\(`)

func TestConnectorsGoThroughTheirFS(t *testing.T) {
	t.Parallel()
	// These use only Env.Dir, which the host chooses.
	exempt := regexp.MustCompile(`^\.\./(allow/|spool/|files/(journal|ledger)\.go)|_test\.go$`)
	paths, err := filepath.Glob("../*/*.go")
	must(t, err)
	for _, path := range append(paths, "../../run/ingress/rejects.go", "../../cluster/supervisor/publish.go") {
		source, err := os.ReadFile(path)
		must(t, err)
		for i, line := range strings.Split(string(source), "\n") {
			if call := goesRound.FindString(line); call != "" && !exempt.MatchString(path) {
				t.Errorf("%s:%d calls %s); use Env.FS", path, i+1, call)
			}
		}
	}
}
