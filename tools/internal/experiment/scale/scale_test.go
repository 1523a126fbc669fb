package scale

import (
	"math"
	"testing"
)

func TestABurstOnManySimulatedHostsIsRerouted(t *testing.T) {
	trial, factor, err := Options{Apps: 30, Hosts: 400}.draw(1, true)
	if err != nil {
		t.Fatal(err)
	}
	row, err := measure(t.Context(), trial, factor)
	if after, missed, frozen := row[3], row[4], row[5]; err != nil || math.IsNaN(after) || missed > frozen/2 || frozen < 1 {
		t.Errorf("got %v, %v", row, err)
	}
}
