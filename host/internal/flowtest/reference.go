package flowtest

import (
	"slices"

	"github.com/weir/weir/host/status"
)

// reference is what one thread makes of the input.
type reference struct {
	*world
	rejected []string
	written  int64
}

func (w *world) verify(app status.App, total int64) {
	r := reference{world: w}
	input := r.input()
	for _, root := range w.app.roots {
		r.follow(root, input)
	}
	unreadable := w.disk.checkpoint.Totals.Unreadable
	if sum := int64(len(input)) + app.Shed + app.Missed + unreadable; app.Read != total || sum != total || app.Held != 0 {
		w.failf("of %d records %d were processed and %d unreadable, with the counts %+v", total, len(input), unreadable, app)
	}
	if app.Written != r.written || app.Rejected != int64(len(r.rejected)) {
		w.failf("want %d written and %d set aside, got %+v", r.written, len(r.rejected), app)
	}
	slices.Sort(r.rejected)
	if got := slices.Sorted(slices.Values(w.disk.rejects.items)); !slices.Equal(got, r.rejected) {
		w.failf("the rejected file has %d records, which are not the %d expected", len(got), len(r.rejected))
	}
	for what, count := range map[string]int64{"shed": app.Shed, "missed": app.Missed, "recovered": app.Recoveries, "refused": app.Refused} {
		if count > 0 {
			w.tally["a flow "+what]++
		}
	}
}

// input returns the records in the order that the flow gave them. Where that is the flow's own choice the
// tap shows it, and must have each partition's records in order, each at most once.
func (r *reference) input() (input []uint64) {
	for _, s := range r.sources {
		for partition := range s.partitions {
			for position := range s.length {
				if v := s.value(partition, position); s.readable(v) {
					input = append(input, v)
				} else {
					r.rejected = append(r.rejected, string(nameOf(v)))
				}
			}
		}
	}
	if r.ordered() {
		return input
	}
	next, lastOfFiles := map[uint64]uint64{}, uint64(0)
	for _, v := range r.files[tap].items {
		if _, known := slices.BinarySearch(input, v); !known || v < next[v>>32] {
			r.failf("the record %x came twice, out of order or from nowhere", v)
			return nil
		}
		next[v>>32] = v + 1
		if !r.sources[v>>48].Live {
			if v < lastOfFiles {
				r.failf("the record %x came after those of a later file", v)
			}
			lastOfFiles = v
		}
	}
	return r.files[tap].items
}

func (r *reference) follow(n *node, in []uint64) {
	if n.operator == "" {
		r.written += int64(len(in))
		if got := r.files[n.id].items; !r.holds(n.id, in) {
			r.failf("sink %s has %d records, which are not the reference's %d", n.id, len(got), len(in))
		}
		return
	}
	out := r.apply(n.operator, in)
	for _, child := range n.children {
		r.follow(child, out)
	}
}

func (r *reference) apply(op operator, in []uint64) (out []uint64) {
	if op == perKey {
		return r.followKeyed(in)
	}
	var s state
	for _, v := range in {
		var rejected bool
		out, rejected = op.apply(&s, v, out)
		if rejected {
			r.rejected = append(r.rejected, string(nameOf(v)))
		}
	}
	return op.flush(&s, out)
}
