package sdk

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestARecordsProvenanceFollowsItThroughStages(t *testing.T) {
	describe := func(out *Output) error {
		_, found := out.LookupMeta("key")
		out.EmitString(fmt.Sprint(out.Input(), out.CSV(), found, len(out.Meta("key")), out.Inputs()))
		return nil
	}
	first := harness(t, false, Operator{Record: func(record []byte, out *Output) error {
		if string(record) != "drop" {
			out.Emit(record)
		}
		return nil
	}})
	second := harness(t, true, Operator{Record: func(_ []byte, out *Output) error { return describe(out) }, EndBatch: describe})
	for _, c := range []struct {
		batch Batch
		want  []string
	}{
		{Batch{
			Records: []string{"drop", "a", "b", "c"},
			Inputs:  []Input{{ID: 7, State: Ended}, {ID: 8, State: CaughtUp, Silent: 5}},
			From: []From{
				{}, {Input: 1, Meta: map[string]string{"key": ""}},
				{CSV: true, Meta: map[string]string{"key": strings.Repeat("k", 900)}}, {Input: 1},
			},
		}, []string{
			"1 false true 0 [{7 0 2} {8 5 1}]", "0 true true 900 [{7 0 2} {8 5 1}]",
			"1 false false 0 [{7 0 2} {8 5 1}]", "-1 false false 0 [{7 0 2} {8 5 1}]",
		}},
		{Batch{Records: []string{"a"}}, []string{"-1 false false 0 []", "-1 false false 0 []"}},
		{Batch{Inputs: []Input{{ID: 9}}}, []string{"-1 false false 0 [{9 0 0}]"}},
	} {
		passed, err := first.Process(c.batch)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := second.Process(passed.Batch); err != nil || !slices.Equal(got.Records, c.want) {
			t.Errorf("got %q, %v; want %q", got.Records, err, c.want)
		}
	}
}

func TestUseMetaKnowsTheNames(t *testing.T) {
	for name, known := range map[string]bool{"file": true, "header.X-Id": true, "header.": false, "partition": false, "*": false} {
		if err := UseMeta(name); (err == nil) != known {
			t.Errorf("%q: %v", name, err)
		}
	}
}
