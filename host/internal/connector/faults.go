package connector

import (
	"slices"
	"sync"
)

// Faults collects what one connector is waiting out, for its application's status.
// Its texts are shown to those who may not see records. A nil Faults ignores all.
type Faults struct {
	changed func(fault string)

	mu      sync.Mutex
	present []fault
}

type fault struct{ part, text string }

// NewFaults calls changed with the oldest fault that lasts, or "", whenever that changes. The call must not block.
func NewFaults(changed func(fault string)) *Faults { return &Faults{changed: changed} }

// Set says what is wrong with a part of the connector, or with "" that nothing is.
func (f *Faults) Set(part, text string) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.oldest()
	switch i := slices.IndexFunc(f.present, func(other fault) bool { return other.part == part }); {
	case i >= 0 && text == "":
		f.present = slices.Delete(f.present, i, i+1)
	case i >= 0:
		f.present[i].text = text
	case text != "":
		f.present = append(f.present, fault{part, text})
	}
	if after := f.oldest(); after != before {
		f.changed(after)
	}
}

func (f *Faults) oldest() string {
	if len(f.present) == 0 {
		return ""
	}
	return f.present[0].text
}
