package apitest

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/weir/weir/tools/internal/weirtest"
)

const module = "github.com/weir/weir"

// shown lists the packages that the user docs show.
var shown = []string{
	"sdk", "sdk/field", "host", "host/status", "host/dashboard", "host/kit", "host/brokertest", "planner", "overlay", "overlay/overlaytest",
}

// notShown lists what those packages exported though no user doc showed it, and which has since changed.
var notShown = []string{
	"planner.FITAsk", "planner.FITOutcome", "planner.FITQuery", "planner.FITReply", "planner.FITSite", "planner.FITSurvey",
	"planner.NewFITSite", "planner.RunFIT",
}

func TestTheShownAPIHasNoIncompatibleChange(t *testing.T) {
	released, current := load(t, weirtest.Source(t, weirtest.FirstRelease)), load(t, weirtest.Root(t))
	for i, name := range shown {
		for _, change := range apidiff.Changes(released[i], current[i]).Changes {
			what, _, _ := strings.Cut(change.Message, ":")
			if !change.Compatible && !slices.Contains(notShown, name+"."+what) && !onlyMoved(change) {
				t.Errorf("%s: %s", name, change.Message)
			}
		}
		kept := aliasedFields(current[i])
		for _, field := range aliasedFields(released[i]) {
			alias, _, _ := strings.Cut(field, ".")
			if !slices.Contains(kept, field) && !slices.Contains(notShown, name+"."+alias) {
				t.Errorf("%s: %s: removed or changed", name, field)
			}
		}
	}
}

var (
	changedType  = regexp.MustCompile(`: changed from (.*) to (.*)$`)
	internalPath = regexp.MustCompile(`[\w./-]*/internal/[\w/]*\.`)
)

// onlyMoved reports whether an internal type, which programs know only by an alias, is now in another package.
func onlyMoved(change apidiff.Change) bool {
	both := changedType.FindStringSubmatch(internalPath.ReplaceAllString(change.Message, ""))
	return both != nil && both[1] == both[2]
}

// aliasedFields lists the fields of the structs that p exports by an alias, into which apidiff does not look.
func aliasedFields(p *types.Package) (fields []string) {
	for _, name := range p.Scope().Names() {
		alias, isType := p.Scope().Lookup(name).(*types.TypeName)
		if !isType || !alias.IsAlias() || !alias.Exported() {
			continue
		}
		if target, isStruct := alias.Type().Underlying().(*types.Struct); isStruct {
			for field := range target.Fields() {
				if field.Exported() {
					fields = append(fields, name+"."+field.Name()+" "+internalPath.ReplaceAllString(field.Type().String(), ""))
				}
			}
		}
	}
	return fields
}

// load compiles the shown packages of the source in dir, and reads their types.
func load(t *testing.T, dir string) []*types.Package {
	args := []string{"list", "-buildvcs=false", "-export", "-f", "{{.Export}}"}
	for _, name := range shown {
		args = append(args, "./"+name)
	}
	list := exec.CommandContext(t.Context(), "go", args...)
	list.Dir = dir
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	list.Stderr = t.Output()
	out, err := list.Output()
	weirtest.Check(t, err)
	var packages []*types.Package
	for i, file := range strings.Split(strings.TrimSpace(string(out)), "\n") {
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		p, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(module + "/" + shown[i])
		weirtest.Check(t, err)
		packages = append(packages, p)
	}
	return packages
}
