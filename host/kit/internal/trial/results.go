package trial

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// Results shows the records that would reach sinks.
type Results struct {
	// Outlets has, for each sink, the index of the stage that feeds it.
	Outlets []int
	// Output gets a line for each record.
	Output io.Writer
	// Origin starts each line with where its record came from.
	Origin bool
	// Folder, if set, gets a file for each record. Its line then has that file's path.
	Folder string

	count int64
	// names has those of the files so far, in lower case.
	names map[string]bool
	lines []byte
}

// Outlets returns those of the tree that Load makes of stages.
func Outlets(stages []spec.Stage) (outlets []int) {
	loaded := 0
	var walk func(stages []spec.Stage, feeder int)
	walk = func(stages []spec.Stage, feeder int) {
		for _, stage := range stages {
			for _, branch := range stage.Split {
				walk(branch.Stages, feeder)
			}
			if stage.Split != nil {
				return
			}
			parts, _ := partsOf(stage) // Load reports it.
			loaded += len(parts)
			feeder = loaded - 1
		}
		outlets = append(outlets, feeder)
	}
	walk(stages, FromSource)
	return outlets
}

// show takes what a stage, or the source, has emitted.
func (r *Results) show(feeder int, place connector.Place, records abi.Records) error {
	r.lines = r.lines[:0]
	for sink, outlet := range r.Outlets {
		if outlet != feeder {
			continue
		}
		for origin, record := range records.All() {
			r.count++
			if len(r.Outlets) > 1 {
				r.lines = fmt.Appendf(r.lines, "sink %d\t", sink+1)
			}
			if r.Origin {
				r.lines = fmt.Appendf(r.lines, "%s\t", Printable(cmp.Or(Locate(place, origin), "-")))
			}
			if r.Folder != "" {
				path := filepath.Join(r.Folder, r.unusedName(fileOf(place, origin)))
				if err := os.WriteFile(path, record, 0o666); err != nil {
					return err
				}
				record = []byte(Printable(path))
			}
			r.lines = append(append(r.lines, record...), '\n')
		}
	}
	if len(r.lines) == 0 {
		return nil
	}
	_, err := r.Output.Write(r.lines)
	return err
}

// unusedName names the latest record after its input, if that was a file, or by its number.
func (r *Results) unusedName(input string) string {
	number := strconv.FormatInt(r.count, 10)
	name := filepath.Base(input)
	if input == "" || name == "." || !filepath.IsLocal(name) {
		name = number
	}
	for ext := filepath.Ext(name); r.names[strings.ToLower(name)]; {
		name = strings.TrimSuffix(name, ext) + "-" + number + ext
	}
	if r.names == nil {
		r.names = map[string]bool{}
	}
	r.names[strings.ToLower(name)] = true
	return name
}
