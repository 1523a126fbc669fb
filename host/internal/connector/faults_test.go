package connector

import (
	"slices"
	"testing"
)

func TestAFaultLastsUntilItsOwnPartIsMended(t *testing.T) {
	var told []string
	faults := NewFaults(func(fault string) { told = append(told, fault) })
	for _, set := range [][2]string{{"broker", "refused"}, {"disk", "full"}, {"disk", "full"}, {"broker", "reset"}, {"broker", ""}, {"broker", ""}, {"disk", ""}} {
		faults.Set(set[0], set[1])
	}
	if want := []string{"refused", "reset", "full", ""}; !slices.Equal(told, want) {
		t.Errorf("told %q, want %q", told, want)
	}
}
