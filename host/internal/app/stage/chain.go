package stage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
)

// Joins reports whether one instance of a stage's module may also run the stage that it feeds.
// The module has the last word, in StartChain. A stage with limits or files of its own keeps them, and so its instance.
func Joins(s, next deployment.Step) bool {
	plain := func(s deployment.Step) bool {
		return s.Builtin && !s.Stateful && s.Timeout == 0 && s.Memory == 0 && len(s.Files) == 0
	}
	return plain(s) && plain(next) && s.Module == next.Module && (s.Service == "filter" || s.Service == "select")
}

// StartChain makes one instance of built-ins, each of which Joins the next. It reads each record
// once, and writes none between the stages. A *sandbox.ConfigError says that these cannot run so.
func StartChain(ctx context.Context, steps []deployment.Step, module *sandbox.Module, space *scratch.Space) (*sandbox.Operator, error) {
	options := sandbox.Options{Scratch: space, Weighs: true}
	var configs [][]byte
	for _, s := range steps {
		options.Args = append(options.Args, s.Service)
		configs = append(configs, []byte(cmp.Or(string(s.Config), "{}")))
	}
	options.Config = []byte("[" + string(bytes.Join(configs, []byte(","))) + "]")
	return module.Start(ctx, options)
}

// Passed is what one stage of a chain gave the next.
type Passed struct{ Records, Bytes int }

// CutTally takes the last record off the result of a chain of stages, and returns what it says
// of each of them. The size of records that were never written is an estimate.
func CutTally(result *sandbox.Result, stages int) []Passed {
	const entrySize = 16
	start := len(result.Records) - (stages-1)*entrySize
	passed := make([]Passed, 0, stages)
	for entry := result.Records[start:]; len(entry) > 0; entry = entry[entrySize:] {
		passed = append(passed, Passed{int(binary.LittleEndian.Uint64(entry)), int(binary.LittleEndian.Uint64(entry[8:]))})
	}
	result.Records = result.Records[:start-abi.RecordOverhead]
	result.Count--
	return append(passed, Passed{result.Count, len(result.Records) - result.Count*abi.RecordOverhead})
}
