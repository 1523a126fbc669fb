//go:build !race

package kit_test

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/weir/weir/host/kit"
)

func TestPprofNamesThePlantedFunctionFirst(t *testing.T) {
	t.Parallel()
	for language, tool := range map[string]string{"go": "go", "rust": "cargo", "c": "clang"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			need(t, tool)
			var file bytes.Buffer
			options := kit.ProfileOptions{Duration: 150 * time.Millisecond, Pprof: &file}
			_, err := kit.Profile(t.Context(), []kit.Service{{Name: "testdata/planted/" + language}}, numbers(t, 100), options)
			must(t, err)
			p, err := profile.Parse(&file)
			must(t, err)
			own := map[string]int64{}
			for _, sample := range p.Sample {
				own[sample.Location[0].Line[0].Function.Name] += sample.Value[1]
			}
			names := slices.SortedFunc(maps.Keys(own), func(a, b string) int { return cmp.Compare(own[b], own[a]) })
			if len(names) < 2 || !strings.HasSuffix(names[0], "planted") {
				t.Errorf("the functions took %v", own)
			}
		})
	}
}
