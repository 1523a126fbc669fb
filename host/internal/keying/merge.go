package keying

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Merge makes one instance's result of those of a batch's parts, of which there is at least one.
// It adds their outputs to dst, without marks. The header is the first part's, with the changes of all.
func Merge(dst abi.Records, parts []sandbox.Result) sandbox.Result {
	whole := sandbox.Result{Header: parts[0].Header}
	whole.Header.Count = 0
	whole.Header.Late = 0
	var runs []run
	for _, part := range parts {
		whole.Count += part.Count
		whole.CPU += part.CPU
		whole.Header.Count += part.Header.Count
		whole.Header.Late += min(part.Header.Late, math.MaxUint32-whole.Header.Late)
		whole.Header.Flags &= part.Header.Flags | ^abi.WholeWindows
		whole.AddHurry(part.Hurry)
		whole.Logs = append(whole.Logs, part.Logs...)
		whole.Rejected = append(whole.Rejected, part.Rejected...)
		r := run{rest: part.Records}
		dst = r.advance(dst)
		if r.mark != nil {
			runs = append(runs, r)
		}
	}
	for len(runs) > 0 {
		first := 0
		for i := 1; i < len(runs); i++ {
			if runs[i].mark.Before(runs[first].mark) {
				first = i
			}
		}
		dst = runs[first].advance(dst)
		if runs[first].mark == nil {
			runs = slices.Delete(runs, first, first+1)
		}
	}
	whole.Records = dst
	whole.Rejected = inOrder(whole.Rejected)
	return whole
}

// run is what is left of a part's outputs, and the mark of the first of them.
type run struct {
	mark keyed.Mark
	rest abi.Records
}

// advance adds to dst the outputs up to the next mark. At the end, mark is nil.
func (r *run) advance(dst abi.Records) abi.Records {
	for rest := r.rest; len(rest) > 0; {
		origin, content, after := rest.Next()
		if origin == keyed.MarkOrigin && len(content) >= keyed.MarkHead {
			dst = append(dst, r.rest[:len(r.rest)-len(rest)]...)
			*r = run{mark: content, rest: after}
			return dst
		}
		rest = after
	}
	dst = append(dst, r.rest...)
	*r = run{}
	return dst
}

// inOrder sorts rejected records. One that went to every instance is kept once.
func inOrder(rejected []sandbox.Rejected) []sandbox.Rejected {
	slices.SortStableFunc(rejected, func(a, b sandbox.Rejected) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	return slices.CompactFunc(rejected, func(a, b sandbox.Rejected) bool { return a.Ordinal == b.Ordinal })
}

// AddTo puts what stamping set aside and logged into the batch's result.
func (s Stamped) AddTo(result *sandbox.Result) {
	result.Logs = append(result.Logs, s.Logs...)
	if len(s.Rejected) > 0 {
		result.Header.Count += uint32(len(s.Rejected))
		result.Rejected = inOrder(append(result.Rejected, s.Rejected...))
	}
}
