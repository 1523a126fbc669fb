package main

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/operators/internal/busy"
	"github.com/weir/weir/operators/internal/optest"
)

func TestKeep(t *testing.T) {
	var records []string
	for i := range 20_000 {
		records = append(records, `{"n":`+strconv.Itoa(i)+`}`)
	}
	optest.Equal(t, optest.Run(t, `{"rounds":1}`, records...).Records, records...)
	optest.Equal(t, optest.Run(t, `{"keep":0}`, records...).Records)

	kept := optest.Run(t, `{"rounds":1,"keep":0.3}`, records...).Records
	if !slices.Equal(optest.Run(t, `{"rounds":5,"keep":0.3}`, kept...).Records, kept) {
		t.Error("the choice depends on more than the record")
	}
	salted := optest.Run(t, `{"keep":0.3,"salt":1}`, kept...).Records
	for _, share := range []float64{float64(len(kept)) / float64(len(records)), float64(len(salted)) / float64(len(kept))} {
		if math.Abs(share-0.3) > 0.02 {
			t.Errorf("kept %v, want 0.3", share)
		}
	}
}

func TestEveryRoundIsDone(t *testing.T) {
	optest.Run(t, `{"rounds":7}`, "x")
	if want := busy.Spin(busy.Spin(busy.Hash([]byte("x"), 0), 3), 4); digest != want || want == busy.Spin(want, 1) {
		t.Errorf("the digest is %x, want %x", digest, want)
	}
}

func TestBadConfigs(t *testing.T) {
	optest.Refuses(t, setup, map[string]string{
		`{"round":1}`:     `did you mean "rounds"?`,
		`{"rounds":-1}`:   "rounds: must be a whole number",
		`{"rounds":1.5}`:  "rounds: must be a whole number",
		`{"rounds":"10"}`: "rounds: must be a whole number",
		`{"keep":1.1}`:    "keep: must be a fraction",
	})
}
