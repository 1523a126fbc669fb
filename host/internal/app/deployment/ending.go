package deployment

import "time"

// Ending is how a shard ended. The catalog has it so that status does not depend on the ingress's host.
type Ending struct {
	Shard    int       `json:"shard"`
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// Error is "" unless it failed.
	Error    string `json:"error,omitempty"`
	Stopped  bool   `json:"stopped,omitempty"`
	Read     int64  `json:"read,omitempty"`
	Written  int64  `json:"written,omitempty"`
	Shed     int64  `json:"shed,omitempty"`
	Rejected int64  `json:"rejected,omitempty"`
	Missed   int64  `json:"missed,omitempty"`
	Lost     int64  `json:"lost,omitempty"`
}

// EndingOf returns how a shard of this revision ended, if it has.
func (d *Deployment) EndingOf(shard int) (Ending, bool) {
	for _, e := range d.Endings {
		if e.Shard == shard && e.Revision == d.Revision {
			return e, true
		}
	}
	return Ending{}, false
}
