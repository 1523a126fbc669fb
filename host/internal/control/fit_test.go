package control

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/fit"
	"github.com/weir/weir/overlay"
)

func TestOnlyLiveHostsThatLendTooMuchShareAMachine(t *testing.T) {
	member := func(name, machine string, cpu float64, alive bool) catalog.Member {
		return catalog.Member{Member: overlay.Member{Name: name, Alive: alive}, Offer: catalog.Offer{CPU: cpu, Machine: machine, Cores: 4}}
	}
	got := sharedMachines([]catalog.Member{
		member("c", "crowded", 4, true), member("b", "crowded", 1, true), member("a", "crowded", 4, false),
		member("d", "roomy", 2, true), member("e", "roomy", 2, true), member("f", "alone", 8, true),
	})
	if want := []fit.Machine{{Cores: 4, Hosts: []string{"b", "c"}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAWeakerGuaranteeIsToldOnceForEachDoubling(t *testing.T) {
	var flow tracked
	for _, step := range []struct {
		bound float64
		want  string
	}{{0.019, ""}, {0.03, "within 3.0% of the best, not 2%"}, {0.05, ""}, {0.07, "within 7.0%"}, {0, ""}, {0.03, "within 3.0%"}} {
		if got := flow.guarantee(step.bound); !strings.Contains(got, step.want) || step.want == "" && got != "" {
			t.Errorf("at %v got %q, want %q", step.bound, got, step.want)
		}
	}
}
