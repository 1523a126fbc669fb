package access

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/weir/weir/host/status"
)

func TestEveryMethodOfAClientHasARow(t *testing.T) {
	paths, _ := filepath.Glob("../admin/*.go")
	named := map[string]bool{}
	for _, path := range append(paths, "../../run/tether/wire.go") {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`"(admin\.[\w-]+/\d+)"`).FindAllSubmatch(source, -1) {
			named[string(match[1])] = true
			if _, listed := Table[string(match[1])]; !listed {
				t.Errorf("%s has no row", match[1])
			}
		}
	}
	if len(named) == 0 {
		t.Error("no method was found")
	}
	if (Caller{Name: "root", Role: status.Admin}).May("flow.prepare/1") == nil {
		t.Error("a user may act as a host")
	}
}

func TestOthersSeeNothingThatCouldQuoteARecord(t *testing.T) {
	app := status.App{
		Owner: "mia", Error: "x", Cause: "x", RecentRejected: []status.Rejection{{Record: "x"}}, Stages: []status.Stage{{Keyed: &status.Keyed{HotKey: "x"}}},
	}
	for caller, sees := range map[Caller]bool{
		Cluster: true, {"root", status.Admin}: true, {"mia", status.Deploy}: true, {"noah", status.Deploy}: false, {Role: Visitor}: false,
	} {
		got := caller.Visible(app)
		if ownerless := caller.Visible(status.App{Error: "x"}); (ownerless.Error == "x") != (caller.Role == status.Admin) {
			t.Errorf("%v: of an application that the cluster's token deployed it sees %q", caller, ownerless.Error)
		}
		for i, shown := range []bool{got.Error == "x", got.Cause == "x", got.RecentRejected != nil, got.Stages[0].Keyed.HotKey == "x"} {
			if shown != sees {
				t.Errorf("%v: field %d is shown: %t", caller, i, shown)
			}
		}
	}
}
