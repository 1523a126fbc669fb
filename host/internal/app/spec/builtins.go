package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/internal/spelling"
)

// checkBuiltins refuses what a built-in cannot tell from its own config to be wrong.
func checkBuiltins(d *deployment.Deployment, sources []Source) error {
	var names []string
	for _, source := range sources {
		if source.Name != "" {
			names = append(names, source.Name)
		}
	}
	for i, step := range d.Steps {
		if !step.Builtin {
			continue
		}
		var err error
		switch {
		case slices.Contains([]string{"aggregate", "running", "dedupe", "join"}, step.Offered) && getsEarlyRows(d, i):
			err = errors.New("it would take the early rows of the aggregate with `emit` for records of their own; " +
				"put a filter with `where: not partial` between them")
		case step.Offered == "dedupe" && step.Keyed != nil && step.Sets("within"):
			err = errors.New("`within` already forgets keys, so leave out `ttl`")
		case step.Offered == "join":
			err = checkSides(step.Config, names)
		}
		if err != nil {
			return d.At(step, err)
		}
	}
	return nil
}

// getsEarlyRows reports whether an aggregate before a step has emit, and no filter since looks at partial.
func getsEarlyRows(d *deployment.Deployment, step int) bool {
	for _, i := range d.Path(step)[1:] {
		switch above := d.Steps[i]; {
		case above.Builtin && above.Service == "filter" && bytes.Contains(above.Config, []byte("partial")):
			return false
		case above.Service == "aggregate.merge" && above.Sets("emit"):
			return true
		}
	}
	return false
}

// checkSides refuses a side of a join that names no source, and so would have no records.
func checkSides(config json.RawMessage, sources []string) error {
	var sides struct{ Left, Right struct{ Source string } }
	_ = json.Unmarshal(config, &sides) // The join says what else is wrong with it.
	for _, name := range []string{sides.Left.Source, sides.Right.Source} {
		switch {
		case name == "" || slices.Contains(sources, name):
		case len(sources) == 0:
			return fmt.Errorf("no source is named %q; give each a `name`", name)
		default:
			return fmt.Errorf("no source is named %q%s", name, spelling.HintOrList(name, "names", sources))
		}
	}
	return nil
}
