package flow

import (
	"testing"

	"github.com/weir/weir/host/internal/flow/message"
)

func TestSharedStateMayNotGrowPastWhatItsHomeCanLoad(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		was, is int64
		holders int
		fails   bool
	}{
		"within the limit":        {gib / 2, gib, 2, false},
		"growing past it":         {gib, 3 * gib, 2, true},
		"on one host, which fits": {gib, 3 * gib, 1, false},
		"just restored":           {0, 3 * gib, 2, false},
		"shrinking":               {4 * gib, 3 * gib, 2, false},
	} {
		k := keys{stages: []*keyedStage{{news: message.Keys{Bytes: c.was}}}}
		trail := []message.Visit{{Keys: &message.Keys{Keys: 1000, Bytes: c.is, Holders: make([]message.Holding, c.holders)}}}
		if err := k.checkSize(new(newApp(chain(1))), trail); (err != nil) != c.fails {
			t.Errorf("%s: %v", name, err)
		}
	}
}
