package aggregate

import (
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/operators/internal/estimate"
)

// maxThinned bounds the keys whose losses are told apart.
const maxThinned = 1 << 17

// losses follows what was dropped. Where records are shed by fields that
// they are also grouped by, a key that lost nothing has an exact row.
type losses struct {
	// fields has a bit for each of those among the query's, or is 0. They were last looked for in batch searchedIn.
	fields, searchedIn uint64
	// anywhereIn is the last batch whose dropped records may have been any group's.
	anywhereIn uint64
	keys       map[sampling.Class]keyLoss
	key        []byte
	// carried is what was dropped since the last record that came here, from batch carriedSince on.
	carried      estimate.Loss
	carriedSince uint64
}

// keyLoss is the last batch that dropped a record of a key, and the weight that it would have had.
type keyLoss struct {
	batch  uint64
	weight float32
}

func (l *losses) note(batch uint64, dropped sampling.Loss) (loss estimate.Loss) {
	if dropped.Records == 0 {
		return loss
	}
	if len(dropped.Keys) == 0 || len(l.keys) >= maxThinned {
		l.anywhereIn = batch
		l.keys = nil
	}
	for _, thinned := range dropped.Keys {
		if l.keys == nil {
			l.keys = map[sampling.Class]keyLoss{}
		}
		l.keys[thinned.Key] = keyLoss{batch, thinned.Weight}
	}
	loss.Add(float64(dropped.Records), float64(dropped.Weight))
	return loss
}

// since returns what a key has lost from a batch on.
func (l *losses) since(batch uint64, key sampling.Class) (loss estimate.Loss) {
	if last := l.keys[key]; last.batch >= batch {
		loss.Add(1, float64(last.weight))
	}
	return loss
}

// lose adds what was dropped from a batch on.
func (d *details) lose(loss estimate.Loss, since uint64) {
	if d.loss.None() {
		d.lossSince = since
	}
	d.loss.Join(loss)
}
