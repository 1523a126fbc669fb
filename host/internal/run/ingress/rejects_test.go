package ingress

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

func TestARunThatGoesOnKeepsWhatOthersSetAsideMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bad.jsonl")
	run := func(from saved.Rejects, records ...string) {
		t.Helper()
		r := rejectsFile{shared: true}
		defer r.close()
		err := r.takeBack(t.Context(), flow.TakeBack{Named: path, Mark: from, Deployment: &deployment.Deployment{}})
		for _, record := range records {
			err = errors.Join(err, r.write(t.Context(), []status.Rejection{{Record: record}}))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	run(saved.Rejects{}, "ours 1") // It is killed before its next checkpoint.
	run(saved.Rejects{}, "theirs 1")
	run(saved.Rejects{Path: path}, "ours 1", "ours 2")
	text, err := os.ReadFile(path)
	if got := regexp.MustCompile(`\w+ \d`).FindAllString(string(text), -1); err != nil || !slices.Equal(got, []string{"ours 1", "theirs 1", "ours 2"}) {
		t.Errorf("the file holds %s, %v", text, err)
	}
}
